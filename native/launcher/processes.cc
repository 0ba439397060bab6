#include "launcher/processes.h"

#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <map>

#include "launcher/system.h"

namespace rootguard::launcher {

std::optional<Process> describe(pid_t pid) {
  const std::string line = readSmallFile("/proc/" + std::to_string(pid) + "/stat");
  // A process chooses its own name, which may hold parentheses and spaces.
  const size_t afterName = line.rfind(')');
  Process process{.pid = pid};
  if (afterName == std::string::npos ||
      sscanf(line.c_str() + afterName, ") %*c %d %d %d %u", &process.parent, &process.group,
             &process.session, &process.terminal) != 4) {
    return {};
  }
  return process;
}

bool descendsFrom(pid_t pid, pid_t ancestor) {
  // A parent that ends during the climb has handed its children on, so the climb starts again.
  constexpr int kMostSteps = 100000;
  pid_t at = pid;
  for (int step = 0; step < kMostSteps && at > 0; step++) {
    const auto process = describe(at);
    if (!process && at == pid) return false;
    if (process && process->parent == ancestor) return true;
    if (!process && access(("/proc/" + std::to_string(at)).c_str(), F_OK) == 0) return false;
    at = process ? process->parent : pid;
  }
  return false;
}

std::vector<Process> descendantsOf(pid_t ancestor) {
  std::multimap<pid_t, Process> byParent;
  for (const std::string& name : namesIn(openAt(AT_FDCWD, "/proc", O_RDONLY | O_DIRECTORY))) {
    const auto pid = static_cast<pid_t>(numberIn(name));
    if (const auto process = pid > 0 ? describe(pid) : std::nullopt) {
      byParent.emplace(process->parent, *process);
    }
  }
  std::vector<Process> found;
  const auto addChildrenOf = [&](pid_t parent) {
    while (auto child = byParent.extract(parent)) found.push_back(child.mapped());
  };
  addChildrenOf(ancestor);
  for (size_t done = 0; done < found.size(); done++) addChildrenOf(found[done].pid);
  return found;
}

void endDescendants() {
  for (;;) {
    pid_t reaped = 0;
    while ((reaped = waitpid(-1, nullptr, WNOHANG | __WALL)) > 0) {
    }
    if (reaped < 0) return;
    // A process that forks and exits can outrun a scan, but not a signal to its group. It leaves a
    // zombie that names the group, and the broker no longer lets it move to another.
    for (const Process& process : descendantsOf(getpid())) {
      if (process.group > 1 && process.group != getpgrp()) kill(-process.group, SIGKILL);
      kill(process.pid, SIGKILL);
    }
    usleep(200);
  }
}

}  // namespace rootguard::launcher
