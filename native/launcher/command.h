// Starting one command, from inside the sandbox.
#pragma once

#include <optional>

#include "launcher/channel.h"

namespace rootguard::launcher {

struct Command {
  std::string id;
  std::string directory;
  // The size of its terminal, or 0 if it has none.
  int columns = 0;
  int rows = 0;
  std::vector<std::string> arguments;
  std::vector<std::string> environment;
  // By number. Those that are not open stay closed, but for the first three, which get /dev/null.
  std::vector<Fd> descriptors;
};

std::optional<Command> parseCommand(Fields& fields, std::vector<Fd> attached);

// Gives the pid of the command, which leads a new session. It adds `rules` if they are open.
Status startCommand(Command& command, const Fd& rules);

}  // namespace rootguard::launcher
