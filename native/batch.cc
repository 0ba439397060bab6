#include "batch.h"

#include <algorithm>
#include <exception>
#include <thread>

#include "operations.h"
#include "trail.h"

namespace rootguard {
namespace {

constexpr size_t kMostThreads = 4;
// Starting or waking a thread costs about as much as this many requests.
constexpr size_t kRequestsPerThread = 24;
// Threads take long stretches, because two in one directory queue for its lock.
constexpr size_t kStretchesPerThread = 4;
constexpr size_t kShortPath = 256;

size_t cores() {
  static const size_t count = std::max(1U, std::thread::hardware_concurrency());
  return count;
}

bool gainsFromTrail(const Request& request, const Trail& trail, const Request* next) {
  const Target& target = request.target;
  if (pathUse(request.operation) < Path::kLooks || !target.handle) return false;
  // The kernel opens one short path sooner than we open its parent and then its last name.
  if (target.handle->volume().confined && target.path.size() < kShortPath) {
    const std::string_view parent = parentOf(target.path);
    const bool isShared =
        trail.endsAt(parent) || (next != nullptr && parentOf(next->target.path) == parent);
    const bool opens = request.operation == kListOperation || request.operation == kScanOperation;
    if (!isShared || opens) return false;
  }
  return hasCleanPaths(request);
}

}  // namespace

size_t Batch::prepare(bool inOrder) {
  const size_t count = requests.size();
  outcomes.resize(count);
  const size_t threads =
      inOrder ? 1 : std::min({cores(), kMostThreads, 1 + (count / kRequestsPerThread)});
  stretch_ = 1 + (count / (threads == 1 ? 1 : threads * kStretchesPerThread));
  return threads;
}

void Batch::work() {
  Trail first;
  Trail second;
  for (size_t start = 0; (start = next_.fetch_add(stretch_)) < requests.size();) {
    const size_t end = std::min(start + stretch_, requests.size());
    for (size_t i = start; i < end; i++) {
      // Moved out, so that the request does not keep its parent open after its turn.
      Request request = std::move(requests[i]);
      if (gainsFromTrail(request, first, i + 1 < end ? &requests[i + 1] : nullptr)) {
        first.shorten(request.target, request.flags);
        second.shorten(request.second, request.flags);
      }
      perform(request, outcomes[i]);
    }
  }
}

void Batch::workOn(size_t threads) {
  std::vector<std::thread> helpers;
  try {
    while (helpers.size() + 1 < threads) helpers.emplace_back([this] { work(); });
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): this thread does their share
  }
  work();
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace rootguard
