// A search reads every file of a tree and wants few of them. Dropping the others on the thread that
// read them spares the event loop a pass over their bytes, and the heap a buffer for each.
#include "sieve.h"

#include <algorithm>
#include <cstdint>

namespace rootguard {
namespace {

constexpr size_t kBlock = 128;
constexpr size_t kNowhere = std::string_view::npos;

uint8_t fold(char byte) { return static_cast<uint8_t>(static_cast<uint8_t>(byte) | 0x20U); }

bool isAt(const char* text, std::string_view word, size_t width) {
  for (size_t i = 0; i < word.size(); i++) {
    if (fold(text[i * width]) != fold(word[i])) return false;
  }
  return true;
}

// `width` is how many bytes a character takes.
size_t findWord(std::string_view text, std::string_view word, size_t width) {
  if (word.empty()) return 0;
  const size_t middle = word.size() / 2 * width;
  const size_t last = (word.size() - 1) * width;
  if (text.size() <= last) return kNowhere;
  const uint8_t a = fold(word.front());
  const uint8_t b = fold(word[word.size() / 2]);
  const uint8_t c = fold(word.back());
  const size_t places = text.size() - last;
  for (size_t start = 0; start < places; start += kBlock) {
    const char* block = text.data() + start;
    const size_t count = std::min(kBlock, places - start);
    if (count == kBlock) {
      // This loop has no branch, so compilers turn it into vector instructions.
      uint8_t least = UINT8_MAX;
      for (size_t i = 0; i < kBlock; i++) {
        const auto difference = static_cast<uint8_t>(
            (fold(block[i]) ^ a) | (fold(block[i + middle]) ^ b) | (fold(block[i + last]) ^ c));
        least = std::min(least, difference);
      }
      if (least != 0) continue;
    }
    for (size_t i = 0; i < count; i++) {
      if (isAt(block + i, word, width)) return start + i;
    }
  }
  return kNowhere;
}

std::string_view takeUntil(std::string_view& rest, char separator) {
  const std::string_view taken = rest.substr(0, rest.find(separator));
  rest.remove_prefix(std::min(taken.size() + 1, rest.size()));
  return taken;
}

bool holdsAll(std::string_view text, std::string_view words, size_t width) {
  while (!words.empty()) {
    if (findWord(text, takeUntil(words, '\t'), width) == kNowhere) return false;
  }
  return true;
}

bool holdsAllOnOneLine(std::string_view text, std::string_view words) {
  const std::string_view first = takeUntil(words, '\t');
  while (!text.empty()) {
    const size_t at = findWord(text, first, 1);
    if (at == kNowhere) return false;
    text.remove_prefix(text.rfind('\n', at) + 1);
    if (holdsAll(takeUntil(text, '\n'), words, 1)) return true;
  }
  return false;
}

}  // namespace

bool passesSieve(std::string_view text, std::string_view sieve) {
  // In UTF-16 and UTF-32, every ASCII character comes with a NUL.
  const bool mayBeWide = text.find('\0') != kNowhere;
  while (!sieve.empty()) {
    const std::string_view words = takeUntil(sieve, '\n');
    if (holdsAllOnOneLine(text, words)) return true;
    if (mayBeWide && (holdsAll(text, words, 2) || holdsAll(text, words, 4))) return true;
  }
  return false;
}

}  // namespace rootguard
