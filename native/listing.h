#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "outcome.h"

namespace rootguard {

// A directory's entries as one run of bytes: each name and a slash, in byte order as Node lists
// them, and then one letter for each entry's type.
class Listing {
 public:
  // Room for most directories.
  Listing() {
    names_.reserve(768);
    entries_.reserve(48);
  }

  // `type` is the top four bits of a POSIX mode.
  void add(std::string_view name, unsigned type) {
    constexpr std::string_view kLetters = "?pc?d?b?f?l?s???";
    entries_.push_back({names_.size(), static_cast<uint32_t>(name.size()), kLetters[type & 15U]});
    names_ += name;
  }

  Status writeTo(Bytes& bytes) {
    const auto nameOf = [&](const Item& entry) {
      return std::string_view(names_.data() + entry.start, entry.length);
    };
    std::ranges::sort(entries_, {}, nameOf);
    bytes.allocator = nullptr;
    char* out = bytes.allocate(names_.size() + (2 * entries_.size()));
    if (out == nullptr) return kNoMemory;
    for (const Item& entry : entries_) {
      out += nameOf(entry).copy(out, entry.length);
      *out++ = '/';
    }
    for (const Item& entry : entries_) *out++ = entry.type;
    return 0;
  }

 private:
  struct Item {
    size_t start;
    uint32_t length;
    char type;
  };
  std::string names_;
  std::vector<Item> entries_;
};

}  // namespace rootguard
