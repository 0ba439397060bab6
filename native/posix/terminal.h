// Pseudo-terminals for commands. On Linux the launcher makes them, and on macOS the addon.
#pragma once

#include <thread>

#include "posix/fd.h"

namespace rootguard::posix {

struct Terminal {
  Fd master{-EBADF};
  // Holds the failure, if there was one.
  Fd slave{-EBADF};
};

Terminal openTerminal(int columns, int rows);

Status resizeTerminal(int master, int columns, int rows);

// Types `input` into the terminal and copies what it shows to `output`, until nothing has it open.
// libuv is not given the master itself, since it drops what is unread when a terminal hangs up.
std::thread relayTerminal(int master, Fd input, Fd output);

}  // namespace rootguard::posix
