#include "batch.h"

#include <algorithm>
#include <atomic>
#include <exception>
#include <thread>

#include "operations.h"
#include "trail.h"

namespace rootguard {
namespace {

constexpr size_t kMostThreads = 4;
// Starting a thread costs about as much as this many requests.
constexpr size_t kRequestsPerThread = 16;
// Threads take long stretches, because two in one directory queue for its lock.
constexpr size_t kStretchesPerThread = 4;
constexpr size_t kShortPath = 128;

size_t cores() {
  static const size_t count = std::max(1U, std::thread::hardware_concurrency());
  return count;
}

bool gainsFromTrail(const Request& request) {
  if (pathUse(request.operation) < Path::kLooks || !request.target.handle) return false;
  // Few directories share a parent, and the kernel opens a short path sooner than we open two.
  const bool isLeap = request.operation == kListOperation &&
                      request.target.handle->volume().confined &&
                      request.target.path.size() < kShortPath;
  return !isLeap && hasCleanPaths(request);
}

}  // namespace

void Batch::run() {
  const size_t count = requests.size();
  outcomes.resize(count);
  const size_t threads =
      inOrder ? 1 : std::min({cores(), kMostThreads, 1 + (count / kRequestsPerThread)});
  const size_t stretch = 1 + (count / (threads * kStretchesPerThread));
  std::atomic<size_t> next = 0;

  const auto work = [&] {
    Trail first;
    Trail second;
    for (size_t start = 0; (start = next.fetch_add(stretch)) < count;) {
      for (size_t i = start; i < std::min(start + stretch, count); i++) {
        // Moved out, so that the request does not keep its parent open after its turn.
        Request request = std::move(requests[i]);
        if (gainsFromTrail(request)) {
          first.shorten(request.target, request.flags);
          second.shorten(request.second, request.flags);
        }
        perform(request, outcomes[i]);
      }
    }
  };

  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < threads) helpers.emplace_back(work);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): this thread does their share
  }
  work();
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace rootguard
