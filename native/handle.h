#pragma once

#include <cstdint>
#include <memory>

namespace rootguard {

// What lies under a handle, which decides whether a call may be tried on the event loop.
// Each allows more than the one before. The layers of an overlay may be of any kind.
enum class Medium : uint8_t { kRemote, kOverlay, kDisk, kMemory };

// The facts about a root that every handle opened through it inherits.
struct Volume {
  uint64_t device = 0;
  Medium medium = Medium::kRemote;
  // The kernel resolves whole paths for us (openat2); otherwise we walk a name at a time.
  bool confined = false;
  // A link's target of up to this many bytes lies in its inode, so reading it needs no disk.
  uint16_t longestHeldLink = 0;
};

// An open file or directory. Calls in flight share it, so it closes when the last one ends.
class Handle {
 public:
  static constexpr intptr_t kNone = -1;

  Handle(intptr_t raw, Volume volume) : raw_(raw), volume_(volume) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { close(); }

  [[nodiscard]] intptr_t raw() const { return raw_; }
  [[nodiscard]] const Volume& volume() const { return volume_; }

  // Returns 0 or a failure. Each back end defines it.
  int close();
  void disown() { raw_ = kNone; }

 private:
  intptr_t raw_;
  Volume volume_;
};

using SharedHandle = std::shared_ptr<Handle>;

}  // namespace rootguard
