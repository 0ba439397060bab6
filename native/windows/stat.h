#pragma once

#include <bit>
#include <optional>
#include <string>

#include "fd.h"

namespace rootguard::windows {

constexpr unsigned kTypeShift = 12;

// All that is known of an open entry.
struct Facts {
  Stat stat;
  nt::Basic basic{};
  // The name that it was opened by has been removed since.
  bool isUnlinked = false;
  // Where it leads, if it is a link that can be read.
  std::optional<std::string> says;

  [[nodiscard]] bool has(ULONG attribute) const { return (basic.attributes & attribute) != 0; }
};

// Gives the values that Node's stat does. No mount is ever entered, so `volume` is the root's.
Status inspect(HANDLE file, const Volume& volume, Facts& facts);

// The top four bits of the POSIX mode. `tag` counts only for a reparse point.
unsigned typeOf(ULONG attributes, ULONG tag);

int64_t toFileTime(double seconds);

// The attribute that stands in for a mode.
inline bool isReadOnlyMode(double mode) { return (static_cast<unsigned>(mode) & 0200U) == 0; }

// The handle needs FILE_WRITE_ATTRIBUTES.
Status setReadOnly(HANDLE file, const Facts& facts, bool readOnly);

// Some shares number every file 0.
inline bool isSameFile(const Stat& a, const Stat& b) {
  return a.dev == b.dev && a.ino == b.ino && a.ino != 0;
}

inline void report(const Stat& stat, Outcome& outcome) {
  outcome.fields = std::bit_cast<Fields>(stat);
}

}  // namespace rootguard::windows
