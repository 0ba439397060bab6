#pragma once

#include <fcntl.h>

#include <bit>

#include "outcome.h"

namespace rootguard::posix {

// The `*at` flags that make a call act on the entry itself, or on the descriptor if the name is "".
#ifdef AT_EMPTY_PATH
constexpr int kAtItself = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH;
#else
constexpr int kAtItself = AT_SYMLINK_NOFOLLOW;
#endif

// Never follows a link. An empty name means the descriptor. With `onlyLocal`, no server is asked,
// and an entry in an overlay's remote layer gives kWouldBlock.
Status statAt(int directory, const char* name, Stat& stat, bool onlyLocal = false);

inline Status statOf(int fd, Stat& stat) { return statAt(fd, "", stat); }

inline bool isSameFile(const Stat& a, const Stat& b) { return a.dev == b.dev && a.ino == b.ino; }

inline void report(const Stat& stat, Outcome& outcome) {
  outcome.fields = std::bit_cast<Fields>(stat);
}

// Whether two descriptors lie on one mount. A bind mount shares its device with its source.
bool isSameMount(int a, int b);

}  // namespace rootguard::posix
