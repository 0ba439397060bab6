// Windows names are 16-bit units that need not be valid UTF-16. They cross the addon as WTF-8:
// UTF-8 in which a lone surrogate is encoded like any other code point.
//
// This file and reparse.h use nothing of Windows, so that their tests run anywhere.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>

namespace rootguard::windows {

constexpr bool isHighSurrogate(char32_t unit) { return unit >= 0xd800 && unit < 0xdc00; }
constexpr bool isLowSurrogate(char32_t unit) { return unit >= 0xdc00 && unit < 0xe000; }

inline std::string narrow(std::u16string_view units) {
  std::string bytes;
  bytes.reserve(units.size());
  for (size_t at = 0; at < units.size(); at++) {
    char32_t point = units[at];
    if (isHighSurrogate(point) && at + 1 < units.size() && isLowSurrogate(units[at + 1])) {
      point = 0x10000 + ((point - 0xd800) << 10U) + (units[++at] - 0xdc00);
    }
    constexpr std::array<unsigned, 4> kLeads{0, 0xc0, 0xe0, 0xf0};
    unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    bytes += static_cast<char>(kLeads[more] | (point >> (6 * more)));
    while (more-- > 0) bytes += static_cast<char>(0x80U | ((point >> (6 * more)) & 0x3fU));
  }
  return bytes;
}

// Nothing, unless `bytes` are the one spelling that `narrow` gives. An overlong "." or a pair of
// encoded surrogates would be a second spelling, which no rule has seen.
inline std::optional<std::u16string> widen(std::string_view bytes) {
  std::u16string units;
  units.reserve(bytes.size());
  for (size_t at = 0; at < bytes.size();) {
    const auto lead = static_cast<unsigned char>(bytes[at++]);
    unsigned more = lead < 0xc0 ? 0 : lead < 0xe0 ? 1 : lead < 0xf0 ? 2 : 3;
    char32_t point = more == 0 ? lead : lead & (0x3fU >> more);
    for (; more > 0 && at < bytes.size(); more--) {
      point = (point << 6U) | (static_cast<unsigned char>(bytes[at++]) & 0x3fU);
    }
    if (point >= 0x10000) {
      units += static_cast<char16_t>(0xd800 + ((point - 0x10000) >> 10U));
      point = 0xdc00 + (point & 0x3ffU);
    }
    units += static_cast<char16_t>(point);
  }
  if (narrow(units) != bytes) return std::nullopt;
  return units;
}

// The kernel's spelling of "C:\a", "\\server\share\a" or "\\?\...". Nothing for any other path.
inline std::optional<std::u16string> toKernelPath(const std::u16string& path) {
  if (path.starts_with(u"\\\\?\\") || path.starts_with(u"\\\\.\\")) {
    return u"\\??\\" + path.substr(4);
  }
  if (path.starts_with(u"\\\\")) return u"\\??\\UNC" + path.substr(1);
  if (path.size() > 2 && path[1] == u':' && path[2] == u'\\') return u"\\??\\" + path;
  return std::nullopt;
}

inline std::u16string fromKernelPath(const std::u16string& path) {
  if (!path.starts_with(u"\\??\\")) return u"\\\\?\\GLOBALROOT" + path;
  if (path.starts_with(u"\\??\\UNC\\")) return u"\\" + path.substr(7);
  const bool isDrive = path.size() > 6 && path[5] == u':' && path[6] == u'\\';
  return (isDrive ? u"" : u"\\\\?\\") + path.substr(4);
}

}  // namespace rootguard::windows
