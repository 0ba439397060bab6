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

struct Relay {
  Fd input;
  Fd output;
  // A socket. Its peer shuts it down when the command has exited, and sees it close with the relay.
  Fd control;
};

// Types `input` into the terminal and copies what it shows to `output`, until nothing has it open,
// or the command has exited and it is empty. libuv is not given the master itself, since it drops
// what is unread when a terminal hangs up.
std::thread relayTerminal(int master, Relay ends);

}  // namespace rootguard::posix
