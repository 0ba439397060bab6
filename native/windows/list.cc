#include <array>
#include <memory>

#include "listing.h"
#include "names.h"
#include "open.h"
#include "operations.h"

namespace rootguard::backend {

using namespace windows;

Status list(const Request& request, Outcome& outcome) {
  Walk walk(request, outcome);
  const Found directory =
      openHeld(walk, kDirectory, {.access = FILE_LIST_DIRECTORY, .itself = request.has(kItself)});
  if (!directory) return directory.failure();

  // Entries are aligned to eight bytes, and shares take no more than 64 KiB.
  const auto room = std::make_unique<std::array<uint64_t, 8192>>();
  Listing listing;
  for (;;) {
    nt::IoStatus io;
    const nt::Result result = nt::NtQueryDirectoryFile(
        directory.get(), nullptr, nullptr, nullptr, &io, room->data(), sizeof(*room),
        nt::FileClass::kFullDirectory, FALSE, nullptr, FALSE);
    // The top of an empty disk has not even a ".".
    if (result == nt::kNoMoreFiles || result == nt::kNoSuchFile) break;
    if (result < 0) return toStatus(result);
    for (const char* at = reinterpret_cast<const char*>(room->data());;) {
      const auto& entry = *reinterpret_cast<const nt::DirectoryEntry*>(at);
      if (entry.name() != u"." && entry.name() != u"..") {
        listing.add(narrow(entry.name()), typeOf(entry.attributes, entry.reparseTag));
      }
      if (entry.next == 0) break;
      at += entry.next;
    }
  }
  return listing.writeTo(outcome.bytes);
}

}  // namespace rootguard::backend
