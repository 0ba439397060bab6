// Making a link takes two steps: an empty entry, and then its reparse point.
#include "entries.h"

#include <winioctl.h>

#include "operations.h"
#include "reparse.h"

namespace rootguard::backend {
namespace {

using namespace windows;

// An administrator holds the privilege to make symlinks, but switched off. This switches it on for
// one thread, as CreateSymbolicLink does. In Developer Mode it is not needed.
class SymlinkPrivilege {
 public:
  SymlinkPrivilege() : impersonating_(ImpersonateSelf(SecurityImpersonation) != 0) {
    HANDLE opened = nullptr;
    if (!impersonating_ ||
        OpenThreadToken(GetCurrentThread(), TOKEN_ADJUST_PRIVILEGES, FALSE, &opened) == 0) {
      return;
    }
    const Fd token(opened);
    TOKEN_PRIVILEGES wanted{1, {{{}, SE_PRIVILEGE_ENABLED}}};
    LookupPrivilegeValueW(nullptr, L"SeCreateSymbolicLinkPrivilege", &wanted.Privileges[0].Luid);
    AdjustTokenPrivileges(token.get(), FALSE, &wanted, 0, nullptr, nullptr);
  }
  SymlinkPrivilege(const SymlinkPrivilege&) = delete;
  SymlinkPrivilege& operator=(const SymlinkPrivilege&) = delete;
  ~SymlinkPrivilege() {
    if (impersonating_) RevertToSelf();
  }

 private:
  bool impersonating_;
};

}  // namespace

Status symlink(const Request& request, Outcome& outcome) {
  const auto says = widen({request.data().data(), request.data().size()});
  if (!says || says->find(u'\0') != std::u16string::npos) return UV__EINVAL;
  auto point = reparse::make(request.x != 0 ? reparse::kJunction : reparse::kSymlink, *says);
  if (!point) return UV__EINVAL;

  const SymlinkPrivilege privilege;
  const Found made = Walk(request, outcome)
                         .open({.access = FILE_GENERIC_WRITE,
                                .disposition = nt::kCreate,
                                .options = request.has(kDirectory) ? nt::kDirectoryFile : 0});
  if (!made) return made.failure();
  DWORD unused = 0;
  if (DeviceIoControl(made.get(), FSCTL_SET_REPARSE_POINT, point->data(),
                      static_cast<DWORD>(point->size()), nullptr, 0, &unused, nullptr) != 0) {
    return 0;
  }
  // libuv would turn FAT's answer into EISDIR.
  const Status status = GetLastError() == ERROR_INVALID_FUNCTION ? UV__ENOTSUP : win32(FALSE);
  discard(made);
  return status;
}

}  // namespace rootguard::backend
