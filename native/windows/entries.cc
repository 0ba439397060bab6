// Making, moving and removing names. Each is done to an open handle, so what was checked is what
// is changed.
#include "entries.h"

#include <algorithm>

#include "operations.h"

namespace rootguard::windows {
namespace {

// The flags of the Ex classes. POSIX semantics free a name at once, even while others have it open.
constexpr ULONG kReplaceOrDelete = 0x1;
constexpr ULONG kPosixSemantics = 0x2;
constexpr ULONG kDeleteReadOnly = 0x10;
constexpr ULONG kReplaceReadOnly = 0x40;

constexpr How kLook{.itself = true};
constexpr How kToUnlink{.access = DELETE, .itself = true};
constexpr How kNewDirectory{.disposition = nt::kCreate, .options = nt::kDirectoryFile};

// The older calls refuse a read-only entry, so it stops being one unless `call` fails. A file with
// other names is left alone, since they share the attribute and may lie outside.
template <typename Call>
nt::Result whileWritable(HANDLE at, std::u16string_view name, const Facts& facts, Call call) {
  const auto protect = [&](bool readOnly) {
    if (!facts.has(FILE_ATTRIBUTE_READONLY) || facts.stat.nlink > 1) return;
    const Fd changer = openAt(at, name, {.access = FILE_WRITE_ATTRIBUTES});
    if (changer) setReadOnly(changer.get(), facts, readOnly);
  };
  protect(false);
  const nt::Result result = call();
  if (result < 0) protect(true);
  return result;
}

// The handle needs the right to delete.
Status dispose(HANDLE entry, const Facts& facts) {
  const nt::Result result = nt::set(entry, nt::FileClass::kDispositionEx,
                                    kReplaceOrDelete | kPosixSemantics | kDeleteReadOnly);
  if (!nt::isUnsupported(result)) return toStatus(result);
  return toStatus(whileWritable(entry, u"", facts, [&] {
    return nt::set(entry, nt::FileClass::kDisposition, BOOLEAN{TRUE});
  }));
}

nt::Result giveName(const Found& entry, nt::FileClass how, const Entry& to, ULONG flags) {
  nt::NewName name{flags, to.at(), static_cast<ULONG>(to.name.size() * 2), {}};
  std::ranges::copy(to.name, name.name.begin());
  return nt::set(entry.get(), how, name);
}

nt::Result replace(const Found& entry, const Entry& to, Found& old) {
  // The older call cannot replace a file that anyone has open.
  old.fd.close();
  const nt::Result result = giveName(entry, nt::FileClass::kRenameEx, to,
                                     kReplaceOrDelete | kPosixSemantics | kReplaceReadOnly);
  if (!nt::isUnsupported(result)) return result;
  return whileWritable(to.at(), to.name, old.facts, [&] {
    return giveName(entry, nt::FileClass::kRename, to, kReplaceOrDelete);
  });
}

// Calls `call(source, destination's walk, destination)` once the source's conditions hold.
template <typename Call>
Status withPair(const Request& request, Outcome& outcome, const How& how, Call call) {
  if (!request.second.handle) return kClosed;
  Walk leaving(request, outcome);
  const Entry from = leaving.parent();
  if (!from) return from.failure();
  Walk arriving(request, request.second, outcome);
  const Entry to = arriving.parent();
  if (!to) return to.failure();
  if (from.name.empty() || to.name.empty()) return UV__EBUSY;
  const Found source = leaving.openIn(from, how);
  if (!source) return source.failure();
  const Stat& stat = source.facts.stat;
  if (request.has(kDirectory) && !stat.isDirectory()) return UV__ENOTDIR;
  if (request.has(kFile) && (stat.isDirectory() || stat.isLink())) return kNotFile;
  return call(source, arriving, to);
}

Found openToUnlink(const Request& request, Outcome& outcome, Status ifSelf) {
  Walk walk(request, outcome);
  const Entry entry = walk.parent();
  return entry && entry.name.empty() ? Found(ifSelf) : walk.openIn(entry, kToUnlink);
}

}  // namespace

void discard(const Found& made) {
  if (const Fd doomed = reopen(made.get(), DELETE)) dispose(doomed.get(), made.facts);
}

}  // namespace rootguard::windows

namespace rootguard::backend {

using namespace windows;

Status mkdir(const Request& request, Outcome& outcome) {
  return Walk(request, outcome).open(kNewDirectory).failure();
}

Status mkdirs(const Request& request, Outcome& outcome) {
  Walk walk(request, outcome);
  Status made = 0;
  for (Entry entry = walk.first();;) {
    Found found = walk.openIn(entry, {});
    if (entry && found.failure() == UV__ENOENT && static_cast<double>(entry.after) < request.y) {
      found = walk.openIn(entry, kNewDirectory);
      if (found && made == 0) made = static_cast<Status>(entry.after) + 1;
      if (found.failure() == UV__EEXIST) found = walk.openIn(entry, {});
    }
    if (!found) return found.failure();
    if (!found.facts.stat.isDirectory()) return entry.after == 0 ? UV__EEXIST : UV__ENOTDIR;
    if (entry.after == 0) return made;
    entry = walk.next(entry, std::move(found));
  }
}

// As in Node, this removes a link to a directory too, and calls a file missing.
Status rmdir(const Request& request, Outcome& outcome) {
  const Found entry = openToUnlink(request, outcome, UV__EINVAL);
  if (!entry) return entry.failure();
  return entry.facts.has(FILE_ATTRIBUTE_DIRECTORY) ? dispose(entry.get(), entry.facts) : UV__ENOENT;
}

Status unlink(const Request& request, Outcome& outcome) {
  const Found entry = openToUnlink(request, outcome, UV__EPERM);
  if (!entry) return entry.failure();
  if (entry.facts.stat.isDirectory()) return UV__EPERM;
  return request.has(kDirectory) ? UV__ENOTDIR : dispose(entry.get(), entry.facts);
}

Status rename(const Request& request, Outcome& outcome) {
  const auto move = [&](const Found& source, Walk& arriving, const Entry& to) {
    Status status = 0;
    patiently([&] {
      // Only a name that has been seen to be no alias is ever replaced.
      Found old = arriving.openIn(to, kLook);
      const bool isFree = old.failure() == UV__ENOENT;
      const bool isItself = old && isSameFile(old.facts.stat, source.facts.stat);
      status = isFree ? 0 : old.failure();
      if (old && request.has(kExclusive)) status = UV__EEXIST;
      if (status == 0 && old.facts.stat.isDirectory() && !isItself) status = UV__EPERM;
      if (status < 0) return false;
      status = toStatus(isFree ? giveName(source, nt::FileClass::kRename, to, 0)
                               : replace(source, to, old));
      // "Access denied" is also the answer while the old file, or one beneath the source, is open.
      return status == UV__EBUSY || status == UV__EPERM || (isFree && status == UV__EEXIST);
    });
    return status;
  };
  return withPair(request, outcome, kToUnlink, move);
}

Status link(const Request& request, Outcome& outcome) {
  const How how{.access = FILE_WRITE_ATTRIBUTES, .itself = true};
  return withPair(request, outcome, how, [](const Found& source, Walk& arriving, const Entry& to) {
    if (arriving.openIn(to, kLook).failure() == kLink) return Status{kLink};
    if (source.facts.has(FILE_ATTRIBUTE_DIRECTORY)) return Status{UV__EPERM};
    return toStatus(giveName(source, nt::FileClass::kLink, to, 0));
  });
}

}  // namespace rootguard::backend
