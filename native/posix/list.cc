#include <dirent.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "listing.h"
#include "operations.h"
#include "stat.h"
#include "walk.h"

#ifdef __linux__
#include <sys/syscall.h>
#endif

namespace rootguard::backend {
namespace {

using namespace posix;

// A directory entry's type is the top four bits of its mode.
constexpr unsigned kTypeShift = 12;

void add(Listing& listing, int directory, const char* name, unsigned type) {
  if (std::strcmp(name, ".") == 0 || std::strcmp(name, "..") == 0) return;
  if (type == DT_UNKNOWN) {
    // Asked of the open directory: a full path could lead somewhere else by now.
    Stat stat;
    if (statAt(directory, name, stat) == -ENOENT) return;
    type = static_cast<unsigned>(stat.mode) >> kTypeShift;
  }
  listing.add(name, type);
}

#ifdef __linux__
// Skips the C library's DIR, which costs two more system calls and an allocation.
Status readEntries(const Request& request, Fd directory, Listing& listing) {
  constexpr size_t kLengthAt = 16;
  constexpr size_t kTypeAt = 18;
  constexpr size_t kNameAt = 19;
  std::array<char, 32768> room;  // NOLINT(*-member-init)
  for (Status total = 0;;) {
    const Status size =
        sys([&] { return syscall(SYS_getdents64, directory.get(), room.data(), room.size()); });
    if (size <= 0) return size;
    total += size;
    if (request.has(kInline) && total > static_cast<Status>(room.size())) return kWouldBlock;
    for (const char* entry = room.data(); entry < room.data() + size;) {
      add(listing, directory.get(), entry + kNameAt, static_cast<unsigned char>(entry[kTypeAt]));
      uint16_t length = 0;
      std::memcpy(&length, entry + kLengthAt, sizeof(length));
      entry += length;
    }
  }
}
#else
Status readEntries(const Request& /*request*/, Fd directory, Listing& listing) {
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(fdopendir(directory.get()), closedir);
  if (!stream) return -errno;
  const int fd = directory.release();
  for (;;) {
    errno = 0;
    const dirent* entry = readdir(stream.get());
    if (entry == nullptr) return -errno;
    add(listing, fd, entry->d_name, entry->d_type);
  }
}
#endif

}  // namespace

Status list(const Request& request, Outcome& outcome) {
  Fd directory = Walk(request, outcome).open(O_RDONLY | O_DIRECTORY | O_NONBLOCK | O_NOCTTY);
  if (directory.failure() == -ENXIO) return -ENOTDIR;
  if (!directory) return directory.failure();
  Listing listing;
  const Status status = readEntries(request, std::move(directory), listing);
  return status < 0 ? status : listing.writeTo(outcome.bytes);
}

}  // namespace rootguard::backend
