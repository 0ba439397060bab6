#pragma once

#include <mutex>

#include "fd.h"
#include "request.h"

namespace rootguard::windows {

// Every Handle of this back end is one of these.
class Held final : public Handle {
 public:
  Held(Fd fd, Volume volume) : Handle(reinterpret_cast<intptr_t>(fd.release()), volume) {}
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { finish(); }

  static Held& of(const Request& request) { return static_cast<Held&>(*request.target.handle); }

  // Unlocks, and closes by way of the descriptor if there is one.
  Status finish();

  // The descriptor is gone, and has taken the handle with it.
  void forget();

  Status descriptor();

  // 1 if the lock was taken, and 0 if it is held elsewhere.
  Status lock(bool shared);

 private:
  enum class Lock : uint8_t { kNone, kShared, kExclusive };

  void unlock();

  std::mutex mutex_;
  int descriptor_ = -1;
  Lock lock_ = Lock::kNone;
  // What stands for the lock of a directory.
  Fd token_{Status{0}};
};

}  // namespace rootguard::windows
