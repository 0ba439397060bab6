#include "stat.h"

#include <sys/stat.h>

#include "fd.h"

#ifdef __linux__
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <array>
#include <string>
#endif

namespace rootguard::posix {
namespace {

#ifdef __linux__
// The kernel's struct statx, which older C libraries lack.
struct Statx {
  struct Timestamp {
    int64_t seconds;
    uint32_t nanoseconds, reserved;
    [[nodiscard]] Time time() const { return {seconds, nanoseconds}; }
  };
  uint32_t mask, blksize;
  uint64_t attributes;
  uint32_t nlink, uid, gid;
  uint16_t mode, spare;
  int64_t ino, size, blocks;
  uint64_t attributesMask;
  Timestamp atime, btime, ctime, mtime;
  uint32_t rdevMajor, rdevMinor, devMajor, devMinor;
  uint64_t mountId;
  std::array<uint64_t, 13> reserved;
};
static_assert(sizeof(Statx) == 256);

constexpr uint32_t kBasicAndBirth = 0xfff;
constexpr uint32_t kMountId = 0x1000;
constexpr int kDontSync = 0x4000;
constexpr uint64_t kNoDump = 0x40;

Status callStatx(int directory, const char* name, uint32_t mask, Statx& raw, int flags = 0) {
  return sys([&] { return syscall(SYS_statx, directory, name, kAtItself | flags, mask, &raw); });
}

// Kernels before 5.8 give a descriptor's mount only as text.
uint64_t mountOf(int fd) {
  Statx raw{};
  if (callStatx(fd, "", kMountId, raw) == 0 && (raw.mask & kMountId) != 0) return raw.mountId;
  const std::string path = "/proc/self/fdinfo/" + std::to_string(fd);
  const Fd info(sys([&] { return ::open(path.c_str(), O_RDONLY | O_CLOEXEC); }));
  std::string text(256, '\0');
  if (!info || ::read(info.get(), text.data(), text.size()) < 0) return 0;
  const size_t at = text.find("mnt_id:");
  return at == std::string::npos ? 0 : std::strtoull(&text[at + 7], nullptr, 10);
}
#endif

Time timeOf(const timespec& time) { return {time.tv_sec, time.tv_nsec}; }

}  // namespace

Status statAt(int directory, const char* name, Stat& stat, [[maybe_unused]] bool onlyLocal) {
#ifdef __linux__
  Statx x;  // NOLINT(*-member-init)
  const Status status = callStatx(directory, name, kBasicAndBirth, x, onlyLocal ? kDontSync : 0);
  // An overlay passes on its layer's attributes. Local disks know "no dump"; FUSE and NFS do not.
  if (onlyLocal && (status != 0 || (x.attributesMask & kNoDump) == 0)) return kWouldBlock;
  if (status == 0) {
    stat = {static_cast<int64_t>(makedev(x.devMajor, x.devMinor)),
            x.mode,
            x.nlink,
            x.uid,
            x.gid,
            static_cast<int64_t>(makedev(x.rdevMajor, x.rdevMinor)),
            x.blksize,
            x.ino,
            x.size,
            x.blocks,
            x.atime.time(),
            x.mtime.time(),
            x.ctime.time(),
            x.btime.time()};
  }
  // The answers of an old kernel or a system call filter.
  if (status != -ENOSYS && status != -EPERM && status != -EINVAL && status != -EOPNOTSUPP) {
    return status;
  }
#endif
  struct stat s{};
  const Status plain = sys([&] {
    return *name == '\0' ? fstat(directory, &s) : fstatat(directory, name, &s, AT_SYMLINK_NOFOLLOW);
  });
  stat = {static_cast<int64_t>(s.st_dev),
          s.st_mode,
          static_cast<int64_t>(s.st_nlink),
          s.st_uid,
          s.st_gid,
          static_cast<int64_t>(s.st_rdev),
          s.st_blksize,
          static_cast<int64_t>(s.st_ino),
          s.st_size,
          s.st_blocks,
#ifdef __APPLE__
          timeOf(s.st_atimespec),
          timeOf(s.st_mtimespec),
          timeOf(s.st_ctimespec),
          timeOf(s.st_birthtimespec)};
#else
          timeOf(s.st_atim),
          timeOf(s.st_mtim),
          timeOf(s.st_ctim),
          timeOf(s.st_ctim)};
#endif
  return plain;
}

bool isSameMount(int a, int b) {
#ifdef __linux__
  if (const uint64_t mount = mountOf(a)) return mount == mountOf(b);
#endif
  Stat first;
  Stat second;
  return statOf(a, first) == 0 && statOf(b, second) == 0 && first.dev == second.dev;
}

}  // namespace rootguard::posix
