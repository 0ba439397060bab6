#include "launcher/scratch.h"

#include <cstdio>

#include "launcher/channel.h"

namespace rootguard::launcher {

void makeScratch(const std::string& path) {
  constexpr const char* kStep = "making a temporary directory";
  const Status made = sys([&] { return mkdir(path.c_str(), S_IRWXU); });
  if (made != -EEXIST) require(made, kStep);
  const Fd top = require(openWithoutLinks(AT_FDCWD, path, O_DIRECTORY), kStep);
  struct stat stats{};
  fstat(top.get(), &stats);
  if (stats.st_uid != geteuid()) require(-EPERM, kStep);
  for (const char* name : {"home", "tmp", "shm"}) mkdirat(top.get(), name, S_IRWXU);
}

void removeScratch(const std::string& path) {
  constexpr int kDirectory = O_RDONLY | O_DIRECTORY | O_NOFOLLOW;
  const Fd top = openAt(AT_FDCWD, path, kDirectory);
  // Directories that are not empty move to the top, so that no depth runs out of descriptors.
  std::vector<std::string> pending = namesIn(top);
  for (size_t moved = 0; !pending.empty();) {
    const std::string name = std::move(pending.back());
    pending.pop_back();
    if (unlinkat(top.get(), name.c_str(), AT_REMOVEDIR) == 0) continue;
    if (unlinkat(top.get(), name.c_str(), 0) == 0) continue;
    fchmodat(top.get(), name.c_str(), S_IRWXU, 0);
    const Fd directory = openAt(top.get(), name, kDirectory);
    for (const std::string& child : namesIn(directory)) {
      if (unlinkat(directory.get(), child.c_str(), 0) == 0 || errno != EISDIR) continue;
      if (unlinkat(directory.get(), child.c_str(), AT_REMOVEDIR) == 0) continue;
      fchmodat(directory.get(), child.c_str(), S_IRWXU, 0);
      pending.push_back(std::to_string(moved++));
      renameat(directory.get(), child.c_str(), top.get(), pending.back().c_str());
    }
    unlinkat(top.get(), name.c_str(), AT_REMOVEDIR);
  }
  rmdir(path.c_str());
}

}  // namespace rootguard::launcher
