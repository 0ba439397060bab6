// Making, moving and removing names. None of these system calls follows a link in its last name.
#include <sys/stat.h>

#include <algorithm>
#include <cstdio>
#include <string>

#include "operations.h"
#include "stat.h"
#include "walk.h"

#ifdef __linux__
#include <sys/syscall.h>
#endif

namespace rootguard::backend {
namespace {

using namespace posix;

template <typename Call>
Status inParent(const Request& request, Outcome& outcome, Call call) {
  const Entry entry = Walk(request, outcome).parent();
  return entry ? call(entry) : entry.failure();
}

template <typename Call>
Status inParents(const Request& request, Outcome& outcome, Call call) {
  if (!request.second.handle) return kClosed;
  return inParent(request, outcome, [&](const Entry& from) -> Status {
    const Entry to = Walk(request, request.second, outcome).parent();
    if (!to) return to.failure();
    if (request.has(kFile | kDirectory)) {
      if (request.has(kInline)) return kWouldBlock;
      Stat stat;
      if (const Status status = statAt(from.at(), from.name, stat); status < 0) return status;
      if (request.has(kDirectory) && !stat.isDirectory()) return -ENOTDIR;
      if (request.has(kFile) && (stat.isDirectory() || stat.isLink())) return kNotFile;
    }
    return call(from, to);
  });
}

// Dropping a large file's last name frees all its pages, and a name may hide a slower mount.
bool wouldStall(const Request& request, const Entry& entry) {
  if (!request.has(kInline)) return false;
  Request look;
  look.flags = kInline | kItself;
  look.target.handle = request.target.handle;
  Outcome unused;
  const Fd fd = Walk(look, unused).openIn(entry, kSearch);
  Stat stat;
  return fd ? statOf(fd.get(), stat) == 0 && stat.size > kInlineBytes : fd.failure() == kWouldBlock;
}

Status renameEntry(const Entry& from, const Entry& to) {
  return sys([&] { return renameat(from.at(), from.name, to.at(), to.name); });
}

Status linkEntry(const Entry& from, const Entry& to) {
  return sys([&] { return linkat(from.at(), from.name, to.at(), to.name, 0); });
}

// Shares and removable disks give any of these for a feature that they lack.
bool isUnsupported(Status status) {
  return status == -EINVAL || status == -ENOSYS || status == -ENOTSUP || status == -EPERM ||
         status == -ENOENT;
}

// Claims the new name with an exclusive create, then renames over that.
Status renameOverClaim(const Entry& from, const Entry& to) {
  Stat stat;
  Status status = statAt(from.at(), from.name, stat);
  if (status < 0) return status;
  status = stat.isDirectory()
               ? sys([&] { return mkdirat(to.at(), to.name, 0700); })
               : Fd(sys([&] {
                   return openat(to.at(), to.name,
                                 O_WRONLY | O_CREAT | O_EXCL | O_NOFOLLOW | O_CLOEXEC, 0600);
                 })).failure();
  if (status < 0) return status;
  status = renameEntry(from, to);
  if (status < 0) unlinkat(to.at(), to.name, stat.isDirectory() ? AT_REMOVEDIR : 0);
  return status;
}

Status renameNoReplace(const Entry& from, const Entry& to) {
  Status status = sys([&] {
#ifdef __linux__
    constexpr unsigned kNoReplace = 1;
    return syscall(SYS_renameat2, from.at(), from.name, to.at(), to.name, kNoReplace);
#else
    return renameatx_np(from.at(), from.name, to.at(), to.name, RENAME_EXCL);
#endif
  });
  if (!isUnsupported(status)) return status;
  status = linkEntry(from, to);
  if (status == 0) return sys([&] { return unlinkat(from.at(), from.name, 0); });
  return isUnsupported(status) ? renameOverClaim(from, to) : status;
}

}  // namespace

Status mkdir(const Request& request, Outcome& outcome) {
  return inParent(request, outcome, [&](const Entry& entry) {
    return sys([&] { return mkdirat(entry.at(), entry.name, static_cast<mode_t>(request.x)); });
  });
}

Status mkdirs(const Request& request, Outcome& outcome) {
  Walk walk(request, outcome);
  const std::string& path = request.target.path;
  if (const Fd whole = walk.open(kSearch | O_DIRECTORY)) return 0;
  size_t after = std::ranges::count(path, '/') + 1;
  if (request.has(kInline) && after > 32) return kWouldBlock;

  Fd directory = Fd::borrow(*request.target.handle);
  Status made = 0;
  for (size_t at = 0; after-- > 0;) {
    const size_t end = path.find('/', at);
    const std::string name = path.substr(at, end - at);
    at = end + 1;
    Fd next = walk.enter(directory.get(), name.c_str(), after);
    if (next.failure() == -ENOENT && static_cast<double>(after) < request.y) {
      const Status status = sys(
          [&] { return mkdirat(directory.get(), name.c_str(), static_cast<mode_t>(request.x)); });
      if (status < 0 && status != -EEXIST) return status;
      if (status == 0 && made == 0) made = static_cast<Status>(after) + 1;
      if (status == 0 && after == 0) break;
      next = walk.enter(directory.get(), name.c_str(), after);
    }
    // Unlike O_PATH, O_SEARCH needs the right to search the directory itself.
    if (Stat stat; next.failure() == -EACCES && after == 0 &&
                   statAt(directory.get(), name.c_str(), stat) == 0 && stat.isDirectory()) {
      break;
    }
    if (next.failure() == -ENOTDIR && after == 0) return -EEXIST;
    if (!next) return next.failure();
    directory = std::move(next);
  }
  return made;
}

Status rmdir(const Request& request, Outcome& outcome) {
  return inParent(request, outcome, [&](const Entry& entry) {
    return sys([&] { return unlinkat(entry.at(), entry.name, AT_REMOVEDIR); });
  });
}

Status unlink(const Request& request, Outcome& outcome) {
  return inParent(request, outcome, [&](const Entry& entry) -> Status {
    if (wouldStall(request, entry)) return kWouldBlock;
    if (request.has(kDirectory)) {
      // The kernel's answers to a trailing slash.
      Stat stat;
      const Status status = statAt(entry.at(), entry.name, stat);
      if (status < 0) return status;
      return stat.isDirectory() ? -EISDIR : -ENOTDIR;
    }
    return sys([&] { return unlinkat(entry.at(), entry.name, 0); });
  });
}

Status rename(const Request& request, Outcome& outcome) {
  return inParents(request, outcome, [&](const Entry& from, const Entry& to) -> Status {
    if (request.has(kExclusive)) return renameNoReplace(from, to);
    return wouldStall(request, to) ? Status{kWouldBlock} : renameEntry(from, to);
  });
}

Status link(const Request& request, Outcome& outcome) {
  // The kernel looks for the source before it looks at the new name's path.
  const Status found = inParent(request, outcome, [](const Entry& from) {
    Stat stat;
    return statAt(from.at(), from.name, stat);
  });
  return found < 0 ? found : inParents(request, outcome, linkEntry);
}

Status symlink(const Request& request, Outcome& outcome) {
  const std::string says(request.data().begin(), request.data().end());
  if (says.find('\0') != std::string::npos) return -EINVAL;
  return inParent(request, outcome, [&](const Entry& entry) {
    return sys([&] { return symlinkat(says.c_str(), entry.at(), entry.name); });
  });
}

}  // namespace rootguard::backend
