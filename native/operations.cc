#include "operations.h"

#include <array>
#include <mutex>
#include <new>
#include <shared_mutex>
#include <string_view>

#include "sieve.h"

namespace rootguard {
namespace {

struct Operation {
  Status (*run)(const Request&, Outcome&);
  Path path;
  Inline where;
};

constexpr std::array kOperations{
#define X(name, path, where) Operation{backend::name, Path::path, Inline::where},
    ROOTGUARD_OPERATIONS(X)
#undef X
};

bool isClean(std::string_view path) {
  if (path.empty()) return true;
  if (path.find('\0') != std::string_view::npos) return false;
  for (size_t start = 0;;) {
    const size_t slash = path.find('/', start);
    const std::string_view name = path.substr(start, slash - start);
    if (name.empty() || name == "..") return false;
    if (slash == std::string_view::npos) return true;
    if (name == ".") return false;
    start = slash + 1;
  }
}

// No kernel renames "only if it is a regular file". So that a second call cannot slip a directory
// or a link under the name between the check and the rename, such a request runs alone among
// those of this process that place names.
template <typename Lock>
Status runLocked(const Operation& operation, const Request& request, Outcome& outcome,
                 std::shared_mutex& mutex) {
  Lock lock(mutex, std::defer_lock);
  if (!request.has(kInline)) {
    lock.lock();
  } else if (!lock.try_lock()) {
    return kWouldBlock;
  }
  return operation.run(request, outcome);
}

Status dispatch(const Request& request, Outcome& outcome) {
  const Operation& operation = kOperations[request.operation];
  if (operation.path == Path::kTrusted) return operation.run(request, outcome);
  if (!request.target.handle) return kClosed;
  if (!request.second.path.empty() && !request.second.handle) return kClosed;
  if (!hasCleanPaths(request)) return kUnclean;
  if (operation.path != Path::kNames) return operation.run(request, outcome);

  // Never destroyed: pool threads may outlive static destructors.
  static auto* const naming = new std::shared_mutex;
  return request.has(kFile)
             ? runLocked<std::unique_lock<std::shared_mutex>>(operation, request, outcome, *naming)
             : runLocked<std::shared_lock<std::shared_mutex>>(operation, request, outcome, *naming);
}

void applySieve(const Request& request, Outcome& outcome) {
  if (request.operation != static_cast<uint32_t>(Op::readFile) || outcome.status < 0) return;
  const std::string_view sieve(request.data().data(), request.data().size());
  if (!sieve.empty() && !passesSieve(outcome.bytes.view, sieve)) outcome.bytes.clear();
}

bool allowsInline(const SharedHandle& handle, Inline where) {
  const Medium medium = handle ? handle->volume().medium : Medium::kRemote;
  return static_cast<uint8_t>(medium) >= static_cast<uint8_t>(where);
}

}  // namespace

bool isOperation(uint32_t operation) { return operation < kOperations.size(); }

Path pathUse(uint32_t operation) { return kOperations[operation].path; }

bool hasCleanPaths(const Request& request) {
  return isClean(request.target.path) && isClean(request.second.path);
}

void perform(const Request& request, Outcome& outcome) {
  try {
    outcome.status = dispatch(request, outcome);
    applySieve(request, outcome);
  } catch (const std::bad_alloc&) {
    outcome.status = kNoMemory;
  }
}

bool performInline(Request& request, Outcome& outcome) {
  const Inline where = kOperations[request.operation].where;
  if (request.has(kPoolOnly) || !allowsInline(request.target.handle, where)) return false;
  if (request.second.handle && !allowsInline(request.second.handle, where)) return false;
  if (static_cast<int64_t>(request.data().size()) > kInlineBytes) return false;
  request.flags |= kInline;
  perform(request, outcome);
  request.flags &= ~kInline;
  return outcome.status != kWouldBlock;
}

}  // namespace rootguard
