#pragma once

#include <uv/errno.h>

#include <utility>

#include "host.h"
#include "nt.h"
#include "outcome.h"

namespace rootguard::windows {

// 0, or the error that Node would give.
inline Status toStatus(nt::Result result) {
  if (result >= 0) return 0;
  switch (result) {
    // Win32 blurs these three into "access denied".
    case nt::kDeletePending:
    case nt::kFileDeleted:
      return UV__ENOENT;
    case nt::kFileIsADirectory:
      return UV__EISDIR;
    case nt::kReparsePointEncountered:
      return UV__ELOOP;
    default:
      return host::translate(nt::RtlNtStatusToDosError(result));
  }
}

// The same for a Win32 call that has just returned `succeeded`.
inline Status win32(BOOL succeeded) { return succeeded != 0 ? 0 : host::translate(GetLastError()); }

inline HANDLE rawOf(const Handle& handle) {
  return reinterpret_cast<HANDLE>(handle.raw());  // NOLINT(performance-no-int-to-ptr)
}

// Virus scanners, indexers and editors hold files open for moments. `again` does the work and says
// whether such a holder was in its way; it is called for about two seconds at most.
template <typename Again>
void patiently(Again again) {
  constexpr ULONGLONG kPatienceMs = 2000;
  constexpr DWORD kLongestPauseMs = 64;
  const ULONGLONG start = GetTickCount64();
  for (DWORD pause = 1; again() && GetTickCount64() - start < kPatienceMs;) {
    Sleep(pause);
    if (pause < kLongestPauseMs) pause *= 2;
  }
}

// A kernel handle, owned or borrowed, or else the failure that stands in its place.
class Fd {
 public:
  explicit Fd(Status failure) : failure_(failure) {}
  explicit Fd(HANDLE owned) : handle_(owned), owned_(true) {}
  Fd(Fd&& other) noexcept { *this = std::move(other); }
  Fd& operator=(Fd&& other) noexcept {
    std::swap(handle_, other.handle_);
    std::swap(failure_, other.failure_);
    std::swap(owned_, other.owned_);
    return *this;
  }
  ~Fd() { close(); }

  static Fd borrow(const Handle& handle) {
    Fd fd(rawOf(handle));
    fd.owned_ = false;
    return fd;
  }

  explicit operator bool() const { return handle_ != nullptr; }
  [[nodiscard]] HANDLE get() const { return handle_; }
  [[nodiscard]] Status failure() const { return failure_; }

  HANDLE release() {
    owned_ = false;
    return handle_;
  }

  Status close() { return std::exchange(owned_, false) ? win32(CloseHandle(handle_)) : 0; }

 private:
  HANDLE handle_ = nullptr;
  Status failure_ = 0;
  bool owned_ = false;
};

}  // namespace rootguard::windows
