// Tells what kind of file system a descriptor is on.
#pragma once

#include "handle.h"

#ifdef __linux__
#include <sys/vfs.h>
#endif

namespace rootguard::posix {

inline void learnMedium([[maybe_unused]] int fd, [[maybe_unused]] Volume& volume) {
#ifdef __linux__
  constexpr uint32_t kTmpfs = 0x01021994;
  constexpr uint32_t kExt = 0xef53;
  constexpr uint32_t kXfs = 0x58465342;
  constexpr uint32_t kBtrfs = 0x9123683e;
  constexpr uint32_t kOverlay = 0x794c7630;
  struct statfs found{};
  if (fstatfs(fd, &found) != 0) return;
  const auto type = static_cast<uint32_t>(found.f_type);
  if (type == kTmpfs) volume.medium = Medium::kMemory;
  if (type == kOverlay) volume.medium = Medium::kOverlay;
  if (type == kExt || type == kXfs || type == kBtrfs) volume.medium = Medium::kDisk;
  if (type == kExt || type == kXfs) volume.longestHeldLink = 59;
#endif
}

}  // namespace rootguard::posix
