// The back end for machines without user namespaces. Landlock lets commands do nothing with files
// but run programs, and the broker does the rest for them.
#pragma once

#include "launcher/policy.h"

namespace rootguard::launcher {

// For the launcher. Gives the ABI that is used.
int confineBroker(const Policy& policy);

// For the process that starts commands. Gives the descriptor on which its calls and theirs arrive.
Fd confineByLandlock(const Policy& policy, int abi);

// Rules that take nothing more away. A process that adds them can no longer trace its parent.
Fd nestedRules();

// Rules that keep new sockets beneath a directory.
Fd socketRules(const std::string& directory);

// Binds the calling thread, and the processes that it starts.
Status restrictTo(const Fd& rules);

}  // namespace rootguard::launcher
