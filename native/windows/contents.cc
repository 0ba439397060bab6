// Reading and writing the bytes of a file.
#include "contents.h"

#include <algorithm>

#include "open.h"
#include "operations.h"

namespace rootguard::windows {
namespace {

// Shares refuse much larger transfers for want of kernel memory.
constexpr size_t kMostAtOnce = size_t{16} * 1024 * 1024;

// `call` is ReadFile or WriteFile.
template <typename Call, typename Byte>
Status transfer(Call call, HANDLE file, std::span<Byte> bytes, int64_t position) {
  // Unlike pread and pwrite, a transfer at a position moves the handle's own offset.
  LARGE_INTEGER offset{};
  const bool restores = position >= 0 && SetFilePointerEx(file, {}, &offset, FILE_CURRENT) != 0;
  Status done = 0;
  while (done >= 0 && static_cast<size_t>(done) < bytes.size()) {
    OVERLAPPED at{};
    at.Offset = static_cast<DWORD>(position + done);
    at.OffsetHigh = static_cast<DWORD>(static_cast<uint64_t>(position + done) >> 32U);
    const auto size = static_cast<DWORD>(std::min<size_t>(bytes.size() - done, kMostAtOnce));
    DWORD count = 0;
    if (call(file, &bytes[done], size, &count, position >= 0 ? &at : nullptr) == 0) {
      const DWORD error = GetLastError();
      if (error != ERROR_HANDLE_EOF) done = host::translate(error);
    }
    if (count == 0) break;
    if (done >= 0) done += count;
  }
  if (restores) SetFilePointerEx(file, offset, nullptr, FILE_BEGIN);
  return done;
}

}  // namespace

Status readFully(HANDLE file, std::span<char> room, int64_t position) {
  return transfer(ReadFile, file, room, position);
}

Status writeAll(HANDLE file, std::span<const char> data, int64_t position) {
  const Status count = transfer(WriteFile, file, data, position);
  return count >= 0 && static_cast<size_t>(count) < data.size() ? UV__EIO : count;
}

}  // namespace rootguard::windows

namespace rootguard::backend {

using namespace windows;

Status read(const Request& request, Outcome& /*outcome*/) {
  return readFully(rawOf(*request.target.handle), request.buffer, static_cast<int64_t>(request.x));
}

Status write(const Request& request, Outcome& /*outcome*/) {
  return writeAll(rawOf(*request.target.handle), request.data(), static_cast<int64_t>(request.x));
}

Status sync(const Request& request, Outcome& /*outcome*/) {
  const Handle& handle = *request.target.handle;
  if (FlushFileBuffers(rawOf(handle)) != 0) return 0;
  // A flush takes the right to write, which a handle that was opened for reading lacks.
  if (GetLastError() != ERROR_ACCESS_DENIED) return win32(FALSE);
  Facts facts;
  const bool isKnown = inspect(rawOf(handle), handle.volume(), facts) == 0;
  // A read-only file refuses that right, so it stops being one while it is opened again.
  const Fd changer = isKnown && facts.stat.isFile() && facts.has(FILE_ATTRIBUTE_READONLY)
                         ? reopen(rawOf(handle), FILE_WRITE_ATTRIBUTES)
                         : Fd(Status{0});
  if (changer) setReadOnly(changer.get(), facts, false);
  const Fd writer = reopen(rawOf(handle), FILE_APPEND_DATA);
  if (changer) setReadOnly(changer.get(), facts, true);
  const Status status = writer ? win32(FlushFileBuffers(writer.get())) : writer.failure();
  // Many disks and all shares cannot flush a directory, and there is no other call to make.
  const bool isDirectory = isKnown && facts.stat.isDirectory();
  return isDirectory && status != UV__EIO && status != UV__ENOSPC ? 0 : status;
}

Status readFile(const Request& request, Outcome& outcome) {
  Walk walk(request, outcome);
  const Found file = openChecked(walk, request.flags | kRead | kFile, 0666);
  if (!file) return file.failure();
  const Stat& found = file.facts.stat;
  report(found, outcome);
  if (static_cast<double>(found.size) > request.x) return UV__EFBIG;
  char* room = outcome.bytes.allocate(found.size);
  if (room == nullptr) return kNoMemory;
  const Status count = readFully(file.get(), {room, static_cast<size_t>(found.size)}, -1);
  if (count >= 0) outcome.bytes.view = {room, static_cast<size_t>(count)};
  return count;
}

Status writeFile(const Request& request, Outcome& outcome) {
  Walk walk(request, outcome);
  Found file = openChecked(walk, request.flags | kWrite, request.x);
  if (!file) return file.failure();
  Status status = request.has(kTruncate) ? emptyFile(file, request.flags) : 0;
  if (status >= 0) status = writeAll(file.get(), request.data(), -1);
  if (status >= 0 && request.has(kDurable)) status = win32(FlushFileBuffers(file.get()));
  return status < 0 ? status : file.fd.close();
}

}  // namespace rootguard::backend
