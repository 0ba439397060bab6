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

void relay(const Fd& master, Relay ends) {
  constexpr char kEndOfFile = 4;
  // More than a terminal holds. A process that was left behind may go on writing for ever.
  Status leftToShow = 1 << 18;
  std::array<char, 16384> bytes;
  std::string typed;
  const auto readFrom = [&](const Fd& fd) {
    return sys([&] { return read(fd.get(), bytes.data(), bytes.size()); });
  };
  while (leftToShow > 0) {
    std::array<pollfd, 3> ready{{
        {master.get(), static_cast<short>(typed.empty() ? POLLIN : POLLIN | POLLOUT), 0},
        {typed.empty() ? ends.input.get() : -1, POLLIN, 0},
        {ends.control.get(), POLLIN, 0},
    }};
    if (sys([&] { return poll(ready.data(), ready.size(), -1); }) < 0) return;
    const bool hasExited = ready[2].revents != 0;
    const Status shown = readFrom(master);
    if (shown > 0) writeAll(ends.output.get(), bytes.data(), shown);
    if (shown <= 0 && (hasExited || shown != -EAGAIN)) return;
    if (hasExited) {
      leftToShow -= shown;
      continue;
    }

    if (ready[1].revents != 0) {
      const Status got = readFrom(ends.input);
      if (got > 0) typed.assign(bytes.data(), got);
      if (got <= 0 && got != -EAGAIN) {
        typed = kEndOfFile;
        ends.input = Fd(-EBADF);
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

std::thread relayTerminal(int master, Relay ends) {
  Fd own(sys([&] { return fcntl(master, F_DUPFD_CLOEXEC, 0); }));
  return std::thread(relay, std::move(own), std::move(ends));
}

}  // namespace rootguard::posix
