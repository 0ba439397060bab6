// Calls that name another process. They name it in a register, so they go on once it is judged.
#include <algorithm>
#include <csignal>

#include "launcher/broker/calls.h"
#include "launcher/processes.h"

namespace rootguard::launcher {
namespace {

// A group lies within one session, and the sandbox shares none with the host.
bool isMemberGroup(const Broker& broker, pid_t group) {
  const auto leader = describe(group);
  if (leader && leader->group == group) return broker.isMember(group);
  return std::ranges::any_of(descendantsOf(broker.server),
                             [&](const Process& process) { return process.group == group; });
}

}  // namespace

Status checkProcess(Broker& broker, const Call& call, pid_t target) {
  return target == 0 || target == call.thread() || broker.isMember(target) ? kProceed : -ESRCH;
}

Status checkOwner(Broker& broker, const Call& call, pid_t owner) {
  if (owner >= 0) return checkProcess(broker, call, owner);
  return owner != std::numeric_limits<pid_t>::min() && isMemberGroup(broker, -owner) ? kProceed
                                                                                     : -ESRCH;
}

Status checkKill(Broker& broker, const Call& call, pid_t target, int signal) {
  if (target != -1) return checkOwner(broker, call, target);
  // "Every process" means those of the sandbox, but for the caller.
  const pid_t caller = call.process();
  Status result = -ESRCH;
  for (const Process& process : descendantsOf(broker.server)) {
    if (process.pid != caller && kill(process.pid, signal) == 0) result = 0;
  }
  return result;
}

}  // namespace rootguard::launcher
