// Roots, and what is done to a handle as a whole.
#include <sys/file.h>

#include "medium.h"
#include "operations.h"
#include "stat.h"
#include "walk.h"

namespace rootguard {

using namespace posix;

int Handle::close() { return Fd(std::exchange(raw_, kNone)).close(); }

namespace {

// Closing the last reference to an unlinked file frees all of it, and a disk may start to write
// a file that was open for writing.
bool closesAtOnce(int fd, Medium medium) {
  Stat stat;
  if (statOf(fd, stat) < 0) return false;
  if (medium == Medium::kMemory) return stat.nlink > 0 || stat.size <= kInlineBytes;
  return stat.nlink > 0 && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY;
}

int fdOf(const Request& request) { return static_cast<int>(request.target.handle->raw()); }

}  // namespace

namespace backend {

// Returns the handle; field 0 says whether openat2 runs.
Status openRoot(const Request& request, Outcome& outcome) {
  Fd fd(
      sys([&] { return ::open(request.target.path.c_str(), kSearch | O_DIRECTORY | O_CLOEXEC); }));
  if (!fd) return fd.failure();
  Stat stat;
  if (const Status status = statOf(fd.get(), stat); status < 0) return status;
  Volume volume;
  volume.device = stat.dev;
  volume.confined = !request.has(kWalk) && hasConfinedOpen(fd.get());
  // Only openat2 can promise not to wait or to stray onto a slower mount.
  if (volume.confined && !request.has(kPoolOnly)) learnMedium(fd.get(), volume);
  outcome.fields = Fields{volume.confined ? 1 : 0};
  outcome.handle = std::make_shared<Handle>(fd.release(), volume);
  return 0;
}

Status close(const Request& request, Outcome& /*outcome*/) {
  if (request.target.handle.use_count() > 1) return 0;
  if (request.has(kInline) && !closesAtOnce(fdOf(request), request.target.handle->volume().medium))
    return kWouldBlock;
  return request.target.handle->close();
}

Status disown(const Request& request, Outcome& /*outcome*/) {
  request.target.handle->disown();
  return 0;
}

Status descriptor(const Request& request, Outcome& /*outcome*/) { return fdOf(request); }

// flock belongs to the open file, so it excludes other threads too, and ends with its process.
Status lock(const Request& request, Outcome& /*outcome*/) {
  const int kind = request.has(kShared) ? LOCK_SH : LOCK_EX;
  const Status status = sys([&] { return flock(fdOf(request), kind | LOCK_NB); });
  if (status == -EWOULDBLOCK) return 0;
  return status < 0 ? status : 1;
}

}  // namespace backend
}  // namespace rootguard
