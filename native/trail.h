#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "request.h"

namespace rootguard {

// All of a path before its last slash.
inline std::string_view parentOf(std::string_view path) {
  const size_t slash = path.rfind('/');
  return path.substr(0, slash == std::string_view::npos ? 0 : slash);
}

// The directories on the way to the last entry that a batch visited. Neighbouring entries share
// them, so a request costs the same at any depth. A trail ends with its batch.
class Trail {
 public:
  // Turns the target into a single name beneath its open parent. If the parent cannot be opened
  // the target stays as it is, and the operation meets and reports the cause itself.
  void shorten(Target& target, uint32_t flags);

  [[nodiscard]] bool endsAt(std::string_view parent) const { return parent == path_; }

 private:
  struct Step {
    size_t length;
    SharedHandle directory;
  };

  void retreatTo(std::string_view parent);
  bool advance(uint32_t flags);

  SharedHandle top_;
  std::string path_;
  std::vector<Step> steps_;
  // The end of `path_` could not be opened, so its other entries need not try.
  bool isStuck_ = false;
};

}  // namespace rootguard
