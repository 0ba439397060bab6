// Roots, and what is done to a handle as a whole.
#include "held.h"
#include "names.h"
#include "operations.h"

namespace rootguard {

using namespace windows;

int Handle::close() {
  if (raw_ == kNone) return 0;
  Fd fd(rawOf(*this));
  raw_ = kNone;
  return static_cast<int>(fd.close());
}

Status Held::finish() {
  unlock();
  if (descriptor_ < 0) return close();
  disown();
  return host::closeDescriptor(std::exchange(descriptor_, -1));
}

void Held::forget() {
  descriptor_ = -1;
  lock_ = Lock::kNone;
  disown();
}

Status Held::descriptor() {
  const std::scoped_lock guard(mutex_);
  if (descriptor_ < 0) descriptor_ = host::openDescriptor(rawOf(*this));
  return descriptor_;
}

namespace backend {

// The path is trusted, so this alone follows reparse points.
Status openRoot(const Request& request, Outcome& outcome) {
  const auto path = toKernelPath(widen(request.target.path).value_or(u""));
  if (!path) return UV__EINVAL;
  if (path->size() > nt::kLongestString) return UV__ENAMETOOLONG;
  const nt::String name(*path);
  const nt::Object object(nullptr, name, nt::kCaseInsensitive);
  HANDLE opened = nullptr;
  nt::IoStatus io;
  Status status =
      toStatus(nt::NtCreateFile(&opened, FILE_READ_ATTRIBUTES | SYNCHRONIZE, &object, &io, nullptr,
                                0, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE,
                                nt::kOpen, nt::kSynchronous | nt::kBackupIntent, nullptr, 0));
  if (status < 0) return status;
  Fd fd(opened);
  nt::Basic basic{};
  status = toStatus(nt::query(opened, nt::FileClass::kBasic, basic));
  if (status < 0) return status;
  if ((basic.attributes & FILE_ATTRIBUTE_DIRECTORY) == 0) return UV__ENOTDIR;

  // A disk that has no serial number leaves it zero, as in Node.
  struct {
    int64_t created;
    ULONG serial;
    std::array<ULONG, 3> label;
  } volume{};
  nt::query(opened, nt::VolumeClass::kVolume, volume);
  outcome.fields = Fields{};
  outcome.handle = std::make_shared<Held>(std::move(fd), Volume{.device = volume.serial});
  return 0;
}

Status close(const Request& request, Outcome& /*outcome*/) {
  return request.target.handle.use_count() > 1 ? 0 : Held::of(request).finish();
}

Status disown(const Request& request, Outcome& /*outcome*/) {
  Held::of(request).forget();
  return 0;
}

Status descriptor(const Request& request, Outcome& /*outcome*/) {
  return Held::of(request).descriptor();
}

Status lock(const Request& request, Outcome& /*outcome*/) {
  return Held::of(request).lock(request.has(kShared));
}

}  // namespace backend
}  // namespace rootguard
