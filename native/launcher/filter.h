// Seccomp filters.
#pragma once

#include "launcher/system.h"

namespace rootguard::launcher {

// No namespace hides the kernel's session keyring, where Kerberos tickets and the like are kept.
// Nor does one keep a command from typing into a terminal that it has been handed.
Status closeGapsOfNamespaces();

struct Filtering {
  // A debugger could read a hidden program that the kernel has loaded.
  bool allowsTracing = false;
  // Landlock itself keeps signals inside the sandbox.
  bool scopesSignals = false;
  bool sharesNetwork = false;
};

// Lets harmless calls through, sends the broker those that it knows, and refuses all others.
Fd sendCallsToBroker(const Filtering& filtering);

}  // namespace rootguard::launcher
