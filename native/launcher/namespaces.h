// The back end for machines that allow user namespaces.
#pragma once

#include <functional>

#include "launcher/policy.h"

namespace rootguard::launcher {

// For the launcher, whose next child is the first process of the sandbox.
void enterNamespaces();

// For the launcher too. Gives the namespace, which has only loopback.
Fd enterOwnNetwork();

// For that child: makes the policy's mounts all that it can see, and gives up its privileges.
void confineByMounts(const Policy& policy, const std::function<Fd()>& network);

}  // namespace rootguard::launcher
