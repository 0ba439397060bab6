#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "handle.h"

namespace rootguard {

// Modes and conditions of a request. src/native/table.ts mirrors them and says what each means.
#define ROOTGUARD_FLAGS(X) \
  X(Read, 0)               \
  X(Write, 1)              \
  X(Append, 2)             \
  X(Create, 3)             \
  X(Exclusive, 4)          \
  X(Truncate, 5)           \
  X(Sync, 6)               \
  X(DataSync, 7)           \
  X(Directory, 8)          \
  X(File, 9)               \
  X(SingleLink, 10)        \
  X(Itself, 11)            \
  X(SameMount, 12)         \
  X(Durable, 13)           \
  X(Text, 14)              \
  X(Clone, 15)             \
  X(KeepTimes, 16)         \
  X(Walk, 17)              \
  X(PoolOnly, 18)          \
  X(Shared, 19)

// NOLINTNEXTLINE(performance-enum-size)
enum Flag : uint32_t {
#define X(name, bit) k##name = 1U << (bit),
  ROOTGUARD_FLAGS(X)
#undef X
  // Set by the binding alone: this runs on the event loop, so answer kWouldBlock rather than wait.
  // An operation may answer so only while it has changed nothing.
  kInline = 1U << 30U,
};

// The most bytes that one call moves or frees on the event loop.
constexpr int64_t kInlineBytes = int64_t{128} * 1024;

// One name beneath a directory. The path is "/"-separated bytes with no "..", no empty name and no
// leading or trailing slash; only its last name may be ".". An empty path means the handle itself.
struct Target {
  SharedHandle handle;
  std::string path;
};

struct Request {
  uint32_t operation = 0;
  uint32_t flags = 0;
  Target target;
  // The destination of a rename, link or copy.
  Target second;
  double x = 0;
  double y = 0;
  // A caller's buffer, which JavaScript keeps alive, or else `text` holds the bytes.
  std::span<char> buffer;
  std::string text;

  [[nodiscard]] bool has(uint32_t any) const { return (flags & any) != 0; }
  [[nodiscard]] std::span<const char> data() const {
    return text.empty() ? std::span<const char>(buffer) : std::span<const char>(text);
  }
};

}  // namespace rootguard
