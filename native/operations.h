#pragma once

#include "outcome.h"
#include "request.h"

namespace rootguard {

// Where an async call may first be tried on the event loop.
// The value is that of the least Medium that allows it.
enum class Inline : uint8_t { kOverlay = 1, kLocal = 2, kMemory = 3, kNever = 4 };

// What an operation does with its first path.
enum class Path : uint8_t {
  kTrusted,  // a root's own absolute path
  kNone,     // acts on the handle
  kTakes,    // acts on the handle, and JavaScript loses it
  kLooks,    // reaches an entry, or the handle if the path is empty
  kNames,    // may put a directory or a link under some name
};

// The operation table. src/native/table.ts mirrors it and gives each operation's arguments.
#define ROOTGUARD_OPERATIONS(X)  \
  X(openRoot, kTrusted, kNever)  \
  X(open, kLooks, kLocal)        \
  X(close, kTakes, kLocal)       \
  X(disown, kTakes, kLocal)      \
  X(descriptor, kNone, kLocal)   \
  X(lock, kNone, kLocal)         \
  X(read, kNone, kLocal)         \
  X(write, kNone, kMemory)       \
  X(sync, kNone, kMemory)        \
  X(readFile, kLooks, kLocal)    \
  X(writeFile, kLooks, kMemory)  \
  X(copyFile, kLooks, kMemory)   \
  X(stat, kLooks, kOverlay)      \
  X(statfs, kLooks, kMemory)     \
  X(access, kLooks, kOverlay)    \
  X(readlink, kLooks, kOverlay)  \
  X(list, kLooks, kMemory)       \
  X(chmod, kLooks, kMemory)      \
  X(chown, kLooks, kMemory)      \
  X(utimes, kLooks, kMemory)     \
  X(mkdir, kNames, kMemory)      \
  X(mkdirs, kNames, kMemory)     \
  X(rmdir, kLooks, kMemory)      \
  X(unlink, kLooks, kMemory)     \
  X(rename, kNames, kMemory)     \
  X(link, kNames, kNever)        \
  X(symlink, kNames, kMemory)    \
  X(copyAccess, kLooks, kMemory) \
  X(scan, kLooks, kNever)

// Each back end (posix/, windows/) defines all of these.
namespace backend {
#define X(name, path, where) Status name(const Request& request, Outcome& outcome);
ROOTGUARD_OPERATIONS(X)
#undef X
}  // namespace backend

enum class Op : uint8_t {
#define X(name, path, where) name,
  ROOTGUARD_OPERATIONS(X)
#undef X
};

constexpr auto kOpenOperation = static_cast<uint32_t>(Op::open);
constexpr auto kListOperation = static_cast<uint32_t>(Op::list);
constexpr auto kScanOperation = static_cast<uint32_t>(Op::scan);

bool isOperation(uint32_t operation);
Path pathUse(uint32_t operation);
bool hasCleanPaths(const Request& request);

// Checks that the request's paths are clean, and runs it.
void perform(const Request& request, Outcome& outcome);

// Runs the request now if that cannot wait for a disk. False means that nothing was done.
bool performInline(Request& request, Outcome& outcome);

}  // namespace rootguard
