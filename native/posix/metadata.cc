// Looking at an entry, and changing its mode, owner or times.
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <string>

#include "open.h"
#include "operations.h"

#ifdef __linux__
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#else
#include <sys/mount.h>
#endif

namespace rootguard::backend {
namespace {

using namespace posix;

// Stats an entry by name, and stops if it is a link that the caller would follow.
Status statEntry(Walk& walk, const Entry& entry, Stat& stat) {
  if (!entry) return entry.failure();
  for (int tries = 0; tries < kMostRetries; tries++) {
    Status status = statAt(entry.at(), entry.name, stat);
    if (status < 0 || !stat.isLink() || walk.has(kItself)) return status;
    status = walk.stopAt(entry.at(), entry.name, 0);
    if (status != -EAGAIN) return status;
  }
  return -EAGAIN;
}

#ifdef __linux__
// O_PATH holds any entry, whatever its type or mode, without opening it. What is checked on the
// descriptor is then what gets changed.
Entry hold(Walk& walk, Stat& stat) {
  const Entry parent = walk.has(kSingleLink) ? walk.parent() : Entry{Fd(-EBADF), ""};
  for (int tries = 0; tries < kMostRetries; tries++) {
    Fd fd = walk.has(kSingleLink) ? walk.openIn(parent, O_PATH) : walk.open(O_PATH | O_NOFOLLOW);
    Status status = fd ? statAt(fd.get(), "", stat, walk.isInlineOnOverlay()) : fd.failure();
    if (status < 0) return {Fd(status), ""};
    if (stat.isLink() && !walk.has(kItself)) {
      status = walk.stopAt(fd.get(), "", 0);
    } else if (walk.has(kSingleLink)) {
      status = checkSoleName(parent, stat);
    }
    if (status != -EAGAIN) return {status < 0 ? Fd(status) : std::move(fd), ""};
  }
  return {Fd(-EAGAIN), ""};
}

// Whether calls that take a descriptor work on the entry, as they do not under O_PATH.
bool isOpened(const Request& request, const Entry& /*entry*/) {
  return request.target.path.empty();
}

// Before `*at` calls took AT_EMPTY_PATH, this link was the way to act on an O_PATH descriptor.
std::string procPath(int fd) { return "/proc/self/fd/" + std::to_string(fd); }

bool isUnknownCall(Status status) {
  return status == -ENOSYS || status == -EINVAL || status == -EPERM;
}
#else
// Without O_PATH an entry is held by its name, and no call on it follows a link. A file that must
// have no other name is opened where its mode allows, so that none can be swapped in after the
// check.
Entry hold(Walk& walk, Stat& stat) {
  Entry entry = walk.parent();
  Status status = statEntry(walk, entry, stat);
  if (Stat above; status >= 0 && walk.has(kSameMount) && stat.isDirectory() &&
                  (statOf(entry.at(), above) < 0 || above.dev != stat.dev)) {
    status = -EXDEV;
  }
  if (status >= 0 && walk.has(kSingleLink) && stat.isFile()) {
    Fd fd = openChecked(walk, kRead | kSingleLink, 0, stat);
    if (fd.failure() != -EACCES) return {std::move(fd), ""};
  }
  if (status >= 0 && walk.has(kSingleLink) && !stat.isDirectory() && stat.nlink > 1) {
    status = kHardLink;
  }
  return status < 0 ? Entry{Fd(status), ""} : std::move(entry);
}

bool isOpened(const Request& /*request*/, const Entry& entry) { return *entry.name == '\0'; }
#endif

// Calls `act(entry, stat)` on the target once its conditions hold.
template <typename Act>
Status withEntry(const Request& request, Outcome& outcome, Act act) {
  Walk walk(request, outcome);
  Stat stat;
  const bool isHandle = request.target.path.empty();
  const Entry entry = isHandle ? Entry{Fd::borrow(*request.target.handle), ""} : hold(walk, stat);
  if (!entry) return entry.failure();
  if (const Status status = isHandle ? statOf(entry.at(), stat) : 0; status < 0) return status;
  if (request.has(kDirectory) && !stat.isDirectory()) return -ENOTDIR;
  return act(entry, stat);
}

timespec toTimespec(double seconds) {
  if (std::isnan(seconds)) return {0, UTIME_OMIT};
  if (std::isinf(seconds)) return {0, UTIME_NOW};
  // To the microsecond, as libuv does.
  const double whole = std::floor(seconds);
  const auto nanoseconds = static_cast<long>((seconds - whole) * 1e9);
  return {static_cast<time_t>(std::clamp(whole, -9e18, 9e18)), nanoseconds - (nanoseconds % 1000)};
}

}  // namespace

Status stat(const Request& request, Outcome& outcome) {
  if (Walk(request, outcome).isInlineOnOverlay() &&
      (request.has(kSingleLink) || request.target.path.empty())) {
    return kWouldBlock;
  }
  const auto answer = [&](const Entry& /*entry*/, const Stat& found) {
    report(found, outcome);
    return Status{0};
  };
  const std::string& path = request.target.path;
  if (path.empty() || path.find('/') != std::string::npos ||
      request.has(kInline | kSameMount | kSingleLink | kDirectory)) {
    return withEntry(request, outcome, answer);
  }
  // A single name needs no descriptor.
  Walk walk(request, outcome);
  const Entry entry = walk.parent();
  Stat found;
  const Status status = statEntry(walk, entry, found);
  return status < 0 ? status : answer(entry, found);
}

Status statfs(const Request& request, Outcome& outcome) {
  return withEntry(request, outcome, [&](const Entry& entry, const Stat& found) {
    // Only a directory can be on another volume than its parent.
    const Fd own = *entry.name != '\0' && found.isDirectory()
                       ? Walk(request, outcome).enter(entry.at(), entry.name, 0)
                       : Fd(-EBADF);
    struct statfs s{};
    const Status status = sys([&] { return fstatfs(own ? own.get() : entry.at(), &s); });
    const auto field = [](auto value) { return static_cast<int64_t>(value); };
    outcome.fields =
        Fields{field(s.f_type),   field(s.f_bsize), field(s.f_blocks), field(s.f_bfree),
               field(s.f_bavail), field(s.f_files), field(s.f_ffree),  field(s.f_bsize)};
#ifdef __linux__
    (*outcome.fields)[7] = s.f_frsize;
#endif
    return status;
  });
}

Status access(const Request& request, Outcome& outcome) {
  const int mode = static_cast<int>(request.x);
  if (Walk(request, outcome).isInlineOnOverlay() && mode != F_OK) return kWouldBlock;
#ifdef __linux__
  constexpr long kFaccessat2 = 439;
  const Fd fd = Walk(request, outcome).open(O_PATH | (request.has(kDirectory) ? O_DIRECTORY : 0));
  if (!fd || mode == F_OK) return fd ? 0 : fd.failure();
  const Status status = sys([&] { return syscall(kFaccessat2, fd.get(), "", mode, kAtItself); });
  if (!isUnknownCall(status)) return status;
  return sys([&] { return ::access(procPath(fd.get()).c_str(), mode); });
#else
  return withEntry(request, outcome, [&](const Entry& entry, const Stat& /*stat*/) {
    return sys([&] { return faccessat(entry.at(), entry.name, mode, kAtItself); });
  });
#endif
}

Status readlink(const Request& request, Outcome& outcome) {
  Request look;
  look.flags = request.flags | kItself;
  Walk walk(look, request.target, outcome);
  Stat stat;
  // On the event loop the last name must be cached too, which only opening it can tell.
  const Entry entry = request.has(kInline) ? hold(walk, stat) : walk.parent();
  if (!entry) return entry.failure();
  if (request.has(kInline) && !stat.isLink()) return -EINVAL;
  if (!walk.mayReadLink(stat.size)) return kWouldBlock;
  std::string says;
  const Status status = readLink(entry.at(), entry.name, says);
  return status < 0 ? status : outcome.bytes.assign(says);
}

Status chmod(const Request& request, Outcome& outcome) {
  return withEntry(request, outcome, [&](const Entry& entry, const Stat& found) -> Status {
    const mode_t mode = static_cast<mode_t>(request.x) & (found.isDirectory() ? 07777 : kFileModes);
    if (isOpened(request, entry)) return sys([&] { return fchmod(entry.at(), mode); });
#ifdef __linux__
    // fchmodat ignores AT_SYMLINK_NOFOLLOW, so the mode is never set by name.
    constexpr long kFchmodat2 = 452;
    if (found.isLink()) return -EOPNOTSUPP;
    const Status status = sys([&] { return syscall(kFchmodat2, entry.at(), "", mode, kAtItself); });
    if (!isUnknownCall(status)) return status;
    return sys([&] { return ::chmod(procPath(entry.at()).c_str(), mode); });
#else
    return sys([&] { return fchmodat(entry.at(), entry.name, mode, kAtItself); });
#endif
  });
}

Status chown(const Request& request, Outcome& outcome) {
  const auto uid = static_cast<uid_t>(static_cast<int64_t>(request.x));
  const auto gid = static_cast<gid_t>(static_cast<int64_t>(request.y));
  return withEntry(request, outcome, [&](const Entry& entry, const Stat& /*stat*/) {
    return sys([&] {
      return isOpened(request, entry) ? fchown(entry.at(), uid, gid)
                                      : fchownat(entry.at(), entry.name, uid, gid, kAtItself);
    });
  });
}

Status copyAccess([[maybe_unused]] const Request& request, [[maybe_unused]] Outcome& outcome) {
#ifdef __linux__
  static constexpr const char* kAcl = "system.posix_acl_access";
  if (!request.second.handle) return kClosed;
  const int to = Fd::borrow(*request.second.handle).get();
  const Fd from = Walk(request, outcome).open(O_PATH);
  if (!from) return from.failure();
  const std::string path = procPath(from.get());
  Status size = sys([&] { return getxattr(path.c_str(), kAcl, nullptr, 0); });
  if (size == -ENODATA) {
    // The new file may have been given one by its directory.
    const Status status = sys([&] { return fremovexattr(to, kAcl); });
    return status == -ENODATA ? 0 : status;
  }
  if (size < 0) return size == -ENOENT ? -ENOTSUP : size;
  std::string list(size, '\0');
  size = sys([&] { return getxattr(path.c_str(), kAcl, list.data(), list.size()); });
  return size < 0 ? size : sys([&] { return fsetxattr(to, kAcl, list.data(), size, 0); });
#else
  return -ENOTSUP;
#endif
}

Status utimes(const Request& request, Outcome& outcome) {
  const std::array times{toTimespec(request.x), toTimespec(request.y)};
  return withEntry(request, outcome, [&](const Entry& entry, const Stat& /*stat*/) {
    if (isOpened(request, entry)) return sys([&] { return futimens(entry.at(), times.data()); });
    const Status status =
        sys([&] { return utimensat(entry.at(), entry.name, times.data(), kAtItself); });
#ifdef __linux__
    if (status == -EINVAL) {
      return sys(
          [&] { return utimensat(AT_FDCWD, procPath(entry.at()).c_str(), times.data(), 0); });
    }
#endif
    return status;
  });
}

}  // namespace rootguard::backend
