#include "launcher/broker/call.h"

#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <array>
#include <atomic>
#include <climits>
#include <csignal>
#include <cstring>
#include <memory>

namespace rootguard::launcher {
namespace {

iovec remote(uint64_t address, size_t size) {
  return {reinterpret_cast<void*>(address), size};  // NOLINT(performance-no-int-to-ptr)
}

// Interrupts this thread's blocking calls a few times a second, for as long as it exists.
class Ticker {
 public:
  Ticker() {
    struct sigaction action{};
    action.sa_handler = [](int) {};
    sigaction(SIGALRM, &action, nullptr);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);
    pthread_sigmask(SIG_UNBLOCK, &alarm, nullptr);
    // The kernel's sigevent, whose thread field the C libraries name differently.
    constexpr int kToThread = 4;
    std::array<int, 16> event{0, 0, SIGALRM, kToThread, static_cast<int>(syscall(SYS_gettid))};
    syscall(SYS_timer_create, CLOCK_MONOTONIC, event.data(), &timer_);
    constexpr timespec kPeriod{.tv_sec = 0, .tv_nsec = 200'000'000};
    const itimerspec every{kPeriod, kPeriod};
    syscall(SYS_timer_settime, timer_, 0, &every, nullptr);
  }
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;
  ~Ticker() { syscall(SYS_timer_delete, timer_); }

 private:
  int timer_ = -1;
};

constexpr int kMostBlockedCalls = 1024;
std::atomic<int> blockedCalls = 0;

struct BlockedCall {
  Call call;
  std::function<Status(const Call&)> work;
};

void* finishCall(void* given) {
  std::unique_ptr<BlockedCall> blocked(static_cast<BlockedCall*>(given));
  const Call call = blocked->call;
  const Ticker ticker;
  Status result = -EINTR;
  while (result == -EINTR && call.isWaiting()) result = blocked->work(call);
  blocked.reset();
  call.answer(result);
  blockedCalls--;
  return nullptr;
}

}  // namespace

std::string Call::inProc(std::string_view entry) const {
  return ("/proc/" + std::to_string(thread()) + "/").append(entry);
}

pid_t Call::process() const {
  return static_cast<pid_t>(numberAfter(readSmallFile(inProc("status")), "\nTgid:\t"));
}

Fd Call::descriptor(int fd) const {
  Fd found = openAt(AT_FDCWD, inProc(fd == AT_FDCWD ? "cwd" : "fd/" + std::to_string(fd)), O_PATH);
  return found.failure() == -ENOENT ? Fd(-EBADF) : std::move(found);
}

bool Call::isWaiting() const {
  uint64_t id = notice_.id;
  return sys([&] { return ioctl(listener_, SECCOMP_IOCTL_NOTIF_ID_VALID, &id); }) == 0;
}

Status Call::read(uint64_t address, void* into, size_t size) const {
  const iovec here{into, size};
  const iovec there = remote(address, size);
  const ssize_t got = process_vm_readv(thread(), &here, 1, &there, 1, 0);
  if (got < 0) return -errno;
  return std::cmp_equal(got, size) ? 0 : -EFAULT;
}

Status Call::readText(uint64_t address, std::string& into) const {
  // A piece never crosses into the next page, which may not be mapped.
  constexpr size_t kPiece = 512;
  std::array<char, kPiece> piece;
  for (into.clear(); into.size() < PATH_MAX;) {
    const uint64_t at = address + into.size();
    const size_t size = kPiece - at % kPiece;
    if (const Status failure = read(at, piece.data(), size)) return failure;
    const size_t length = strnlen(piece.data(), size);
    into.append(piece.data(), length);
    if (length < size) break;
  }
  return into.size() < PATH_MAX ? 0 : -ENAMETOOLONG;
}

Status Call::write(uint64_t address, const void* from, size_t size) const {
  const iovec here{const_cast<void*>(from), size};
  const iovec there = remote(address, size);
  if (!isWaiting()) return -ESRCH;
  return std::cmp_equal(process_vm_writev(thread(), &here, 1, &there, 1, 0), size) ? 0 : -EFAULT;
}

void Call::answer(Status result) const {
  if (result == kAnswered) return;
  seccomp_notif_resp response{};
  response.id = notice_.id;
  if (result == kProceed) {
    response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  } else if (result < 0) {
    response.error = static_cast<int32_t>(result);
  } else {
    response.val = result;
  }
  sys([&] { return ioctl(listener_, SECCOMP_IOCTL_NOTIF_SEND, &response); });
}

Status Call::give(const Fd& fd, bool closeOnExec, int* given) const {
  if (!fd) return fd.failure();
  seccomp_notif_addfd request{};
  request.id = notice_.id;
  request.flags = SECCOMP_ADDFD_FLAG_SEND;
  request.srcfd = fd.get();
  request.newfd_flags = closeOnExec ? O_CLOEXEC : 0;
  // If this were interrupted, the caller would be answered without its descriptor.
  sigset_t every;
  sigset_t before;
  sigfillset(&every);
  pthread_sigmask(SIG_BLOCK, &every, &before);
  const Status number = sys([&] { return ioctl(listener_, SECCOMP_IOCTL_NOTIF_ADDFD, &request); });
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (given != nullptr) *given = static_cast<int>(number);
  return number < 0 ? number : kAnswered;
}

Status Call::later(std::function<Status(const Call&)> work) const {
  auto blocked = std::make_unique<BlockedCall>(BlockedCall{*this, std::move(work)});
  pthread_t thread{};
  if (++blockedCalls > kMostBlockedCalls ||
      pthread_create(&thread, nullptr, finishCall, blocked.get()) != 0) {
    blockedCalls--;
    return -EAGAIN;
  }
  static_cast<void>(blocked.release());  // NOLINT(bugprone-unused-return-value): the thread owns it
  pthread_detach(thread);
  return kAnswered;
}

}  // namespace rootguard::launcher
