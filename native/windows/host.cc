// uv.h must come before windows.h, since it needs the newer Winsock.
#include <uv.h>

#include <bit>

#include "host.h"

namespace rootguard::windows::host {
namespace {

// Looked up and not imported, so that a runtime which lacks one can still load the addon.
template <typename Function>
Function* find(const char* name) {
  return std::bit_cast<Function*>(GetProcAddress(GetModuleHandleW(nullptr), name));
}

}  // namespace

int translate(DWORD error) {
  static auto* const call = find<decltype(uv_translate_sys_error)>("uv_translate_sys_error");
  return call != nullptr ? call(static_cast<int>(error)) : UV_UNKNOWN;
}

int openDescriptor(HANDLE file) {
  static auto* const call = find<decltype(uv_open_osfhandle)>("uv_open_osfhandle");
  if (call == nullptr) return UV_ENOSYS;
  const int descriptor = call(file);
  return descriptor < 0 ? UV_EMFILE : descriptor;
}

int closeDescriptor(int descriptor) {
  static auto* const call = find<decltype(uv_fs_close)>("uv_fs_close");
  // Without a callback the call is synchronous, and needs neither a loop nor cleaning up.
  uv_fs_t request;
  return call != nullptr ? call(nullptr, &request, descriptor, nullptr) : UV_ENOSYS;
}

}  // namespace rootguard::windows::host
