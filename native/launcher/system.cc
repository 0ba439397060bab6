#include "launcher/system.h"

#include <dirent.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>

namespace rootguard::launcher {

Fd openAt(int directory, const std::string& path, int flags, mode_t mode) {
  return Fd(sys([&] { return openat(directory, path.c_str(), flags | O_CLOEXEC, mode); }));
}

Fd openWithoutLinks(int directory, const std::string& path, int flags) {
  open_how how{};
  how.flags = flags | O_PATH | O_CLOEXEC;
  how.resolve = RESOLVE_NO_SYMLINKS;
  return Fd(sys([&] { return syscall(SYS_openat2, directory, path.c_str(), &how, sizeof how); }));
}

Fd duplicate(int fd) {
  return Fd(sys([&] { return fcntl(fd, F_DUPFD_CLOEXEC, 0); }));
}

std::string pathTo(const Fd& fd) { return "/proc/self/fd/" + std::to_string(fd.get()); }

std::string readLink(int directory, const std::string& path) {
  std::array<char, PATH_MAX> target;
  const ssize_t size = readlinkat(directory, path.c_str(), target.data(), target.size());
  if (size <= 0 || size == PATH_MAX) return {};
  return {target.data(), static_cast<size_t>(size)};
}

std::string readSmallFile(const std::string& path) {
  const Fd file = openAt(AT_FDCWD, path, O_RDONLY);
  if (!file) return {};
  std::array<char, 4096> bytes;
  const Status size = sys([&] { return read(file.get(), bytes.data(), bytes.size()); });
  return {bytes.data(), static_cast<size_t>(std::max<Status>(size, 0))};
}

Status writeSmallFile(int directory, const std::string& path, std::string_view text) {
  const Fd file = openAt(directory, path, O_WRONLY);
  if (!file) return file.failure();
  return sys([&] { return write(file.get(), text.data(), text.size()); });
}

std::vector<std::string> namesIn(const Fd& directory) {
  std::vector<std::string> names;
  alignas(dirent) std::array<char, 32768> records;
  while (directory) {
    const long size = syscall(SYS_getdents64, directory.get(), records.data(), records.size());
    if (size <= 0) break;
    for (long at = 0; at < size;) {
      const auto* entry = reinterpret_cast<const dirent*>(records.data() + at);
      const std::string_view name = entry->d_name;
      if (name != "." && name != "..") names.emplace_back(name);
      at += entry->d_reclen;
    }
  }
  return names;
}

int64_t numberIn(std::string_view text, int base) {
  int64_t number = -1;
  std::from_chars(text.begin(), text.end(), number, base);
  return number;
}

int64_t numberAfter(std::string_view text, std::string_view label, int base) {
  const size_t at = text.find(label);
  return at == std::string_view::npos ? -1 : numberIn(text.substr(at + label.size()), base);
}

std::vector<std::string_view> namesOf(std::string_view path) {
  std::vector<std::string_view> names;
  for (size_t start = 0; start < path.size();) {
    const size_t end = std::min(path.find('/', start), path.size());
    if (end > start) names.push_back(path.substr(start, end - start));
    start = end + 1;
  }
  return names;
}

bool isWithin(std::string_view path, std::string_view top) {
  return path.starts_with(top) && (path.size() == top.size() || path[top.size()] == '/');
}

Status dropCapabilities() {
  // Only a privileged process can empty its bounding set. For others, no_new_privs is enough.
  for (int capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0; capability++) {
  }
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0) return -errno;
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> none{};
  return sys([&] { return syscall(SYS_capset, &header, none.data()); });
}

}  // namespace rootguard::launcher
