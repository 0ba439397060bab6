#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "request.h"

namespace rootguard {

// The directories on the way to the last entry that a batch visited. Neighbouring entries share
// them, so a request costs the same at any depth. A trail ends with its batch.
class Trail {
 public:
  // Turns the target into a single name beneath its open parent. If the parent cannot be opened
  // the target stays as it is, and the operation meets and reports the cause itself.
  void shorten(Target& target, uint32_t flags);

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
};

}  // namespace rootguard
