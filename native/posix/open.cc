#include "open.h"

#include <sys/stat.h>

#include <cstdio>

#include "operations.h"

#ifdef __linux__
#include <sys/vfs.h>
#endif

namespace rootguard::posix {
namespace {

int openFlags(uint32_t flags) {
  const auto when = [&](uint32_t flag, int how) { return (flags & flag) != 0 ? how : 0; };
  if ((flags & (kRead | kWrite)) == 0) return kSearch | O_DIRECTORY;
  const int writing = (flags & kRead) != 0 ? O_RDWR : O_WRONLY;
  // Without O_NONBLOCK, opening a FIFO waits for its other end.
  return O_NONBLOCK | O_NOCTTY | when(kWrite, writing) | when(kAppend, O_APPEND) |
         when(kCreate, O_CREAT | when(kExclusive, O_EXCL)) | when(kSync, O_SYNC) |
         when(kDataSync, O_DSYNC) | when(kDirectory, O_DIRECTORY);
}

// Some FUSE file systems give a new inode number at each look-up.
bool hasSteadyInodes([[maybe_unused]] int directory) {
#ifdef __linux__
  constexpr int kFuse = 0x65735546;
  struct statfs volume{};
  return fstatfs(directory, &volume) != 0 || volume.f_type != kFuse;
#else
  return true;
#endif
}

Status checkType(const Fd& fd, uint32_t flags, Stat& stat) {
  // How the kernel answers a socket, a FIFO that nobody reads, and a device without a driver.
  const Status failure = fd.failure();
  if (failure == -ENXIO || failure == -EOPNOTSUPP || failure == -ENODEV) return kSpecialFile;
  if (!fd) return failure;
  if (const Status status = statOf(fd.get(), stat); status < 0) return status;
  if (stat.isDirectory()) return (flags & kFile) != 0 ? -EISDIR : 0;
  return stat.isFile() ? 0 : kSpecialFile;
}

Fd openSole(Walk& walk, uint32_t flags, mode_t mode, Stat& stat) {
  const Entry entry = walk.parent();
  for (int tries = 0; tries < kMostRetries; tries++) {
    Fd fd = walk.openIn(entry, openFlags(flags), mode);
    Status status = checkType(fd, flags, stat);
    if (status < 0) return Fd(status);
    status = checkSoleName(entry, stat);
    if (status != -EAGAIN) return status < 0 ? Fd(status) : std::move(fd);
  }
  return Fd(-EAGAIN);
}

}  // namespace

// A count of one proves nothing alone: our name may have been unlinked since we opened it, leaving
// the one outside. So the name must still lead to the file afterwards. An unlink lowers the count
// before it drops the name, both under the directory's lock; renaming a name onto itself changes
// nothing but waits for that lock.
Status checkSoleName(const Entry& entry, const Stat& stat) {
  if (stat.isDirectory() || stat.nlink == 0) return 0;
  if (stat.nlink > 1) return kHardLink;
#ifdef __linux__
  renameat(entry.at(), entry.name, entry.at(), entry.name);
#endif
  Stat now;
  if (statAt(entry.at(), entry.name, now) < 0) return -EAGAIN;
  if (now.nlink > 1) return -EAGAIN;
  return isSameFile(stat, now) || !hasSteadyInodes(entry.at()) ? 0 : -EAGAIN;
}

Fd openChecked(Walk& walk, uint32_t flags, mode_t mode, Stat& stat) {
  const bool isFresh = (flags & kCreate) != 0 && (flags & kExclusive) != 0;
  const bool mustBeSole = (flags & kSingleLink) != 0 && !isFresh;
  if (walk.has(kInline) && walk.target().handle->volume().medium != Medium::kMemory &&
      (mustBeSole || (flags & (kWrite | kCreate | kTruncate)) != 0)) {
    return Fd(kWouldBlock);
  }
  if ((flags & kCreate) != 0 && (flags & kDirectory) != 0) {
    // The kernel's answer to creating a name with a trailing slash.
    const Entry entry = walk.parent();
    return Fd(entry ? -EISDIR : entry.failure());
  }
  mode &= kFileModes;
  Fd fd = mustBeSole ? openSole(walk, flags, mode, stat) : walk.open(openFlags(flags), mode);
  if (const Status status = mustBeSole ? fd.failure() : checkType(fd, flags, stat); status < 0) {
    return Fd(status);
  }
  // The kernel clears these bits on a write, but not for a privileged writer.
  if ((flags & kWrite) != 0 && (stat.mode & (S_ISUID | S_ISGID)) != 0) {
    fchmod(fd.get(), stat.mode & kFileModes);
  }
  return fd;
}

Status emptyFile(const Walk& walk, const Fd& fd, const Stat& stat) {
  if (walk.has(kInline) && stat.size > kInlineBytes) return kWouldBlock;
  return walk.has(kExclusive) ? 0 : sys([&] { return ftruncate(fd.get(), 0); });
}

}  // namespace rootguard::posix

namespace rootguard::backend {

using namespace posix;

Status open(const Request& request, Outcome& outcome) {
  Walk walk(request, outcome);
  Stat stat;
  Fd fd = openChecked(walk, request.flags, static_cast<mode_t>(request.x), stat);
  if (!fd) return fd.failure();
  if (request.has(kTruncate) && request.has(kWrite)) {
    if (const Status status = emptyFile(walk, fd, stat); status < 0) return status;
    stat.size = 0;
  }
  Volume volume = request.target.handle->volume();
  if (static_cast<uint64_t>(stat.dev) != volume.device) volume.medium = Medium::kRemote;
  report(stat, outcome);
  outcome.handle = std::make_shared<Handle>(fd.release(), volume);
  return 0;
}

}  // namespace rootguard::backend
