#pragma once

#include <atomic>
#include <vector>

#include "outcome.h"
#include "request.h"

namespace rootguard {

// Many requests run in one call, by as many threads as they are worth.
class Batch {
 public:
  std::vector<Request> requests;
  std::vector<Outcome> outcomes;

  // Divides the requests, and returns how many threads should call `work`.
  size_t prepare(bool inOrder);

  // Runs requests until none is left.
  void work();

  // Calls `work` on this thread and on `threads - 1` new ones.
  void workOn(size_t threads);

 private:
  size_t stretch_ = 1;
  std::atomic<size_t> next_ = 0;
};

}  // namespace rootguard
