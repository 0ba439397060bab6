// The processes of a sandbox, as /proc shows them.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

namespace rootguard::launcher {

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  // The device number of its controlling terminal, or 0.
  unsigned terminal = 0;
};

// Takes the id of a thread as well.
std::optional<Process> describe(pid_t pid);

bool descendsFrom(pid_t pid, pid_t ancestor);

std::vector<Process> descendantsOf(pid_t ancestor);

// Returns when this process, which must be a subreaper, has no descendant left.
void endDescendants();

}  // namespace rootguard::launcher
