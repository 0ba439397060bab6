#pragma once

#include <fcntl.h>
#include <sys/types.h>

#include <string_view>

#include "fd.h"
#include "request.h"

namespace rootguard::posix {

// Searching a directory needs only execute permission, so it is not opened for reading.
#ifdef O_PATH
constexpr int kSearch = O_PATH;
#else
constexpr int kSearch = O_SEARCH;
#endif

// How often a name that keeps changing under us is tried again.
constexpr int kMostRetries = 256;

// An entry as the `*at` calls take it.
struct Entry {
  Fd directory;
  // One name, or "" when `directory` is the entry itself.
  const char* name;

  explicit operator bool() const { return static_cast<bool>(directory); }
  [[nodiscard]] int at() const { return directory.get(); }
  [[nodiscard]] Status failure() const { return directory.failure(); }
};

// Reaches one target of a request. No method follows a link: each fails with kLink instead, and
// says in the outcome which link it was.
class Walk {
 public:
  Walk(const Request& request, const Target& target, Outcome& outcome)
      : flags_(request.flags),
        target_(target),
        second_(&target == &request.second),
        link_(outcome.link) {}
  Walk(const Request& request, Outcome& outcome) : Walk(request, request.target, outcome) {}

  // Opens the target. With kSearch, a final link is opened itself under kItself, and may be
  // under O_NOFOLLOW.
  Fd open(int how, mode_t mode = 0);

  // Opens the directory that holds the target.
  Entry parent();

  // Opens the last name, given its parent.
  Fd openIn(const Entry& entry, int how, mode_t mode = 0);

  // Opens the directory `name`, which `after` more names follow.
  Fd enter(int directory, const char* name, size_t after);

  // Reports `name` as a link. -EAGAIN if it has stopped being one.
  Status stopAt(int directory, const char* name, size_t after);

  // Whether a link of `size` bytes can be read now: on the event loop, only from its inode.
  [[nodiscard]] bool mayReadLink(int64_t size) const;

  // A layer may be remote, so all that can be done at once is to find cached names with O_PATH.
  [[nodiscard]] bool isInlineOnOverlay() const {
    return has(kInline) && target_.handle->volume().medium == Medium::kOverlay;
  }

  [[nodiscard]] bool has(uint32_t any) const { return (flags_ & any) != 0; }
  [[nodiscard]] const Target& target() const { return target_; }

 private:
  Fd resolveInKernel(int directory, const char* path, int how, mode_t mode);
  Fd resolveOrStop(int directory, const char* whole, size_t after, int how, mode_t mode);
  Fd step(int directory, const char* name, size_t after, int how, mode_t mode);

  uint32_t flags_;
  const Target& target_;
  bool second_;
  Link& link_;
};

// Whether the kernel lets this process use openat2.
bool hasConfinedOpen(int directory);

Status readLink(int directory, const char* name, std::string& says);

}  // namespace rootguard::posix
