#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <memory>

#include "contents.h"
#include "open.h"
#include "operations.h"

#ifdef __linux__
#include <sys/ioctl.h>
#include <sys/syscall.h>
#else
#include <sys/clonefile.h>
#endif

namespace rootguard::backend {
namespace {

using namespace posix;

// Up to here, a read and a write are quicker than the kernel's own copy.
constexpr int64_t kSmallFile = 16384;
constexpr size_t kCopyBuffer = size_t{256} * 1024;

Status cloneBytes([[maybe_unused]] int from, [[maybe_unused]] int to) {
#ifdef __linux__
  return sys([&] { return ioctl(to, _IOW(0x94, 9, int), from); });  // FICLONE
#else
  return -ENOTSUP;
#endif
}

// Copies the `size` bytes that the file had when it was opened, or up to `limit` if it has no size.
Status copyBytes(int from, int to, int64_t size, int64_t limit) {
  int64_t done = 0;
#ifdef __linux__
  // Shares blocks where the disk can. Whatever it cannot do, or fails at, the loop below redoes.
  while (size > kSmallFile && done < size) {
    const Status count = sys(
        [&] { return syscall(SYS_copy_file_range, from, nullptr, to, nullptr, size - done, 0); });
    if (count <= 0) break;
    done += count;
  }
#endif
  std::array<char, kSmallFile> small;  // NOLINT(*-member-init)
  std::unique_ptr<char[]> large(size - done > kSmallFile ? new char[kCopyBuffer]
                                                         : nullptr);  // NOLINT(*-c-arrays)
  const std::span<char> room = large ? std::span(large.get(), kCopyBuffer) : std::span<char>(small);
  while (size == 0 || done < size) {
    Status count = sys([&] { return ::read(from, room.data(), room.size()); });
    if (count == 0) break;
    if (count > 0) count = done + count > limit ? -EFBIG : writeAll(to, room.first(count), -1);
    if (count < 0) return count;
    done += count;
  }
  return done;
}

Status fill(const Request& request, const Fd& from, const Stat& source, const Fd& to) {
  Status status = request.has(kClone) ? cloneBytes(from.get(), to.get())
                                      : copyBytes(from.get(), to.get(), source.size,
                                                  static_cast<int64_t>(request.x));
  const Status copied = status;
  if (status >= 0 && request.has(kKeepTimes)) {
    const std::array<timespec, 2> times{{{source.atime.seconds, source.atime.nanoseconds},
                                         {source.mtime.seconds, source.mtime.nanoseconds}}};
    status = sys([&] { return futimens(to.get(), times.data()); });
  }
  if (status >= 0 && request.has(kDurable)) status = flush(to.get());
  return status < 0 ? status : copied;
}

// Node finds out only after it has emptied the destination. This gives its errors, and no damage.
Status rejectDirectory(Walk& writing) {
  if (writing.has(kInline)) return kWouldBlock;
  const Entry entry = writing.parent();
  if (!entry) return entry.failure();
  Stat taken;
  if (writing.has(kDirectory) || statAt(entry.at(), entry.name, taken) < 0) return -EISDIR;
  if (writing.has(kExclusive)) return -EEXIST;
  return taken.isLink() ? writing.stopAt(entry.at(), entry.name, 0) : -EISDIR;
}

}  // namespace

Status copyFile(const Request& request, Outcome& outcome) {
  Walk reading(request, outcome);
  Stat source;
  const Fd from = openChecked(reading, kRead | (request.y != 0 ? kSingleLink : 0U), 0, source);
  if (!from) return from.failure();
  Walk writing(request, request.second, outcome);
  if (source.isDirectory()) return rejectDirectory(writing);
  report(source, outcome);
  if (static_cast<double>(source.size) > request.x) return -EFBIG;
  if (request.has(kInline) && source.size > kInlineBytes) return kWouldBlock;

#ifdef __APPLE__
  // macOS clones only to a new name. The call drops setuid and setgid, and follows no link.
  if (request.has(kClone) && !request.has(kDirectory)) {
    const Entry entry = writing.parent();
    const int how = CLONE_NOFOLLOW | CLONE_NOOWNERCOPY;
    if (entry && fclonefileat(from.get(), entry.at(), entry.name, how) == 0) return source.size;
    // Nothing below can clone, so a file that has the name is left as it is.
    if (Stat taken; entry && statAt(entry.at(), entry.name, taken) == 0 && taken.isFile() &&
                    !isSameFile(source, taken)) {
      return request.has(kExclusive) ? -EEXIST : -ENOTSUP;
    }
  }
#endif
  Stat old;
  Fd to = openChecked(writing,
                      kWrite | kCreate | (request.flags & (kExclusive | kSingleLink | kDirectory)),
                      static_cast<mode_t>(source.mode), old);
  if (!to) return to.failure();
  if (isSameFile(source, old)) return 0;
  if (const mode_t mode = source.mode & kFileModes; (old.mode & 07777) != mode) {
    // Another user's file would show the copy more widely than its source, so that is an error.
    // A disk without permissions refuses too, which is none.
    const Status status = sys([&] { return fchmod(to.get(), mode); });
    if (status == -EPERM && old.size > 0 && old.uid != geteuid()) return status;
  }
  if (old.size > 0) {
    if (const Status status = emptyFile(writing, to, old); status < 0) return status;
  }
  Status status = fill(request, from, source, to);
  if (const Status closed = to.close(); closed < 0 && status >= 0) status = closed;
  if (status < 0) {
    // As Node does, leave no partial copy.
    if (const Entry entry = writing.parent()) unlinkat(entry.at(), entry.name, 0);
  }
  return status;
}

}  // namespace rootguard::backend
