#include "stat.h"

#include <winioctl.h>

#include <algorithm>
#include <cmath>

#include "reparse.h"

namespace rootguard::windows {
namespace {

// File times count tenths of a microsecond from 1601.
constexpr int64_t kTicksPerSecond = 10'000'000;
constexpr int64_t kSecondsBefore1970 = 11'644'473'600;

Time fromFileTime(int64_t ticks) {
  return {(ticks / kTicksPerSecond) - kSecondsBefore1970, (ticks % kTicksPerSecond) * 100};
}

Status readReparsePoint(HANDLE file, std::string& buffer) {
  buffer.resize(reparse::kLargest);
  DWORD size = 0;
  const Status status = win32(DeviceIoControl(file, FSCTL_GET_REPARSE_POINT, nullptr, 0,
                                              buffer.data(), reparse::kLargest, &size, nullptr));
  buffer.resize(size);
  return status;
}

}  // namespace

int64_t toFileTime(double seconds) {
  // Zero and below mean "leave it" and "stop updating it".
  const double whole = std::clamp(std::floor(seconds), 1.0 - kSecondsBefore1970, 9e11);
  const double fraction = std::clamp(seconds - whole, 0.0, 1.0);
  return ((static_cast<int64_t>(whole) + kSecondsBefore1970) * kTicksPerSecond) +
         static_cast<int64_t>(fraction * kTicksPerSecond);
}

unsigned typeOf(ULONG attributes, ULONG tag) {
  const unsigned tagged =
      (attributes & FILE_ATTRIBUTE_REPARSE_POINT) != 0 ? reparse::typeOf(tag) : 0;
  if (tagged != 0) return tagged;
  return (attributes & FILE_ATTRIBUTE_DIRECTORY) != 0 ? 004 : 010;
}

Status inspect(HANDLE file, const Volume& volume, Facts& facts) {
  nt::All all{};
  Status status = toStatus(nt::apartFromName(nt::query(file, nt::FileClass::kAll, all)));
  facts.basic = all.basic;
  std::string point;
  if (status == 0 && facts.has(FILE_ATTRIBUTE_REPARSE_POINT))
    status = readReparsePoint(file, point);
  if (status < 0) return status;

  facts.isUnlinked = all.deletePending != 0;
  facts.says = reparse::targetOf(point);
  const unsigned type = typeOf(all.basic.attributes, reparse::tagOf(point));
  Stat& stat = facts.stat;
  stat = {.dev = static_cast<int64_t>(volume.device),
          .mode = (type << kTypeShift) | (facts.has(FILE_ATTRIBUTE_READONLY) ? 0444U : 0666U),
          .nlink = all.links,
          .blksize = 4096,
          .ino = all.index,
          .blocks = all.allocated / 512,
          .atime = fromFileTime(all.basic.accessed),
          .mtime = fromFileTime(all.basic.written),
          .ctime = fromFileTime(all.basic.changed),
          .birthtime = fromFileTime(all.basic.created)};
  if (stat.isFile()) stat.size = all.size;
  if (facts.says) stat.size = static_cast<int64_t>(facts.says->size());
  return 0;
}

Status setReadOnly(HANDLE file, const Facts& facts, bool readOnly) {
  // NORMAL is ignored beside any other attribute, and keeps the value from being zero.
  nt::Basic basic{};
  basic.attributes = (facts.basic.attributes & ~ULONG{FILE_ATTRIBUTE_READONLY}) |
                     FILE_ATTRIBUTE_NORMAL | (readOnly ? FILE_ATTRIBUTE_READONLY : 0);
  return toStatus(nt::set(file, nt::FileClass::kBasic, basic));
}

}  // namespace rootguard::windows
