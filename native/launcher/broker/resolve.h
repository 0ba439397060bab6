// Finds what a path means to the thread that named it, and what the policy says of that.
#pragma once

#include "launcher/broker/broker.h"

namespace rootguard::launcher {

// A path in the caller's memory, and the descriptor that it is relative to.
struct Name {
  int directory;
  uint64_t address;
};

// The last name of a path. All that is done to it goes through these descriptors.
struct Place {
  // Holds the failure if the way there was not found. Not open either if `isHeld`.
  Fd parent{-EBADF};
  std::string name;
  // The entry as O_PATH, or the failure to find it.
  Fd entry{-EBADF};
  struct stat stats{};
  // Where it really is. For a pipe or the like, this is not a path.
  std::string path;
  Verdict verdict;
  bool endsInSlash = false;
  // It was reached through one of the caller's descriptors, and not by a name.
  bool isHeld = false;
  // That descriptor's number, if it came from /proc/self/fd.
  int heldAs = -1;

  // Whether `name` is an ordinary one, which could be made, removed or renamed.
  [[nodiscard]] bool isNamed() const { return parent && name != "." && name != ".."; }
};

enum class Last : uint8_t {
  kFollowed,
  // A link is followed only if a slash comes after it, as for lstat.
  kItself,
  // A link is never followed, as for mkdir and rename.
  kName,
};

Place resolve(Broker& broker, const Call& call, int directory, std::string path, Last last);
Place resolve(Broker& broker, const Call& call, Name name, Last last);

// Takes AT_SYMLINK_NOFOLLOW and AT_EMPTY_PATH.
Place find(Broker& broker, const Call& call, Name name, int flags);
Place findHeld(Broker& broker, const Call& call, int fd);

// The verdict on a path that the kernel gave for an open file, which may have been removed since.
Verdict judgeHeld(Broker& broker, std::string_view path);

// Each gives 0 or the refusal.
Status mayRead(const Broker& broker, const Place& place);
Status mayChangeInPlace(const Broker& broker, const Place& place);
Status mayChangeName(const Place& place);
Status mayCreate(const Place& place);

}  // namespace rootguard::launcher
