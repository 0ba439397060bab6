#include "mappings.h"

#include <fcntl.h>

#include "fd.h"
#include "medium.h"

namespace rootguard::backend {

using namespace posix;

bool rearmMappings([[maybe_unused]] const Handle& directory,
                   [[maybe_unused]] const std::string& name) {
#ifdef __linux__
  // On overlayfs the call succeeds without reaching the pages, so only known disks count.
  Volume volume = directory.volume();
  // Without openat2, a handle calls every medium remote.
  if (volume.medium == Medium::kRemote) learnMedium(Fd::borrow(directory).get(), volume);
  if (volume.medium != Medium::kDisk) return false;
  constexpr int kHow = O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC;
  const Fd file(sys([&] { return openat(Fd::borrow(directory).get(), name.c_str(), kHow); }));
  // The kernel write-protects a page in every mapping before it starts to write the page out.
  constexpr unsigned kStart = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE;
  return file && sys([&] { return sync_file_range(file.get(), 0, 0, kStart); }) == 0;
#else
  return false;
#endif
}

}  // namespace rootguard::backend
