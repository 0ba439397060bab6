// Looking at an entry, and changing its mode or times.
#include <cmath>

#include "open.h"
#include "operations.h"

namespace rootguard::backend {
namespace {

using namespace windows;

// Calls `act(entry)` on the target, opened with `access`, once its conditions hold.
template <typename Act>
Status withEntry(const Request& request, Outcome& outcome, ACCESS_MASK access, Act act) {
  if (!request.target.path.empty()) {
    Walk walk(request, outcome);
    const Found entry =
        openHeld(walk, request.flags, {.access = access, .itself = request.has(kItself)});
    return entry ? act(entry) : entry.failure();
  }
  const Handle& handle = *request.target.handle;
  Found entry(Fd::borrow(handle));
  if (const Status status = inspect(entry.get(), handle.volume(), entry.facts); status < 0) {
    return status;
  }
  if (request.has(kDirectory) && !entry.facts.stat.isDirectory()) return UV__ENOTDIR;
  // A handle has only the rights that it was opened with.
  const Status status = act(entry);
  if (status != UV__EPERM || access == 0) return status;
  entry.fd = reopen(entry.get(), access);
  return entry ? act(entry) : entry.failure();
}

int64_t timeToSet(double seconds) {
  if (std::isnan(seconds)) return 0;
  if (!std::isinf(seconds)) return toFileTime(seconds);
  FILETIME now{};
  GetSystemTimeAsFileTime(&now);
  return std::bit_cast<int64_t>(now);
}

}  // namespace

Status stat(const Request& request, Outcome& outcome) {
  return withEntry(request, outcome, 0, [&](const Found& entry) {
    report(entry.facts.stat, outcome);
    return Status{0};
  });
}

Status statfs(const Request& request, Outcome& outcome) {
  return withEntry(request, outcome, 0, [&](const Found& entry) {
    struct {
      int64_t total, available, free;
      ULONG sectorsPerUnit, bytesPerSector;
    } size{};
    const Status status = toStatus(nt::query(entry.get(), nt::VolumeClass::kFullSize, size));
    const int64_t unit = int64_t{size.sectorsPerUnit} * size.bytesPerSector;
    outcome.fields = Fields{0, unit, size.total, size.free, size.available, 0, 0, unit};
    return status;
  });
}

// As in Node, only the read-only attribute of a file counts, and no access control list.
Status access(const Request& request, Outcome& outcome) {
  constexpr unsigned kMayWrite = 2;
  return withEntry(request, outcome, 0, [&](const Found& entry) -> Status {
    const bool isReadOnly =
        entry.facts.has(FILE_ATTRIBUTE_READONLY) && !entry.facts.has(FILE_ATTRIBUTE_DIRECTORY);
    return isReadOnly && (static_cast<unsigned>(request.x) & kMayWrite) != 0 ? UV__EPERM : 0;
  });
}

Status readlink(const Request& request, Outcome& outcome) {
  const Found entry = Walk(request, outcome).open({.itself = true});
  if (!entry) return entry.failure();
  return entry.facts.says ? outcome.bytes.assign(*entry.facts.says) : UV__EINVAL;
}

Status chmod(const Request& request, Outcome& outcome) {
  return withEntry(request, outcome, FILE_WRITE_ATTRIBUTES, [&](const Found& entry) {
    const bool readOnly = isReadOnlyMode(request.x);
    if (readOnly == entry.facts.has(FILE_ATTRIBUTE_READONLY)) return Status{0};
    return setReadOnly(entry.get(), entry.facts, readOnly);
  });
}

// As in Node, there is no owner to change.
Status chown(const Request& request, Outcome& outcome) {
  return withEntry(request, outcome, 0, [](const Found& /*entry*/) { return Status{0}; });
}

Status utimes(const Request& request, Outcome& outcome) {
  nt::Basic times{};
  times.accessed = timeToSet(request.x);
  times.written = timeToSet(request.y);
  return withEntry(request, outcome, FILE_WRITE_ATTRIBUTES, [&](const Found& entry) {
    return toStatus(nt::set(entry.get(), nt::FileClass::kBasic, times));
  });
}

}  // namespace rootguard::backend
