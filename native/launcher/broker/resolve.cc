// The kernel would take /proc/self for the broker, and its own check on /proc/PID/fd would pass for
// the broker's descriptors. So it never follows a link here unasked.
#include "launcher/broker/resolve.h"

#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>

#include <algorithm>

namespace rootguard::launcher {
namespace {

constexpr int kMostLinks = 40;
constexpr std::string_view kSharedMemory = "/dev/shm";
constexpr size_t kNowhere = std::string::npos;

Place failed(Status failure) { return {.parent = Fd(failure), .entry = Fd(failure)}; }

std::string realPathOf(const Fd& fd) {
  static const Fd kOwn = openAt(AT_FDCWD, "/proc/self/fd", O_PATH);
  return readLink(kOwn.get(), std::to_string(fd.get()));
}

std::string join(const std::string& directory, const std::string& name) {
  return directory == "/" ? "/" + name : directory + "/" + name;
}

bool isInProc(const Fd& fd, const struct stat& stats) {
  struct statfs disk{};
  return major(stats.st_dev) == 0 && fstatfs(fd.get(), &disk) == 0 &&
         disk.f_type == PROC_SUPER_MAGIC;
}

// The process that a path in /proc belongs to, or else -1.
pid_t ownerOf(std::string_view path) {
  constexpr std::string_view kProc = "/proc/";
  return path.starts_with(kProc) ? static_cast<pid_t>(numberIn(path.substr(kProc.size()))) : -1;
}

bool isCaller(const Call& call, pid_t pid) {
  return pid > 0 && (pid == call.thread() || pid == call.process());
}

// The host's processes are absent from /proc, and so is what only root may read there.
bool isShownInProc(const Broker& broker, const Call& call, const Place& place) {
  if (!isWithin(place.path, "/proc")) return false;
  const pid_t owner = ownerOf(place.path);
  if (owner < 0) return (place.stats.st_mode & S_IROTH) != 0;
  if (isCaller(call, owner)) return true;
  return broker.isMember(owner) && !namesOf(place.path).back().starts_with("mem");
}

Place judged(Broker& broker, const Call& call, Place place) {
  // A verdict on the directory's present path holds, since no rename that is allowed changes it.
  const Fd& located = place.isNamed() ? place.parent : place.entry;
  if (!located) return failed(located.failure());
  place.path = realPathOf(located);
  if (place.path.empty()) return failed(-ENAMETOOLONG);
  if (place.isNamed()) place.path = join(place.path, place.name);
  place.verdict = place.isHeld ? judgeHeld(broker, place.path) : broker.rules.judge(place.path);
  if (place.entry && isInProc(place.entry, place.stats) && !isShownInProc(broker, call, place)) {
    place.verdict = {};
  }
  if (place.endsInSlash && place.entry && !S_ISDIR(place.stats.st_mode)) place.entry = Fd(-ENOTDIR);
  return call.isWaiting() ? std::move(place) : failed(-ESRCH);
}

Place held(Fd entry) {
  Place place{.entry = std::move(entry), .isHeld = true};
  if (place.entry) fstat(place.entry.get(), &place.stats);
  return place;
}

class Walk {
 public:
  Walk(Broker& broker, const Call& call, Last last) : broker_(broker), call_(call), last_(last) {}

  Place from(int directory, std::string path) {
    if (!path.starts_with('/')) at_ = call_.descriptor(directory);
    goOnWith(std::move(path));
    for (;;) {
      if (!at_) return failed(at_.failure());
      if (mayLeap_) {
        leap();
        continue;
      }
      Place place = takeName();
      const bool follows = !rest_.empty() || last_ == Last::kFollowed ||
                           (last_ == Last::kItself && place.endsInSlash);
      if (place.entry && S_ISLNK(place.stats.st_mode) && follows) {
        if (auto end = follow(std::move(place))) return std::move(*end);
      } else if (rest_.empty()) {
        return place;
      } else {
        at_ = std::move(place.entry);
      }
    }
  }

 private:
  // There are no mounts here, so the sandbox's shared memory is a directory by another name. What
  // the policy shows of the real one, such as a run that is kept there, stays where it is.
  bool isSharedMemory(std::string_view path) {
    if (!isWithin(path, kSharedMemory)) return false;
    const std::string_view entry = path.substr(0, path.find('/', kSharedMemory.size() + 1));
    const Verdict verdict = broker_.rules.judge(entry);
    return verdict.access == Access::kAbsent && (!verdict.isFixed || namesOf(entry).size() == 2);
  }

  void goOnWith(std::string path) {
    if (isSharedMemory(path)) {
      path.replace(0, kSharedMemory.size(), broker_.policy.scratch + "/shm");
    }
    if (path.starts_with('/')) at_ = openAt(AT_FDCWD, "/", O_PATH);
    rest_ = path.erase(0, path.find_first_not_of('/'));
    mayLeap_ = true;
  }

  // Goes to the last name's directory in one call, unless a link is in the way.
  void leap() {
    mayLeap_ = false;
    const size_t slash = rest_.rfind('/', rest_.find_last_not_of('/'));
    if (slash == kNowhere) return;
    Fd parent = openWithoutLinks(at_.get(), rest_.substr(0, slash), O_DIRECTORY);
    if (parent.failure() == -ELOOP || parent.failure() == -ENAMETOOLONG) return;
    at_ = std::move(parent);
    rest_.erase(0, slash + 1);
  }

  Place takeName() {
    const size_t slash = rest_.find('/');
    Place place{.parent = std::exchange(at_, Fd(-EBADF)), .name = rest_.substr(0, slash)};
    rest_.erase(0, rest_.find_first_not_of('/', slash));
    if (place.name.empty()) place.name = ".";
    place.endsInSlash = slash != kNowhere;
    place.entry = openAt(place.parent.get(), place.name, O_PATH | O_NOFOLLOW);
    if (place.entry.failure() == -ENOTDIR) return failed(-ENOTDIR);
    if (place.entry) fstat(place.entry.get(), &place.stats);
    return place;
  }

  // Gives the end of the walk, if this link is that.
  std::optional<Place> follow(Place link) {
    if (++links_ > kMostLinks) return failed(-ELOOP);
    std::string target = readLink(link.entry.get(), "");
    if (isInProc(link.entry, link.stats)) {
      const std::string directory = realPathOf(link.parent);
      if (directory != "/proc") return jump(link, directory);
      if (link.name == "self") target = std::to_string(call_.process());
      if (link.name == "thread-self") {
        target = std::to_string(call_.process()) + "/task/" + std::to_string(call_.thread());
      }
    } else if (!broker_.policy.scopes.empty()) {
      const Verdict verdict = broker_.rules.judge(join(realPathOf(link.parent), link.name));
      if (verdict.scope != 0 && verdict.access == Access::kNone) return failed(-EACCES);
    }
    if (target.empty()) return failed(-ENOENT);
    at_ = std::move(link.parent);
    goOnWith(link.endsInSlash ? target + "/" + rest_ : target);
    return {};
  }

  // A link in a process's directory leads straight to an open file, whatever its text says.
  std::optional<Place> jump(const Place& link, const std::string& directory) {
    const pid_t owner = ownerOf(directory);
    const bool isDescriptor = directory.ends_with("/fd");
    const bool isAllowed = isCaller(call_, owner) || (!isDescriptor && broker_.isMember(owner));
    if (!isAllowed) return failed(-EACCES);
    Fd entry = openAt(link.parent.get(), link.name, O_PATH);
    if (rest_.empty()) {
      Place place = held(std::move(entry));
      place.endsInSlash = link.endsInSlash;
      if (isDescriptor) place.heldAs = static_cast<int>(numberIn(link.name));
      return place;
    }
    at_ = std::move(entry);
    mayLeap_ = true;
    return {};
  }

  Broker& broker_;
  const Call& call_;
  Last last_;
  Fd at_{-EBADF};
  // What is left of the path, from `at_`.
  std::string rest_;
  bool mayLeap_ = true;
  int links_ = 0;
};

Status refusal(const Place& place) {
  return place.verdict.access == Access::kRead ? -EROFS : -EACCES;
}

// The other name may lie outside the root, as those of the files in pnpm's store do.
bool hasSecondName(const Place& place) {
  return place.verdict.scope != 0 && !S_ISDIR(place.stats.st_mode) &&
         (place.stats.st_nlink > 1 ||
          (place.stats.st_nlink == 1 && place.isHeld && place.path.ends_with(" (deleted)")));
}

}  // namespace

Place resolve(Broker& broker, const Call& call, int directory, std::string path, Last last) {
  if (path.empty()) return failed(-ENOENT);
  return judged(broker, call, Walk(broker, call, last).from(directory, std::move(path)));
}

Place resolve(Broker& broker, const Call& call, Name name, Last last) {
  std::string path;
  if (const Status failure = call.readText(name.address, path)) return failed(failure);
  return resolve(broker, call, name.directory, std::move(path), last);
}

Place find(Broker& broker, const Call& call, Name name, int flags) {
  if ((flags & ~(AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)) != 0) return failed(-EINVAL);
  std::string path;
  if (const Status failure = call.readText(name.address, path)) return failed(failure);
  if (path.empty() && (flags & AT_EMPTY_PATH) != 0) {
    return judged(broker, call, held(call.descriptor(name.directory)));
  }
  const Last last = (flags & AT_SYMLINK_NOFOLLOW) != 0 ? Last::kItself : Last::kFollowed;
  return resolve(broker, call, name.directory, std::move(path), last);
}

Place findHeld(Broker& broker, const Call& call, int fd) {
  return fd < 0 ? failed(-EBADF) : judged(broker, call, held(call.descriptor(fd)));
}

Verdict judgeHeld(Broker& broker, std::string_view path) {
  constexpr std::string_view kRemoved = " (deleted)";
  const bool isRemoved = path.ends_with(kRemoved);
  // These are on no disk, and belong to whoever holds them.
  if (path.starts_with("pipe:[") || path.starts_with("socket:[") ||
      (path.starts_with("/memfd:") && isRemoved)) {
    return {.access = Access::kWrite};
  }
  if (!path.starts_with('/')) return {};
  Verdict verdict = broker.rules.judge(path);
  // The kernel's mark could also be the end of a real name, so both readings must agree.
  if (isRemoved) {
    path.remove_suffix(kRemoved.size());
    verdict.access = std::min(verdict.access, broker.rules.judge(path).access);
  }
  return verdict;
}

Status mayRead(const Broker& broker, const Place& place) {
  if (!place.entry) return place.entry.failure();
  // Programs pass over settings that are missing, and stop at those that they may not read.
  if (place.verdict.access == Access::kAbsent && !place.verdict.isFixed) return -ENOENT;
  if (place.verdict.access < Access::kNames) return -EACCES;
  return broker.policy.hardLinks == HardLinks::kDeny && hasSecondName(place) ? -EACCES : 0;
}

Status mayChangeInPlace(const Broker& broker, const Place& place) {
  if (!place.entry) return place.entry.failure();
  if (place.verdict.access != Access::kWrite) return refusal(place);
  return broker.policy.hardLinks != HardLinks::kAllow && hasSecondName(place) ? -EACCES : 0;
}

Status mayChangeName(const Place& place) {
  if (!place.parent) return place.parent.failure();
  if (!place.isNamed()) return -EINVAL;
  if (place.verdict.access != Access::kWrite) return refusal(place);
  return place.verdict.isFixed ? -EBUSY : 0;
}

Status mayCreate(const Place& place) {
  if (place.entry || (place.parent && place.entry.failure() == -ENOTDIR)) return -EEXIST;
  if (place.entry.failure() != -ENOENT) return place.entry.failure();
  return mayChangeName(place);
}

}  // namespace rootguard::launcher
