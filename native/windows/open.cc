#include "open.h"

#include "held.h"
#include "operations.h"

namespace rootguard::windows {
namespace {

// How often a name that keeps being replaced under us is tried again.
constexpr int kMostRetries = 256;

How howToOpen(uint32_t flags, double mode) {
  const auto when = [&](uint32_t flag, ULONG bits) { return (flags & flag) != 0 ? bits : 0; };
  const ULONG creating = (flags & kExclusive) != 0 ? nt::kCreate : nt::kOpenOrCreate;
  // With the right to append but not to write, every write lands at the end.
  const ACCESS_MASK writing = FILE_GENERIC_WRITE & ~when(kAppend, FILE_WRITE_DATA);
  return {.access = when(kRead, FILE_GENERIC_READ) | when(kWrite, writing),
          .disposition = (flags & kCreate) != 0 ? creating : nt::kOpen,
          .options = when(kSync | kDataSync, nt::kWriteThrough),
          .attributes =
              isReadOnlyMode(mode) ? ULONG{FILE_ATTRIBUTE_READONLY} : ULONG{FILE_ATTRIBUTE_NORMAL},
          .itself = (flags & kItself) != 0};
}

}  // namespace

Found openHeld(Walk& walk, uint32_t flags, const How& how) {
  const Entry entry = walk.parent();
  for (int tries = 0; tries < kMostRetries; tries++) {
    Found found = walk.openIn(entry, how);
    if (!found) return found;
    const Stat& stat = found.facts.stat;
    if ((flags & kDirectory) != 0 && !stat.isDirectory()) return Found(UV__ENOTDIR);
    if ((flags & kSingleLink) == 0 || stat.isDirectory()) return found;
    if (stat.nlink > 1) return Found(kHardLink);
    if (how.disposition == nt::kCreate) return found;
    // A count of one proves nothing if our name has gone: the one that is left may lie outside.
    // Not every system says so of a handle, so the name must also still lead to the file.
    const Found again = walk.openIn(entry, {.itself = how.itself});
    const Stat& now = again.facts.stat;
    if (!found.facts.isUnlinked && again && now.ino == stat.ino && now.nlink <= 1) return found;
  }
  return Found(UV__EAGAIN);
}

Found openChecked(Walk& walk, uint32_t flags, double mode) {
  if ((flags & kCreate) != 0 && (flags & kDirectory) != 0) {
    const Entry entry = walk.parent();
    return Found(entry ? UV__EISDIR : entry.failure());
  }
  if ((flags & (kRead | kWrite)) == 0) flags |= kDirectory;
  Found found = openHeld(walk, flags, howToOpen(flags, mode));
  if (!found) return found;
  const Stat& stat = found.facts.stat;
  if (stat.isLink()) return Found(UV__ELOOP);
  if (stat.isDirectory() && (flags & (kFile | kWrite | kCreate)) != 0) return Found(UV__EISDIR);
  return stat.isFile() || stat.isDirectory() ? std::move(found) : Found(kSpecialFile);
}

Status emptyFile(Found& file, uint32_t flags) {
  const auto truncate = [](HANDLE handle) {
    return toStatus(nt::set(handle, nt::FileClass::kEndOfFile, int64_t{0}));
  };
  file.facts.stat.size = 0;
  if ((flags & kExclusive) != 0) return 0;
  if ((flags & kAppend) == 0) return truncate(file.get());
  const Fd writer = reopen(file.get(), FILE_WRITE_DATA);
  return writer ? truncate(writer.get()) : writer.failure();
}

}  // namespace rootguard::windows

namespace rootguard::backend {

using namespace windows;

Status open(const Request& request, Outcome& outcome) {
  Walk walk(request, outcome);
  Found file = openChecked(walk, request.flags, request.x);
  if (!file) return file.failure();
  if (request.has(kTruncate) && request.has(kWrite)) {
    if (const Status status = emptyFile(file, request.flags); status < 0) return status;
  }
  report(file.facts.stat, outcome);
  outcome.handle = std::make_shared<Held>(std::move(file.fd), request.target.handle->volume());
  return 0;
}

}  // namespace rootguard::backend
