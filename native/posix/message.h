// Messages between the controller and the launcher: one packet each, with descriptors attached.
#pragma once

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "posix/fd.h"

namespace rootguard::posix {

// A longer body travels in a memory file, which is attached last, behind a packet of one NUL.
constexpr size_t kLongestPacket = 16384;
constexpr size_t kMostAttached = 250;

struct Message {
  std::string body;
  std::vector<Fd> attached;
  // As the receiver numbers processes. Known only on a socket with SO_PASSCRED.
  pid_t sender = 0;
};

inline Fd memoryFile(const char* name, std::string_view bytes, unsigned flags = 0) {
  constexpr unsigned kCloseOnExec = 1;
  Fd file(sys([&] { return syscall(SYS_memfd_create, name, flags | kCloseOnExec); }));
  while (file && !bytes.empty()) {
    const Status written = sys([&] { return write(file.get(), bytes.data(), bytes.size()); });
    if (written < 0) return Fd(written);
    bytes.remove_prefix(written);
  }
  return file;
}

using ControlBuffer = std::array<char, CMSG_SPACE(sizeof(int) * (kMostAttached + 1)) + 64>;

inline Status sendMessage(int socket, std::string_view body, std::vector<int> attached = {}) {
  if (attached.size() > kMostAttached) return -EMFILE;
  Fd overflow(-EBADF);
  if (body.size() > kLongestPacket) {
    overflow = memoryFile("message", body);
    if (!overflow) return overflow.failure();
    attached.push_back(overflow.get());
    body = {"\0", 1};
  }
  iovec part{const_cast<char*>(body.data()), body.size()};
  alignas(cmsghdr) ControlBuffer control{};
  msghdr header{};
  header.msg_iov = &part;
  header.msg_iovlen = 1;
  if (!attached.empty()) {
    const size_t size = attached.size() * sizeof(int);
    header.msg_control = control.data();
    header.msg_controllen = CMSG_SPACE(size);
    auto* rights = reinterpret_cast<cmsghdr*>(control.data());
    rights->cmsg_level = SOL_SOCKET;
    rights->cmsg_type = SCM_RIGHTS;
    rights->cmsg_len = CMSG_LEN(size);
    std::memcpy(CMSG_DATA(rights), attached.data(), size);
  }
  return sys([&] { return sendmsg(socket, &header, MSG_NOSIGNAL); });
}

// Gives the packet's size, and 0 once the other end has closed.
inline Status receiveMessage(int socket, Message& message) {
  std::array<char, kLongestPacket> bytes;
  iovec part{bytes.data(), bytes.size()};
  alignas(cmsghdr) ControlBuffer control;
  msghdr header{};
  header.msg_iov = &part;
  header.msg_iovlen = 1;
  header.msg_control = control.data();
  header.msg_controllen = control.size();
  const Status size = sys([&] { return recvmsg(socket, &header, MSG_CMSG_CLOEXEC); });
  if (size <= 0) return size;

  message = {};
  for (size_t at = 0; at + sizeof(cmsghdr) <= header.msg_controllen;) {
    auto* item = reinterpret_cast<cmsghdr*>(control.data() + at);
    const auto* numbers = reinterpret_cast<const int*>(CMSG_DATA(item));
    const size_t length = item->cmsg_len - CMSG_LEN(0);
    if (item->cmsg_type == SCM_CREDENTIALS) message.sender = numbers[0];
    if (item->cmsg_type == SCM_RIGHTS) {
      for (size_t i = 0; i < length / sizeof(int); i++) message.attached.emplace_back(numbers[i]);
    }
    at += CMSG_SPACE(length);
  }
  if (size > 1 || bytes[0] != '\0' || message.attached.empty()) {
    message.body.assign(bytes.data(), size);
    return size;
  }
  const Fd overflow = std::move(message.attached.back());
  message.attached.pop_back();
  for (;;) {
    const auto offset = static_cast<off_t>(message.body.size());
    const Status got =
        sys([&] { return pread(overflow.get(), bytes.data(), bytes.size(), offset); });
    if (got <= 0) return got < 0 ? got : size;
    message.body.append(bytes.data(), got);
  }
}

}  // namespace rootguard::posix
