// Reading and writing the bytes of a file.
#include "contents.h"

#include <sys/uio.h>

#include <algorithm>
#include <array>
#include <string>

#include "open.h"
#include "operations.h"

#ifdef __linux__
#include <sys/syscall.h>
#endif

namespace rootguard::posix {
namespace {

// macOS refuses a single transfer of 2 GiB or more.
constexpr size_t kMostAtOnce = size_t{1} << 30U;
constexpr int64_t kPage = 4096;

Status readAt(const Request& request, int fd, std::span<char> room, int64_t position) {
  room = room.first(std::min(room.size(), kMostAtOnce));
#ifdef __linux__
  if (request.has(kInline) && request.target.handle->volume().medium == Medium::kDisk) {
    constexpr int kNoWait = 0x08;
    const iovec vector{room.data(), room.size()};
    const Status count =
        sys([&] { return syscall(SYS_preadv2, fd, &vector, 1, position, 0, kNoWait); });
    return count < 0 ? Status{kWouldBlock} : count;
  }
#endif
  static_cast<void>(request);
  return sys([&] { return pread(fd, room.data(), room.size(), position); });
}

// Fills `room`, unless the file ends first.
Status readFully(const Request& request, int fd, std::span<char> room, int64_t position) {
  size_t done = 0;
  while (done < room.size()) {
    const Status count =
        readAt(request, fd, room.subspan(done), position + static_cast<int64_t>(done));
    if (count < 0) return count;
    if (count == 0) break;
    done += count;
  }
  return static_cast<Status>(done);
}

// Files that are made up as they are read give their size as 0.
Status readUnsized(const Request& request, int fd, int64_t limit, Bytes& bytes) {
  std::string all;
  std::array<char, 16384> room;  // NOLINT(*-member-init)
  for (;;) {
    const Status count = readAt(request, fd, room, static_cast<int64_t>(all.size()));
    if (count <= 0) return count < 0 ? count : bytes.assign(all);
    all.append(room.data(), count);
    if (static_cast<int64_t>(all.size()) > limit) return -EFBIG;
  }
}

}  // namespace

Status writeAll(int fd, std::span<const char> data, int64_t position) {
  for (size_t done = 0; done < data.size();) {
    const size_t size = std::min(data.size() - done, kMostAtOnce);
    const Status count = sys([&] {
      return position < 0 ? ::write(fd, &data[done], size)
                          : pwrite(fd, &data[done], size, position + static_cast<int64_t>(done));
    });
    if (count < 0) return count;
    done += count;
  }
  return static_cast<Status>(data.size());
}

Status flush(int fd) {
#ifdef F_FULLFSYNC
  // On macOS, fsync leaves the data in the drive's cache. Not every file system has this.
  if (fcntl(fd, F_FULLFSYNC) == 0) return 0;
#endif
  return sys([&] { return fsync(fd); });
}

}  // namespace rootguard::posix

namespace rootguard::backend {

using namespace posix;

Status read(const Request& request, Outcome& /*outcome*/) {
  return readFully(request, Fd::borrow(*request.target.handle).get(), request.buffer,
                   static_cast<int64_t>(request.x));
}

Status write(const Request& request, Outcome& /*outcome*/) {
  return writeAll(Fd::borrow(*request.target.handle).get(), request.data(),
                  static_cast<int64_t>(request.x));
}

Status sync(const Request& request, Outcome& /*outcome*/) {
  const int fd = Fd::borrow(*request.target.handle).get();
#ifdef __linux__
  if (request.has(kSameMount)) return sys([&] { return syscall(SYS_syncfs, fd); });
#endif
  return request.has(kDataSync) ? sys([&] { return fsync(fd); }) : flush(fd);
}

Status readFile(const Request& request, Outcome& outcome) {
  Walk walk(request, outcome);
  Stat stat;
  const Fd fd = openChecked(walk, request.flags | kRead, 0666, stat);
  if (!fd) return fd.failure();
  if (stat.isDirectory()) return -EISDIR;
  report(stat, outcome);
  const auto limit = static_cast<int64_t>(request.x);
  if (stat.size > limit) return -EFBIG;
  if (request.has(kInline) && stat.size > kInlineBytes) return kWouldBlock;
  if (stat.size == 0) return readUnsized(request, fd.get(), limit, outcome.bytes);

  char* room = outcome.bytes.allocate(stat.size);
  if (room == nullptr) return kNoMemory;
  const Status count = readFully(request, fd.get(), {room, static_cast<size_t>(stat.size)}, 0);
  if (count >= 0) outcome.bytes.view = {room, static_cast<size_t>(count)};
  return count;
}

Status writeFile(const Request& request, Outcome& outcome) {
  Walk walk(request, outcome);
  Stat stat;
  Fd fd = openChecked(walk, request.flags | kWrite, static_cast<mode_t>(request.x), stat);
  if (!fd) return fd.failure();
  const std::span<const char> data = request.data();
  const auto size = static_cast<int64_t>(data.size());
  // A write within one page lands whole, so if it covers the old bytes nothing needs emptying.
  const bool covers =
      size > 0 && (stat.size == 0 || (stat.size <= size && size <= kPage && !request.has(kAppend)));
  Status status = request.has(kTruncate) && !covers ? emptyFile(walk, fd, stat) : 0;
  if (status >= 0) status = writeAll(fd.get(), data, -1);
  if (status >= 0 && request.has(kDurable)) status = flush(fd.get());
  return status < 0 ? status : fd.close();
}

}  // namespace rootguard::backend
