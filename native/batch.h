#pragma once

#include <vector>

#include "outcome.h"
#include "request.h"

namespace rootguard {

// Many requests run in one call.
struct Batch {
  std::vector<Request> requests;
  std::vector<Outcome> outcomes;
  // One after another, instead of across threads.
  bool inOrder = false;

  void run();
};

}  // namespace rootguard
