#include "walk.h"

#include <algorithm>
#include <climits>
#include <string>

#include "stat.h"

#ifdef __linux__
#include <sys/syscall.h>
#endif

namespace rootguard::posix {
namespace {

// Not an errno: the kernel could not finish this path alone, and the walk must.
constexpr Status kMustWalk = -20000;
// A link that lies further than this from the end is found sooner by the walk.
constexpr int kMostShortenings = 12;

#ifdef __linux__
// gVisor follows a link under O_DIRECTORY | O_NOFOLLOW, so the type is checked on the descriptor.
constexpr int kCheckedAfterwards = O_DIRECTORY;

constexpr uint64_t kResolveNoXdev = 0x01;
constexpr uint64_t kResolveNoSymlinks = 0x04;
constexpr uint64_t kResolveBeneath = 0x08;
constexpr uint64_t kResolveCached = 0x20;
constexpr long kOpenat2 = 437;

Status confinedOpen(int directory, const char* path, int how, mode_t mode, uint64_t resolve) {
  const struct {
    uint64_t flags, mode, resolve;
  } arguments{static_cast<uint64_t>(how | O_CLOEXEC), (how & O_CREAT) != 0 ? mode : 0,
              resolve | kResolveBeneath | kResolveNoSymlinks};
  return sys([&] { return syscall(kOpenat2, directory, path, &arguments, sizeof(arguments)); });
}
#else
// Without O_DIRECTORY, O_SEARCH would ask to execute a file, or wait for a FIFO.
constexpr int kCheckedAfterwards = 0;
#endif

size_t countNames(std::string_view path) {
  return 1 + static_cast<size_t>(std::ranges::count(path, '/'));
}

}  // namespace

bool hasConfinedOpen([[maybe_unused]] int directory) {
#ifdef __linux__
  return static_cast<bool>(Fd(confinedOpen(directory, ".", O_PATH, 0, 0)));
#else
  return false;
#endif
}

Status readLink(int directory, const char* name, std::string& says) {
  for (size_t room = 256;; room *= 16) {
    says.resize(room);
    const Status length = sys([&] { return readlinkat(directory, name, says.data(), room); });
    if (length < 0) return length;
    says.resize(length);
    if (says.size() < room) return 0;
  }
}

// Has the kernel resolve a whole path.
Fd Walk::resolveInKernel([[maybe_unused]] int directory, [[maybe_unused]] const char* path,
                         [[maybe_unused]] int how, [[maybe_unused]] mode_t mode) {
#ifdef __linux__
  const Volume& volume = target_.handle->volume();
  if (!volume.confined) return Fd(kMustWalk);
  uint64_t resolve = has(kSameMount | kInline) ? kResolveNoXdev : 0;
  if (has(kInline) && volume.medium != Medium::kMemory) resolve |= kResolveCached;
  const Status fd = confinedOpen(directory, path, how, mode, resolve);
  // EAGAIN is a concurrent rename or a name that is not cached.
  // ENOSYS, EPERM and EINVAL may come from a filter or a kernel older than a flag.
  const bool unfinished = fd == -EAGAIN || fd == -ENOSYS || fd == -EPERM || fd == -EINVAL;
  if (has(kInline) && (unfinished || fd == -EXDEV)) return Fd(kWouldBlock);
  return Fd(unfinished ? kMustWalk : fd);
#else
  return Fd(kMustWalk);
#endif
}

// The same, for a path that `after` more names follow. ELOOP does not say where the link is, so
// the path is shortened until it ends in the link, which can then be opened itself.
Fd Walk::resolveOrStop(int directory, const char* whole, size_t after, int how, mode_t mode) {
  Fd fd = resolveInKernel(directory, whole, how, mode);
  if (fd.failure() != -ELOOP) return fd;
  if (!mayReadLink(1)) return Fd(kWouldBlock);
  std::string path(whole);
  // O_PATH with O_NOFOLLOW opens a link in the last name, so then the link lies further up.
  if (const size_t slash = path.rfind('/');
      (how & (kSearch | O_NOFOLLOW)) == (kSearch | O_NOFOLLOW) && slash != std::string::npos) {
    path.resize(slash);
    after++;
  }
  for (int tries = 0; tries < kMostShortenings; tries++, after++) {
    const Fd link = resolveInKernel(directory, path.c_str(), kSearch | O_NOFOLLOW, 0);
    if (link && (after > 0 || !has(kItself))) {
      const Status status = stopAt(link.get(), "", after);
      return Fd(status == -EAGAIN ? kMustWalk : status);
    }
    const size_t slash = path.rfind('/');
    if (link.failure() != -ELOOP || slash == std::string::npos) break;
    path.resize(slash);
  }
  return Fd(kMustWalk);
}

bool Walk::mayReadLink(int64_t size) const {
  const Volume& volume = target_.handle->volume();
  return !has(kInline) || volume.medium == Medium::kMemory || size <= volume.longestHeldLink;
}

Status Walk::stopAt(int directory, const char* name, size_t after) {
  if (Stat stat;
      !mayReadLink(PATH_MAX) && (statAt(directory, name, stat) < 0 || !mayReadLink(stat.size))) {
    return kWouldBlock;
  }
  const Status status = readLink(directory, name, link_.says);
  if (status == -EINVAL || status == -ENOENT) return -EAGAIN;
  link_.after = after;
  link_.inSecond = second_;
  return status < 0 ? status : Status{kLink};
}

// Opens one name.
Fd Walk::step(int directory, const char* name, size_t after, int how, mode_t mode) {
  const bool wantsDirectory = (how & O_DIRECTORY) != 0;
  const bool wantsLink = after == 0 && has(kItself);
  const int plain = (how & ~kCheckedAfterwards) | O_NOFOLLOW;
  for (int tries = 0; tries < kMostRetries; tries++) {
    Fd fd = has(kInline)
                ? resolveInKernel(directory, name, plain, mode)
                : Fd(sys([&] { return openat(directory, name, plain | O_CLOEXEC, mode); }));
    // macOS can answer so to one of two calls that create a name at once.
    if (fd.failure() == -ENOENT && (how & O_CREAT) != 0 && tries < 3) continue;
    bool isLink = fd.failure() == -ELOOP;
    if (Stat stat; fd.failure() == -ENOTDIR && statAt(directory, name, stat) == 0) {
      // Under O_DIRECTORY, that is the answer for a link too.
      if (stat.isDirectory()) continue;
      isLink = stat.isLink();
    }
    if (fd && (wantsDirectory || (how & kSearch) == kSearch)) {
      Stat stat;
      if (const Status status = statOf(fd.get(), stat); status < 0) return Fd(status);
      isLink = stat.isLink() && !wantsLink;
      if (!isLink && wantsDirectory && !stat.isDirectory()) return Fd(-ENOTDIR);
    }
    if (!isLink) {
      return fd && has(kSameMount) && !isSameMount(directory, fd.get()) ? Fd(-EXDEV)
                                                                        : std::move(fd);
    }
    if (wantsLink) return Fd(wantsDirectory ? -ENOTDIR : -ELOOP);
    if (const Status status = stopAt(directory, name, after); status != -EAGAIN) return Fd(status);
  }
  return Fd(-EAGAIN);
}

Fd Walk::enter(int directory, const char* name, size_t after) {
  return step(directory, name, after, kSearch | O_DIRECTORY, 0);
}

Entry Walk::parent() {
  const std::string& path = target_.path;
  const size_t leaf = path.rfind('/') + 1;
  Entry entry{Fd::borrow(*target_.handle), path.c_str() + leaf};
  if (has(kInline) && path.size() >= PATH_MAX) return {Fd(kWouldBlock), ""};

  size_t at = 0;
  while (entry && at < leaf && target_.handle->volume().confined) {
    // The kernel takes less than PATH_MAX at a time.
    const size_t end = path.rfind('/', std::min(leaf, at + PATH_MAX) - 1);
    if (end == std::string::npos || end < at) break;
    const size_t after = countNames(std::string_view(path).substr(end + 1));
    Fd next = resolveOrStop(entry.at(), path.substr(at, end - at).c_str(), after,
                            kSearch | O_DIRECTORY, 0);
    if (next.failure() == kMustWalk) break;
    entry.directory = std::move(next);
    at = end + 1;
  }
  for (size_t after = countNames(std::string_view(path).substr(at)); entry && at < leaf;) {
    const size_t end = path.find('/', at);
    entry.directory = enter(entry.at(), path.substr(at, end - at).c_str(), --after);
    at = end + 1;
  }
  return entry;
}

Fd Walk::openIn(const Entry& entry, int how, mode_t mode) {
  return entry ? step(entry.at(), entry.name, 0, how, mode) : Fd(entry.failure());
}

Fd Walk::open(int how, mode_t mode) {
  if (target_.path.size() < PATH_MAX) {
    const int itself = has(kItself) && (how & O_DIRECTORY) == 0 ? O_NOFOLLOW : 0;
    Fd fd = resolveOrStop(Fd::borrow(*target_.handle).get(), target_.path.c_str(), 0, how | itself,
                          mode);
    if (fd.failure() != kMustWalk) return fd;
  }
  return openIn(parent(), how, mode);
}

}  // namespace rootguard::posix
