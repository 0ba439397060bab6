// The back end for machines that allow user namespaces.
#pragma once

#include "launcher/policy.h"

namespace rootguard::launcher {

// For the launcher, whose next child is the first process of the sandbox.
void enterNamespaces(const Policy& policy);

// For that child: makes the policy's mounts all that it can see, and gives up its privileges.
void confineByMounts(const Policy& policy);

}  // namespace rootguard::launcher
