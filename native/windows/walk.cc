#include "walk.h"

#include <algorithm>
#include <array>
#include <memory>

#include "names.h"

namespace rootguard::windows {
namespace {

// Windows hides from most programs that a cloud file is a reparse point, but not this attribute.
constexpr ULONG kRecalledOnUse = 0x400000;

Fd create(HANDLE directory, std::u16string_view name, const How& how, ULONG options) {
  const nt::String path(name);
  const nt::Object object(directory, path, nt::kCaseInsensitive | nt::kDontReparse);
  HANDLE file = nullptr;
  nt::Result result = 0;
  patiently([&] {
    nt::IoStatus io;
    result = nt::NtCreateFile(
        &file, how.access | FILE_READ_ATTRIBUTES | SYNCHRONIZE, &object, &io, nullptr,
        how.attributes, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, how.disposition,
        how.options | options | nt::kSynchronous | nt::kBackupIntent, nullptr, 0);
    // Without POSIX deletion, a removed name stays taken until its last handle closes.
    return toStatus(result) == UV__EBUSY ||
           (result == nt::kDeletePending && how.disposition != nt::kOpen);
  });
  return result < 0 ? Fd(toStatus(result)) : Fd(file);
}

// Every alias that Windows or Samba makes up has a tilde. Choosing one takes a privilege.
bool mayBeAlias(std::u16string_view name) {
  return name.size() <= 12 && name.find(u'~') != std::u16string_view::npos;
}

Status findLongName(const Entry& entry, HANDLE file, std::u16string& name) {
  struct Path {
    ULONG bytes;
    std::array<char16_t, nt::kLongestString> units;
  };
  const auto path = std::make_unique<Path>();
  if (nt::query(file, nt::FileClass::kNormalizedName, *path) >= 0) {
    const std::u16string_view whole(path->units.data(), path->bytes / 2);
    name = whole.substr(whole.rfind(u'\\') + 1);
    return 0;
  }
  // Not every disk can say that of a handle, but a search for an alias finds its entry.
  const Fd directory = reopen(entry.at(), FILE_LIST_DIRECTORY);
  if (!directory) return directory.failure();
  struct {
    nt::DirectoryEntry entry;
    std::array<char16_t, nt::kLongestName> room;
  } match{};
  const nt::String mask(entry.name);
  nt::IoStatus io;
  const Status status = toStatus(
      nt::NtQueryDirectoryFile(directory.get(), nullptr, nullptr, nullptr, &io, &match,
                               sizeof(match), nt::FileClass::kFullDirectory, TRUE, &mask, TRUE));
  if (status == 0) name = match.entry.name();
  return status;
}

}  // namespace

Fd openAt(HANDLE directory, std::u16string_view name, const How& how) {
  return create(directory, name, how, nt::kOpenReparsePoint);
}

Entry Walk::take(Fd directory, size_t after) {
  const std::string_view bytes = rest_.substr(0, rest_.find('/'));
  rest_.remove_prefix(std::min(bytes.size() + 1, rest_.size()));
  std::optional<std::u16string> name = widen(bytes == "." ? "" : bytes);
  // To the kernel, a backslash starts another name and a colon names a stream.
  if (!name || name->find_first_of(u"\\:") != std::u16string::npos) return {Fd(kUnclean), {}};
  // No entry has a wildcard in its name, and a share's server must not get to expand one.
  if (name->find_first_of(u"<>\"?*") != std::u16string::npos) return {Fd(UV__ENOENT), {}};
  if (name->size() > nt::kLongestName) return {Fd(UV__ENAMETOOLONG), {}};
  return {std::move(directory), std::move(*name), after};
}

Entry Walk::first() {
  rest_ = target_.path;
  return take(Fd::borrow(*target_.handle), std::ranges::count(rest_, '/'));
}

Entry Walk::next(const Entry& entry, Found directory) {
  if (!directory) return {std::move(directory.fd), {}};
  // Windows has one error for a directory that is missing and for a file in its place.
  if (!directory.facts.stat.isDirectory()) return {Fd(UV__ENOENT), {}};
  return take(std::move(directory.fd), entry.after - 1);
}

Entry Walk::parent() {
  Entry entry = first();
  while (entry && entry.after > 0) entry = next(entry, openIn(entry, {}));
  return entry;
}

Status Walk::stopAt(const Entry& entry, std::string says) {
  link_ = {entry.after, std::move(says), second_};
  return kLink;
}

// Whether an open entry may be used under the name that it was opened by.
Status Walk::judge(const Entry& entry, Found& found, bool itself) {
  Facts& facts = found.facts;
  if (const Status status = inspect(found.get(), target_.handle->volume(), facts); status < 0) {
    return status;
  }
  if (mayBeAlias(entry.name)) {
    std::u16string name;
    if (const Status status = findLongName(entry, found.get(), name); status < 0) return status;
    const auto wide = [](const std::u16string& text) {
      return reinterpret_cast<const wchar_t*>(text.c_str());
    };
    if (CompareStringOrdinal(wide(name), -1, wide(entry.name), -1, TRUE) != CSTR_EQUAL) {
      return stopAt(entry, narrow(name));
    }
  }
  if (!facts.stat.isLink() || itself) return 0;
  // An empty directory can be turned into a junction while it is open.
  return facts.says && !entry.name.empty() ? stopAt(entry, *facts.says) : UV__ELOOP;
}

Found Walk::openIn(const Entry& entry, const How& how) {
  if (!entry) return Found(entry.failure());
  const bool isExclusive = how.disposition == nt::kCreate;
  if (isExclusive && entry.name.empty()) return Found(UV__EEXIST);
  Found found(openAt(entry.at(), entry.name, how));
  if (!found) {
    // The failure may be that of a link or an alias, and say something of what it stands for.
    if (found.failure() == UV__ENOENT) return found;
    Found look(openAt(entry.at(), entry.name, {}));
    const bool leadsOn = look && judge(entry, look, how.itself || isExclusive) == kLink;
    return leadsOn ? Found(kLink) : std::move(found);
  }
  if (const Status status = judge(entry, found, how.itself); status < 0) return Found(status);

  const Stat& stat = found.facts.stat;
  const bool isPlaceholder = found.facts.has(FILE_ATTRIBUTE_REPARSE_POINT | kRecalledOnUse) &&
                             (stat.isFile() || stat.isDirectory());
  if (!isPlaceholder || (how.access & (FILE_READ_DATA | FILE_WRITE_DATA | FILE_APPEND_DATA)) == 0) {
    return found;
  }
  // The driver that supplies its contents serves only an open that does not ask for the reparse
  // point. Had that become a link by now, the kernel would refuse to follow it.
  Found served(create(found.get(), u"", {.access = how.access, .options = how.options}, 0));
  if (!served) return served;
  const Status status = inspect(served.get(), target_.handle->volume(), served.facts);
  if (status < 0) return Found(status);
  return served.facts.stat.ino == stat.ino ? std::move(served) : Found(UV__ELOOP);
}

}  // namespace rootguard::windows
