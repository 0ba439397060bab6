#include "launcher/broker/watches.h"

#include <sys/inotify.h>

#include "launcher/broker/resolve.h"

namespace rootguard::launcher {
namespace {

bool isInstance(pid_t process, int number) {
  const std::string path = "/proc/" + std::to_string(process) + "/fd/" + std::to_string(number);
  return readLink(AT_FDCWD, path) == "anon_inode:inotify";
}

}  // namespace

Status Watches::create(const Call& call, int flags) {
  // A user may have only so many, so those that their processes have closed are let go.
  std::erase_if(instances_,
                [](const Instance& each) { return !isInstance(each.process, each.number); });
  Instance made{call.process(), -1, Fd(sys([&] { return inotify_init1(flags | IN_CLOEXEC); }))};
  const Status result = call.give(made.copy, (flags & IN_CLOEXEC) != 0, &made.number);
  if (result != kAnswered) return result;
  std::erase_if(instances_, [&](const Instance& each) {
    return each.process == made.process && each.number == made.number;
  });
  instances_.push_back(std::move(made));
  return result;
}

Status Watches::add(Broker& broker, const Call& call) {
  if (!isInstance(call.thread(), call.number(0))) return -EBADF;
  // A descriptor that was inherited keeps its number, and one that was duplicated its process.
  const pid_t process = call.process();
  const Instance* chosen = nullptr;
  int best = 1;
  for (const Instance& each : instances_) {
    const int fit = (each.process == process ? 2 : 0) + (each.number == call.number(0) ? 1 : 0);
    if (fit < best) continue;
    best = fit;
    chosen = &each;
  }
  if (chosen == nullptr) return -EBADF;

  const auto mask = static_cast<uint32_t>(call[2]);
  const Last last = (mask & IN_DONT_FOLLOW) != 0 ? Last::kItself : Last::kFollowed;
  const Place place = resolve(broker, call, Name{AT_FDCWD, call[1]}, last);
  if (const Status refusal = mayRead(broker, place)) return refusal;
  return sys([&] {
    return inotify_add_watch(chosen->copy.get(), pathTo(place.entry).c_str(),
                             mask & ~IN_DONT_FOLLOW);
  });
}

}  // namespace rootguard::launcher
