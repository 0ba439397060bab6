#include "trail.h"

#include <utility>

#include "operations.h"

namespace rootguard {
namespace {

// Stopping halfway along a long stretch leaves steps at doubling distances, so climbing back out
// of a deep tree reopens little while few descriptors are held.
constexpr size_t kShortStretch = 64;
constexpr size_t kMostSteps = 14;

}  // namespace

void Trail::shorten(Target& target, uint32_t flags) {
  const size_t slash = target.path.rfind('/');
  if (slash == std::string::npos) return;
  if (isStuck_ && target.handle == top_ && endsAt(parentOf(target.path))) return;
  if (target.handle != top_) steps_.clear();
  top_ = target.handle;
  retreatTo(parentOf(target.path));
  isStuck_ = true;
  while (steps_.empty() || steps_.back().length < path_.size()) {
    if (!advance(flags)) return;
  }
  isStuck_ = false;
  target.handle = steps_.back().directory;
  target.path.erase(0, slash + 1);
}

void Trail::retreatTo(std::string_view parent) {
  while (!steps_.empty()) {
    const size_t length = steps_.back().length;
    if (parent.starts_with(std::string_view(path_).substr(0, length)) &&
        (parent.size() == length || parent[length] == '/')) {
      break;
    }
    steps_.pop_back();
  }
  path_ = parent;
}

bool Trail::advance(uint32_t flags) {
  const size_t start = steps_.empty() ? 0 : steps_.back().length + 1;
  const size_t rest = path_.size() - start;
  const size_t end = rest > kShortStretch ? path_.find('/', start + (rest / 2)) : std::string::npos;

  Request request;
  request.operation = kOpenOperation;
  request.flags = kDirectory | (flags & kSameMount);
  request.target = {steps_.empty() ? top_ : steps_.back().directory,
                    path_.substr(start, end - start)};
  Outcome outcome;
  perform(request, outcome);
  if (outcome.status < 0) return false;

  if (steps_.size() == kMostSteps) steps_.erase(steps_.begin());
  steps_.push_back({start + request.target.path.size(), std::move(outcome.handle)});
  return true;
}

}  // namespace rootguard
