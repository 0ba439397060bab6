#pragma once

#include <unistd.h>

#include <cerrno>
#include <utility>

#include "outcome.h"

namespace rootguard::posix {

// Runs a system call, again if a signal interrupts it, and gives its result or minus errno.
template <typename Call>
Status sys(Call call) {
  for (;;) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) return -errno;
  }
}

// A descriptor, owned or borrowed, or else the failure that stands in its place.
class Fd {
 public:
  explicit Fd(Status value) : value_(static_cast<int>(value)) {}
  Fd(Fd&& other) noexcept : value_(other.value_), owned_(std::exchange(other.owned_, false)) {}
  Fd& operator=(Fd&& other) noexcept {
    std::swap(value_, other.value_);
    std::swap(owned_, other.owned_);
    return *this;
  }
  ~Fd() { close(); }

  static Fd borrow(const Handle& handle) {
    Fd fd(handle.raw());
    fd.owned_ = false;
    return fd;
  }

  explicit operator bool() const { return value_ >= 0; }
  [[nodiscard]] int get() const { return value_; }
  [[nodiscard]] Status failure() const { return value_; }

  int release() {
    owned_ = false;
    return value_;
  }

  // Network disks report a failed write only here. After EINTR the descriptor is closed too.
  int close() {
    if (!std::exchange(owned_, false) || value_ < 0) return 0;
    return ::close(value_) == 0 || errno == EINTR || errno == EINPROGRESS ? 0 : -errno;
  }

 private:
  int value_;
  bool owned_ = true;
};

}  // namespace rootguard::posix
