// Landlock has no say over these calls, so none of them ever goes on to the kernel.
#include <linux/limits.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>

#include "launcher/broker/calls.h"

namespace rootguard::launcher {
namespace {

// grantpt, and programs that log in, set the mode and owner of their terminal.
bool isOwnTerminal(const Broker& broker, const Place& place) {
  return place.entry && S_ISCHR(place.stats.st_mode) &&
         broker.terminals.contains(place.stats.st_rdev);
}

Status readChangeableName(const Call& call, std::string& name) {
  if (const Status failure = call.readText(call[1], name)) return failure;
  return name.starts_with("user.") || name.starts_with("system.posix_acl_") ? 0 : -EOPNOTSUPP;
}

// Gives the caller what `get` puts in a buffer of the size that it asked for.
template <typename Get>
Status fetch(const Call& call, size_t bufferAt, Get get) {
  std::string value(std::min<uint64_t>(call[bufferAt + 1], XATTR_SIZE_MAX), '\0');
  const Status size = sys([&] { return get(value.data(), value.size()); });
  if (size <= 0 || value.empty()) return size;
  const Status failure = call.write(call[bufferAt], value.data(), size);
  return failure != 0 ? failure : size;
}

// `ls -l` asks for the attributes of all that it can stat, and complains of other answers.
Status mayReadAttributes(const Broker& broker, const Place& place) {
  if (!place.entry) return place.entry.failure();
  return mayRead(broker, place) == 0 ? 0 : -EOPNOTSUPP;
}

}  // namespace

Status changeMode(Broker& broker, const Place& place, mode_t mode) {
  if (isOwnTerminal(broker, place)) return 0;
  if (const Status refusal = mayChangeInPlace(broker, place)) return refusal;
  if (S_ISLNK(place.stats.st_mode)) return -EOPNOTSUPP;
  const mode_t bits = S_ISDIR(place.stats.st_mode) ? mode : mode & ~(S_ISUID | S_ISGID);
  return sys([&] { return chmod(pathTo(place.entry).c_str(), bits); });
}

Status changeOwner(Broker& broker, const Place& place, uid_t user, gid_t group) {
  if (isOwnTerminal(broker, place)) return 0;
  if (const Status refusal = mayChangeInPlace(broker, place)) return refusal;
  return sys([&] { return fchownat(place.entry.get(), "", user, group, AT_EMPTY_PATH); });
}

Status changeTimes(Broker& broker, const Call& call, const Place& place, uint64_t times,
                   Times unit) {
  if (const Status refusal = mayChangeInPlace(broker, place)) return refusal;
  std::array<timespec, 2> both{{{0, UTIME_NOW}, {0, UTIME_NOW}}};
  if (times != 0) {
    std::array<int64_t, 4> given{};
    const size_t size = (unit == Times::kSeconds ? 2 : 4) * sizeof(int64_t);
    if (const Status failure = call.read(times, given.data(), size)) return failure;
    both = {{{given[0], given[1]}, {given[2], given[3]}}};
    if (unit == Times::kSeconds) both = {{{given[0], 0}, {given[1], 0}}};
    for (timespec& time : both) {
      if (unit != Times::kMicroseconds) continue;
      if (time.tv_nsec < 0 || time.tv_nsec >= 1'000'000) return -EINVAL;
      time.tv_nsec *= 1000;
    }
  }
  // The path leads to the entry itself, and no further even if that is a link.
  return sys([&] { return utimensat(AT_FDCWD, pathTo(place.entry).c_str(), both.data(), 0); });
}

Status changeSize(Broker& broker, const Place& place, int64_t size) {
  if (const Status refusal = mayChangeInPlace(broker, place)) return refusal;
  return sys([&] { return truncate(pathTo(place.entry).c_str(), size); });
}

Status setAttribute(Broker& broker, const Call& call, const Place& place) {
  std::string name;
  if (const Status refusal = mayChangeInPlace(broker, place)) return refusal;
  if (const Status refusal = readChangeableName(call, name)) return refusal;
  if (call[3] > XATTR_SIZE_MAX) return -E2BIG;
  std::string value(call[3], '\0');
  if (const Status failure = call.read(call[2], value.data(), value.size())) return failure;
  const std::string path = pathTo(place.entry);
  return sys([&] {
    return setxattr(path.c_str(), name.c_str(), value.data(), value.size(), call.number(4));
  });
}

Status removeAttribute(Broker& broker, const Call& call, const Place& place) {
  std::string name;
  if (const Status refusal = mayChangeInPlace(broker, place)) return refusal;
  if (const Status refusal = readChangeableName(call, name)) return refusal;
  return sys([&] { return removexattr(pathTo(place.entry).c_str(), name.c_str()); });
}

Status getAttribute(Broker& broker, const Call& call, const Place& place) {
  std::string name;
  if (const Status refusal = mayReadAttributes(broker, place)) return refusal;
  if (const Status failure = call.readText(call[1], name)) return failure;
  return fetch(call, 2, [&](char* into, size_t size) {
    return getxattr(pathTo(place.entry).c_str(), name.c_str(), into, size);
  });
}

Status listAttributes(Broker& broker, const Call& call, const Place& place) {
  if (const Status refusal = mayReadAttributes(broker, place)) return refusal;
  return fetch(call, 1, [&](char* into, size_t size) {
    return listxattr(pathTo(place.entry).c_str(), into, size);
  });
}

}  // namespace rootguard::launcher
