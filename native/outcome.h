#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "handle.h"

namespace rootguard {

// An operation returns a count (zero or more), a system error as libuv numbers it, or one of these.
#define ROOTGUARD_STOPS(X) \
  X(Link, -10001)          \
  X(SpecialFile, -10002)   \
  X(HardLink, -10003)      \
  X(NotFile, -10004)       \
  X(Unclean, -10005)       \
  X(Closed, -10006)        \
  X(NoMemory, -10007)      \
  X(WouldBlock, -10008)

enum Stop : int16_t {
#define X(name, code) k##name = (code),
  ROOTGUARD_STOPS(X)
#undef X
};

using Status = int64_t;

struct Time {
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
};

// In the order of libuv's fields as Node passes them to JavaScript. Modes are POSIX bits.
struct Stat {
  int64_t dev = 0, mode = 0, nlink = 0, uid = 0, gid = 0, rdev = 0, blksize = 0, ino = 0, size = 0,
          blocks = 0;
  Time atime, mtime, ctime, birthtime;

  [[nodiscard]] bool isFile() const { return (mode & 0170000) == 0100000; }
  [[nodiscard]] bool isDirectory() const { return (mode & 0170000) == 0040000; }
  [[nodiscard]] bool isLink() const { return (mode & 0170000) == 0120000; }
};

constexpr size_t kStatFields = sizeof(Stat) / sizeof(int64_t);
using Fields = std::array<int64_t, kStatFields>;

// The link that stopped an operation.
struct Link {
  // How many names of the path come after it.
  size_t after = 0;
  std::string says;
  bool inSecond = false;
};

// Lets a call on JavaScript's own thread read straight into the Buffer that it will return.
class Allocator {
 public:
  virtual ~Allocator() = default;
  virtual char* allocate(size_t size) = 0;
};

// The bytes that an operation returns.
class Bytes {
 public:
  // Room for `size` bytes, or null when memory has run out.
  char* allocate(size_t size) {
    char* lent = allocator != nullptr ? allocator->allocate(size) : nullptr;
    owned_.reset(lent != nullptr ? nullptr : static_cast<char*>(std::malloc(size + 1)));
    view = {lent != nullptr ? lent : owned_.get(), size};
    return lent != nullptr ? lent : owned_.get();
  }

  Status assign(std::string_view bytes) {
    char* room = allocate(bytes.size());
    return room == nullptr ? Status{kNoMemory}
                           : static_cast<Status>(bytes.copy(room, bytes.size()));
  }

  void clear() {
    owned_.reset();
    view = {};
  }

  [[nodiscard]] bool owned() const { return owned_ != nullptr; }
  char* release() { return owned_.release(); }

  Allocator* allocator = nullptr;
  std::string_view view;

 private:
  struct Free {
    void operator()(char* bytes) const { std::free(bytes); }
  };
  std::unique_ptr<char, Free> owned_;
};

struct Outcome {
  Status status = 0;
  Link link;
  Bytes bytes;
  SharedHandle handle;
  std::optional<Fields> fields;
};

}  // namespace rootguard
