// A file's access control list, which on Windows does the work of a mode.
#include <vector>

#include "operations.h"
#include "walk.h"

namespace rootguard::backend {

using namespace windows;

Status copyAccess(const Request& request, Outcome& outcome) {
  if (!request.second.handle) return kClosed;
  const Found from = Walk(request, outcome).open({.access = READ_CONTROL});
  if (!from) return from.failure();
  // A list is at most 64 KiB, and its header comes before it.
  std::vector<char> list(size_t{65} * 1024);
  DWORD size = 0;
  if (GetKernelObjectSecurity(from.get(), DACL_SECURITY_INFORMATION, list.data(),
                              static_cast<DWORD>(list.size()), &size) == 0) {
    return GetLastError() == ERROR_INVALID_FUNCTION ? UV__ENOTSUP : win32(FALSE);
  }
  // Without this request, the copy would stop inheriting later changes from its directory.
  SECURITY_DESCRIPTOR_CONTROL control = 0;
  GetSecurityDescriptorControl(list.data(), &control, &size);
  if ((control & SE_DACL_AUTO_INHERITED) != 0) {
    SetSecurityDescriptorControl(list.data(), SE_DACL_AUTO_INHERIT_REQ, SE_DACL_AUTO_INHERIT_REQ);
  }
  const Fd to = reopen(rawOf(*request.second.handle), WRITE_DAC);
  if (!to) return to.failure();
  return win32(SetKernelObjectSecurity(to.get(), DACL_SECURITY_INFORMATION, list.data()));
}

}  // namespace rootguard::backend
