#include "posix/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>

#include <array>
#include <cstdlib>
#include <string>

namespace rootguard::posix {
namespace {

// What cannot be written, because nobody reads any more, is dropped.
void writeAll(int fd, const char* bytes, size_t size) {
  while (size > 0) {
    const Status written = sys([&] { return write(fd, bytes, size); });
    if (written == -EAGAIN) {
      pollfd writable{fd, POLLOUT, 0};
      poll(&writable, 1, -1);
      continue;
    }
    if (written < 0) return;
    bytes += written;
    size -= written;
  }
}

void relay(const Fd& master, Fd input, const Fd& output) {
  constexpr char kEndOfFile = 4;
  std::array<char, 16384> bytes;
  std::string typed;
  const auto readFrom = [&](const Fd& fd) {
    return sys([&] { return read(fd.get(), bytes.data(), bytes.size()); });
  };
  for (;;) {
    std::array<pollfd, 2> ready{{
        {master.get(), static_cast<short>(typed.empty() ? POLLIN : POLLIN | POLLOUT), 0},
        {typed.empty() ? input.get() : -1, POLLIN, 0},
    }};
    if (sys([&] { return poll(ready.data(), ready.size(), -1); }) < 0) return;
    const Status shown = readFrom(master);
    if (shown > 0) writeAll(output.get(), bytes.data(), shown);
    if (shown <= 0 && shown != -EAGAIN) return;

    if (ready[1].revents != 0) {
      const Status got = readFrom(input);
      if (got > 0) typed.assign(bytes.data(), got);
      if (got <= 0 && got != -EAGAIN) {
        typed = kEndOfFile;
        input = Fd(-EBADF);
      }
    }
    if (typed.empty()) continue;
    const Status taken = sys([&] { return write(master.get(), typed.data(), typed.size()); });
    if (taken != -EAGAIN) typed.erase(0, taken < 0 ? typed.size() : taken);
  }
}

}  // namespace

Terminal openTerminal(int columns, int rows) {
  constexpr int kFlags = O_RDWR | O_NOCTTY | O_CLOEXEC;
  Fd master(sys([] { return open("/dev/ptmx", kFlags); }));
  if (!master) return {.slave = std::move(master)};
  const char* name =
      grantpt(master.get()) == 0 && unlockpt(master.get()) == 0 ? ptsname(master.get()) : nullptr;
  if (name == nullptr) return {.slave = Fd(-errno)};
  Fd slave(sys([&] { return open(name, kFlags); }));
  fcntl(master.get(), F_SETFL, O_NONBLOCK);
  resizeTerminal(master.get(), columns, rows);
#ifdef IUTF8
  termios modes{};
  if (tcgetattr(slave.get(), &modes) == 0) {
    modes.c_iflag |= IUTF8;
    tcsetattr(slave.get(), TCSANOW, &modes);
  }
#endif
  return {std::move(master), std::move(slave)};
}

Status resizeTerminal(int master, int columns, int rows) {
  winsize size{};
  size.ws_col = columns;
  size.ws_row = rows;
  return sys([&] { return ioctl(master, TIOCSWINSZ, &size); });
}

std::thread relayTerminal(int master, Fd input, Fd output) {
  Fd own(sys([&] { return fcntl(master, F_DUPFD_CLOEXEC, 0); }));
  return std::thread(relay, std::move(own), std::move(input), std::move(output));
}

}  // namespace rootguard::posix
