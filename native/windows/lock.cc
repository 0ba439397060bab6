// Locks that act as flock does: they belong to an open handle, end with it or with its process, and
// keep out nothing but other locks.
#include <string>

#include "held.h"
#include "stat.h"

namespace rootguard::windows {
namespace {

// A locked range cannot be read by others, so the one byte that is locked lies beyond any file.
OVERLAPPED lockedByte() {
  OVERLAPPED position{};
  position.Offset = 0xfffffffe;
  position.OffsetHigh = 0x7fffffff;
  return position;
}

Status lockFile(HANDLE file, bool shared) {
  OVERLAPPED position = lockedByte();
  const DWORD how = LOCKFILE_FAIL_IMMEDIATELY | (shared ? 0 : LOCKFILE_EXCLUSIVE_LOCK);
  const Status status = win32(LockFileEx(file, how, 0, 1, 0, &position));
  if (status == UV__EBUSY) return 0;
  return status < 0 ? status : 1;
}

std::u16string tokenName(const Stat& directory, bool shared) {
  const std::string name = "\\BaseNamedObjects\\rootguard-" + std::to_string(directory.dev) + "-" +
                           std::to_string(directory.ino) + (shared ? "-shared" : "");
  return {name.begin(), name.end()};
}

// A directory has no bytes to lock. Its lock is a kernel object named after it, which exists for as
// long as a handle to it does. A taker makes the one for its own kind of lock first, and then looks
// for the other kind's, so two that conflict cannot both succeed.
Status lockDirectory(const Stat& directory, bool shared, Fd& token) {
  // Some shares number every directory 0.
  if (directory.ino == 0) return UV__ENOTSUP;
  const std::u16string ownName = tokenName(directory, shared);
  const nt::String ownPath(ownName);
  const nt::Object own(nullptr, ownPath, shared ? nt::kOpenIfPresent : 0);
  HANDLE event = nullptr;
  const nt::Result made = nt::NtCreateEvent(&event, SYNCHRONIZE, &own, 0, FALSE);
  if (made < 0) return made == nt::kNameCollision ? 0 : toStatus(made);
  Fd taken(event);

  const std::u16string otherName = tokenName(directory, !shared);
  const nt::String otherPath(otherName);
  const nt::Object other(nullptr, otherPath, 0);
  const nt::Result found = nt::NtOpenEvent(&event, SYNCHRONIZE, &other);
  if (found >= 0) CloseHandle(event);
  // No other failure proves that nobody holds the other kind.
  if (found != nt::kNameNotFound) return 0;
  token = std::move(taken);
  return 1;
}

}  // namespace

Status Held::lock(bool shared) {
  const std::scoped_lock guard(mutex_);
  const Lock wanted = shared ? Lock::kShared : Lock::kExclusive;
  if (lock_ == wanted) return 1;
  unlock();
  Facts facts;
  Status status = inspect(rawOf(*this), volume(), facts);
  if (status < 0) return status;
  status = facts.stat.isDirectory() ? lockDirectory(facts.stat, shared, token_)
                                    : lockFile(rawOf(*this), shared);
  if (status == 1) lock_ = wanted;
  return status;
}

void Held::unlock() {
  if (std::exchange(lock_, Lock::kNone) == Lock::kNone) return;
  if (token_) {
    token_ = Fd(Status{0});
    return;
  }
  // Closing would release it too, but not always at once.
  OVERLAPPED position = lockedByte();
  UnlockFileEx(rawOf(*this), 0, 1, 0, &position);
}

}  // namespace rootguard::windows
