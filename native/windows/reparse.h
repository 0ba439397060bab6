// Reparse points, laid out as in [MS-FSCC] 2.1.2. Anyone who can write in a root chooses these
// bytes, so no length in them is trusted.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string>
#include <string_view>

#include "names.h"

namespace rootguard::windows::reparse {

constexpr uint32_t kJunction = 0xa0000003;
constexpr uint32_t kSymlink = 0xa000000c;
constexpr uint32_t kWslSymlink = 0xa000001d;
constexpr size_t kLargest = size_t{16} * 1024;

constexpr size_t kHeader = 8;
constexpr uint32_t kRelative = 1;

// The top four bits of the POSIX mode of an entry with this tag. Zero means an ordinary file or
// directory whose contents some driver supplies, such as a cloud placeholder.
constexpr unsigned typeOf(uint32_t tag) {
  constexpr uint32_t kStandsForAnotherName = 0x20000000;
  switch (tag) {
    case 0x80000023:  // AF_UNIX
      return 014;
    case 0x80000024:  // WSL's FIFO
      return 001;
    case 0x80000025:  // WSL's character device
      return 002;
    case 0x80000026:  // WSL's block device
      return 006;
    default:
      return (tag & kStandsForAnotherName) != 0 ? 012 : 0;
  }
}

// Zero if it lies past the end.
template <typename T>
T fieldAt(std::string_view bytes, size_t at) {
  T value = 0;
  if (at + sizeof(T) <= bytes.size()) std::memcpy(&value, &bytes[at], sizeof(T));
  return value;
}

inline uint32_t tagOf(std::string_view buffer) { return fieldAt<uint32_t>(buffer, 0); }

// Where a link leads. Nothing if the buffer is damaged, or is a kind of link that is not known.
inline std::optional<std::string> targetOf(std::string_view buffer) {
  const uint32_t tag = tagOf(buffer);
  const size_t size = fieldAt<uint16_t>(buffer, 4);
  if (buffer.size() < kHeader + size) return std::nullopt;
  const std::string_view data = buffer.substr(kHeader, size);
  if (tag == kWslSymlink && size > 4 && fieldAt<uint32_t>(data, 0) == 2) {
    return std::string(data.substr(4));
  }
  if (tag != kSymlink && tag != kJunction) return std::nullopt;

  // The kernel follows the substitute name. The print name beside it may say anything.
  const size_t start = (tag == kSymlink ? 12 : 8) + size_t{fieldAt<uint16_t>(data, 0)};
  const size_t length = fieldAt<uint16_t>(data, 2);
  if (length == 0 || length % 2 != 0 || start + length > size) return std::nullopt;
  std::u16string name(length / 2, u'\0');
  std::memcpy(name.data(), &data[start], length);
  const bool isRelative = tag == kSymlink && (fieldAt<uint32_t>(data, 8) & kRelative) != 0;
  return narrow(isRelative ? name : fromKernelPath(name));
}

// The buffer of a symlink or a junction. Nothing if it is too large, or a junction is relative.
inline std::optional<std::string> make(uint32_t tag, std::u16string target) {
  std::ranges::replace(target, u'/', u'\\');
  const std::optional<std::u16string> absolute = toKernelPath(target);
  if (tag == kJunction && !absolute) return std::nullopt;
  const std::u16string substitute = absolute.value_or(target);
  const std::u16string names = substitute + u'\0' + target + u'\0';
  const size_t size = (tag == kSymlink ? 12 : 8) + (names.size() * 2);
  if (kHeader + size > kLargest) return std::nullopt;

  std::string buffer;
  const auto append = [&](auto field) {
    buffer.append(reinterpret_cast<const char*>(&field), sizeof(field));
  };
  append(tag);
  for (const size_t field : {size, size_t{0}, size_t{0}, substitute.size() * 2,
                             (substitute.size() + 1) * 2, target.size() * 2}) {
    append(static_cast<uint16_t>(field));
  }
  if (tag == kSymlink) append(absolute ? uint32_t{0} : kRelative);
  for (const char16_t unit : names) append(unit);
  return buffer;
}

}  // namespace rootguard::windows::reparse
