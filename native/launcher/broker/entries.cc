#include <sys/syscall.h>

#include "launcher/broker/calls.h"

namespace rootguard::launcher {
namespace {

// Where only a directory may be named with a slash after it.
Status mayCreateFile(const Place& place) {
  const Status refusal = mayCreate(place);
  return refusal == 0 && place.endsInSlash ? -ENOENT : refusal;
}

// Rules such as ".git/hooks" protect entries by the names above them. So a directory or a link
// keeps to names under which the same entries are protected.
bool keepsProtection(Broker& broker, const Place& from, const Place& to) {
  const bool leadsOn = S_ISDIR(from.stats.st_mode) || S_ISLNK(from.stats.st_mode);
  return !leadsOn || broker.rules.protectAlike(from.verdict.scope, to.verdict.scope);
}

}  // namespace

Status makeDirectory(Broker& broker, const Call& call, Name name, mode_t mode) {
  const Place place = resolve(broker, call, name, Last::kName);
  if (const Status refusal = mayCreate(place)) return refusal;
  const mode_t bits = broker.masked(call, mode);
  return sys([&] { return mkdirat(place.parent.get(), place.name.c_str(), bits); });
}

Status makeNode(Broker& broker, const Call& call, Name name, mode_t mode) {
  const mode_t type = mode & S_IFMT;
  if (type != 0 && type != S_IFREG && type != S_IFIFO && type != S_IFSOCK) return -EPERM;
  const Place place = resolve(broker, call, name, Last::kName);
  if (const Status refusal = mayCreateFile(place)) return refusal;
  const mode_t bits = type | broker.masked(call, mode & 0777);
  return sys([&] { return mknodat(place.parent.get(), place.name.c_str(), bits, 0); });
}

Status makeSymlink(Broker& broker, const Call& call, uint64_t target, Name name) {
  std::string text;
  if (const Status failure = call.readText(target, text)) return failure;
  const Place place = resolve(broker, call, name, Last::kName);
  if (const Status refusal = mayCreateFile(place)) return refusal;
  if (place.verdict.scope != 0) {
    const int above = broker.rules.judge(place.path.substr(0, place.path.rfind('/'))).scope;
    if (!broker.rules.protectAlike(broker.rules.unnamedChild(above), place.verdict.scope)) {
      return -EACCES;
    }
  }
  return sys([&] { return symlinkat(text.c_str(), place.parent.get(), place.name.c_str()); });
}

Status makeLink(Broker& broker, const Call& call, Name from, Name to, int flags) {
  if ((flags & ~(AT_SYMLINK_FOLLOW | AT_EMPTY_PATH)) != 0) return -EINVAL;
  const int following = (flags & AT_SYMLINK_FOLLOW) != 0 ? 0 : AT_SYMLINK_NOFOLLOW;
  const Place source = find(broker, call, from, following | (flags & AT_EMPTY_PATH));
  if (!source.entry) return source.entry.failure();
  const Place place = resolve(broker, call, to, Last::kName);
  if (const Status refusal = mayCreateFile(place)) return refusal;
  if (const Status refusal = mayRead(broker, source)) return refusal;
  // As between two mounts, so that programs copy instead. Outside a root's rules, a second name
  // would also free a file from the rule on hard links.
  const bool leavesRules = (source.verdict.scope == 0) != (place.verdict.scope == 0);
  if (source.verdict.access != Access::kWrite || leavesRules) return -EXDEV;
  if (!keepsProtection(broker, source, place)) return -EACCES;
  return sys([&] {
    return linkat(AT_FDCWD, pathTo(source.entry).c_str(), place.parent.get(), place.name.c_str(),
                  AT_SYMLINK_FOLLOW);
  });
}

Status removeEntry(Broker& broker, const Call& call, Name name, int flags) {
  const Place place = resolve(broker, call, name, Last::kName);
  if (!place.entry) return place.entry.failure();
  if (!place.isNamed() && (flags & AT_REMOVEDIR) == 0) return -EISDIR;
  if (place.name == "..") return -ENOTEMPTY;
  if (const Status refusal = mayChangeName(place)) return refusal;
  return sys([&] { return unlinkat(place.parent.get(), place.name.c_str(), flags); });
}

Status renameEntry(Broker& broker, const Call& call, Name from, Name to, unsigned flags) {
  constexpr unsigned kNoReplace = 1;
  constexpr unsigned kExchange = 2;
  if ((flags & ~(kNoReplace | kExchange)) != 0) return -EINVAL;
  const Place source = resolve(broker, call, from, Last::kName);
  if (!source.parent) return source.parent.failure();
  const Place place = resolve(broker, call, to, Last::kName);
  if (!place.parent) return place.parent.failure();
  if (!source.isNamed() || !place.isNamed()) return -EBUSY;
  if (!source.entry) return source.entry.failure();
  if (const Status refusal = mayChangeName(source)) return refusal;
  if (const Status refusal = mayChangeName(place)) return refusal;
  // A program then copies and removes, and each of those steps is judged.
  if ((source.verdict.scope == 0) != (place.verdict.scope == 0)) return -EXDEV;
  if (!keepsProtection(broker, source, place)) return -EACCES;
  if ((flags & kExchange) != 0 && !keepsProtection(broker, place, source)) return -EACCES;
  const std::string name = place.endsInSlash ? place.name + "/" : place.name;
  return sys([&] {
    return syscall(SYS_renameat2, source.parent.get(), source.name.c_str(), place.parent.get(),
                   name.c_str(), flags);
  });
}

}  // namespace rootguard::launcher
