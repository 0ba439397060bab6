// The first process inside a sandbox. It is confined like the commands that it starts and reaps.
#pragma once

#include "launcher/policy.h"

namespace rootguard::launcher {

// Returns when the controller has gone, or when a sandbox for one command has run it.
void serve(const Policy& policy);

}  // namespace rootguard::launcher
