#include <algorithm>
#include <vector>

#include "contents.h"
#include "entries.h"
#include "open.h"
#include "operations.h"

namespace rootguard::backend {
namespace {

using namespace windows;

constexpr int64_t kCopyBuffer = int64_t{1024} * 1024;

// Copies the `size` bytes that the file had when it was opened.
Status copyBytes(HANDLE from, HANDLE to, int64_t size) {
  std::vector<char> buffer(std::min(size, kCopyBuffer));
  int64_t done = 0;
  while (done < size) {
    const std::span<char> room = std::span(buffer).first(std::min(size - done, kCopyBuffer));
    Status count = readFully(from, room, -1);
    if (count == 0) break;
    if (count > 0) count = writeAll(to, room.first(count), -1);
    if (count < 0) return count;
    done += count;
  }
  return done;
}

Status fill(const Request& request, const Found& from, const Found& to) {
  // Cut to size last, so that a copy onto itself is harmless on a share that cannot tell it is one.
  const Status copied = copyBytes(from.get(), to.get(), from.facts.stat.size);
  Status status =
      copied < 0 ? copied : toStatus(nt::set(to.get(), nt::FileClass::kEndOfFile, copied));
  // On Windows, Node's copy always has its source's modification time.
  nt::Basic times{};
  times.written = from.facts.basic.written;
  if (request.has(kKeepTimes)) times.accessed = from.facts.basic.accessed;
  if (status >= 0) status = toStatus(nt::set(to.get(), nt::FileClass::kBasic, times));
  if (status >= 0 && from.facts.has(FILE_ATTRIBUTE_READONLY)) {
    status = setReadOnly(to.get(), to.facts, true);
  }
  if (status >= 0 && request.has(kDurable)) status = win32(FlushFileBuffers(to.get()));
  return status < 0 ? status : copied;
}

}  // namespace

Status copyFile(const Request& request, Outcome& outcome) {
  if (!request.second.handle) return kClosed;
  if (request.has(kClone)) return UV__ENOSYS;
  Walk reading(request, outcome);
  const Found from =
      openChecked(reading, kRead | kFile | (request.y != 0 ? kSingleLink : 0U), 0666);
  if (!from) return from.failure() == UV__EISDIR ? UV__EPERM : from.failure();
  report(from.facts.stat, outcome);
  if (static_cast<double>(from.facts.stat.size) > request.x) return UV__EFBIG;

  Walk writing(request, request.second, outcome);
  const uint32_t conditions = request.flags & (kExclusive | kSingleLink | kDirectory);
  const Found to = openChecked(writing, kWrite | kCreate | conditions, 0666);
  if (!to) return to.failure() == UV__EISDIR ? UV__EPERM : to.failure();
  if (isSameFile(from.facts.stat, to.facts.stat)) return 0;
  const Status status = fill(request, from, to);
  // As Node does, leave no partial copy.
  if (status < 0) discard(to);
  return status;
}

}  // namespace rootguard::backend
