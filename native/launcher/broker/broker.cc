#include "launcher/broker/broker.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <atomic>
#include <thread>

#include "launcher/broker/calls.h"
#include "launcher/processes.h"

namespace rootguard::launcher {
namespace {

// The path in an argument, and the one that follows a directory's descriptor.
Name path(const Call& call, size_t index) { return {AT_FDCWD, call[index]}; }
Name pathAt(const Call& call, size_t index) { return {call.number(index), call[index + 1]}; }

// The file that a call's first arguments name.
Place followed(Broker& b, const Call& c) { return find(b, c, path(c, 0), 0); }
Place itself(Broker& b, const Call& c) { return find(b, c, path(c, 0), AT_SYMLINK_NOFOLLOW); }
Place opened(Broker& b, const Call& c) { return findHeld(b, c, c.number(0)); }
Place timed(Broker& b, const Call& c, int flags) {
  return c[1] == 0 ? opened(b, c) : find(b, c, pathAt(c, 0), flags);
}

Status forgetCommonMask(Broker& broker) {
  broker.commonMask.reset();
  return kProceed;
}

// These can also name a group, or all of a user's processes.
Status checkPriority(Broker& broker, const Call& call, int ofProcess) {
  return call.number(0) == ofProcess ? checkProcess(broker, call, call.number(1)) : -EPERM;
}

constexpr int kFchmodat2 = 452;

#define ON(call, ...)                                                                \
  Handler {                                                                          \
    call, []([[maybe_unused]] Broker& b, [[maybe_unused]] const Call& c) -> Status { \
      return __VA_ARGS__;                                                            \
    }                                                                                \
  }

constexpr Handler kHandlers[] = {
    ON(SYS_openat, openFile(b, c, pathAt(c, 0), c.number(2), c[3])),
    ON(SYS_faccessat, checkAccess(b, c, pathAt(c, 0), c.number(2), 0)),
    ON(SYS_faccessat2, checkAccess(b, c, pathAt(c, 0), c.number(2), c.number(3))),
    ON(SYS_execve, checkProgram(b, c, path(c, 0), 0)),
    ON(SYS_execveat, checkProgram(b, c, pathAt(c, 0), c.number(4))),

    ON(SYS_mkdirat, makeDirectory(b, c, pathAt(c, 0), c[2])),
    ON(SYS_mknodat, makeNode(b, c, pathAt(c, 0), c[2])),
    ON(SYS_symlinkat, makeSymlink(b, c, c[0], pathAt(c, 1))),
    ON(SYS_linkat, makeLink(b, c, pathAt(c, 0), pathAt(c, 2), c.number(4))),
    ON(SYS_unlinkat, removeEntry(b, c, pathAt(c, 0), c.number(2))),
    ON(SYS_renameat, renameEntry(b, c, pathAt(c, 0), pathAt(c, 2), 0)),
    ON(SYS_renameat2, renameEntry(b, c, pathAt(c, 0), pathAt(c, 2), c[4])),
    ON(SYS_umask, forgetCommonMask(b)),

    ON(SYS_fchmod, changeMode(b, opened(b, c), c[1])),
    ON(SYS_fchmodat, changeMode(b, find(b, c, pathAt(c, 0), 0), c[2])),
    ON(kFchmodat2, changeMode(b, find(b, c, pathAt(c, 0), c.number(3)), c[2])),
    ON(SYS_fchown, changeOwner(b, opened(b, c), c[1], c[2])),
    ON(SYS_fchownat, changeOwner(b, find(b, c, pathAt(c, 0), c.number(4)), c[2], c[3])),
    ON(SYS_utimensat, changeTimes(b, c, timed(b, c, c.number(3)), c[2], Times::kNanoseconds)),
    ON(SYS_truncate, changeSize(b, followed(b, c), c[1])),
    ON(SYS_setxattr, setAttribute(b, c, followed(b, c))),
    ON(SYS_lsetxattr, setAttribute(b, c, itself(b, c))),
    ON(SYS_fsetxattr, setAttribute(b, c, opened(b, c))),
    ON(SYS_removexattr, removeAttribute(b, c, followed(b, c))),
    ON(SYS_lremovexattr, removeAttribute(b, c, itself(b, c))),
    ON(SYS_fremovexattr, removeAttribute(b, c, opened(b, c))),
    ON(SYS_getxattr, getAttribute(b, c, followed(b, c))),
    ON(SYS_lgetxattr, getAttribute(b, c, itself(b, c))),
    ON(SYS_listxattr, listAttributes(b, c, followed(b, c))),
    ON(SYS_llistxattr, listAttributes(b, c, itself(b, c))),

    ON(SYS_inotify_init1, b.watches.create(c, c.number(0))),
    ON(SYS_inotify_add_watch, b.watches.add(b, c)),

    ON(SYS_socket, b.sockets.create(b, c)),
    ON(SYS_bind, b.sockets.bind(b, c)),
    ON(SYS_listen, b.sockets.listen(b, c)),
    ON(SYS_connect, b.sockets.connect(b, c)),

    ON(SYS_kill, checkKill(b, c, c.number(0), c.number(1))),
    ON(SYS_tkill, checkProcess(b, c, c.number(0))),
    ON(SYS_tgkill, checkProcess(b, c, c.number(0))),
    ON(SYS_rt_sigqueueinfo, checkProcess(b, c, c.number(0))),
    ON(SYS_rt_tgsigqueueinfo, checkProcess(b, c, c.number(0))),
    // The filter sends only F_SETOWN.
    ON(SYS_fcntl, checkOwner(b, c, c.number(2))),
    ON(SYS_prlimit64, checkProcess(b, c, c.number(0))),
    ON(SYS_sched_setaffinity, checkProcess(b, c, c.number(0))),
    ON(SYS_sched_setparam, checkProcess(b, c, c.number(0))),
    ON(SYS_sched_setscheduler, checkProcess(b, c, c.number(0))),
    ON(SYS_sched_setattr, checkProcess(b, c, c.number(0))),
    ON(SYS_setpriority, checkPriority(b, c, PRIO_PROCESS)),
    ON(SYS_ioprio_set, checkPriority(b, c, 1)),
    // These come here only so that they stop when the broker does.
    ON(SYS_setsid, kProceed),
    ON(SYS_setpgid, kProceed),

#ifdef __x86_64__
    ON(SYS_open, openFile(b, c, path(c, 0), c.number(1), c[2])),
    ON(SYS_creat, openFile(b, c, path(c, 0), O_CREAT | O_WRONLY | O_TRUNC, c[1])),
    ON(SYS_access, checkAccess(b, c, path(c, 0), c.number(1), 0)),
    ON(SYS_mkdir, makeDirectory(b, c, path(c, 0), c[1])),
    ON(SYS_mknod, makeNode(b, c, path(c, 0), c[1])),
    ON(SYS_symlink, makeSymlink(b, c, c[0], path(c, 1))),
    ON(SYS_link, makeLink(b, c, path(c, 0), path(c, 1), 0)),
    ON(SYS_unlink, removeEntry(b, c, path(c, 0), 0)),
    ON(SYS_rmdir, removeEntry(b, c, path(c, 0), AT_REMOVEDIR)),
    ON(SYS_rename, renameEntry(b, c, path(c, 0), path(c, 1), 0)),
    ON(SYS_chmod, changeMode(b, followed(b, c), c[1])),
    ON(SYS_chown, changeOwner(b, followed(b, c), c[1], c[2])),
    ON(SYS_lchown, changeOwner(b, itself(b, c), c[1], c[2])),
    ON(SYS_utime, changeTimes(b, c, followed(b, c), c[1], Times::kSeconds)),
    ON(SYS_utimes, changeTimes(b, c, followed(b, c), c[1], Times::kMicroseconds)),
    ON(SYS_futimesat, changeTimes(b, c, timed(b, c, 0), c[2], Times::kMicroseconds)),
    ON(SYS_inotify_init, b.watches.create(c, 0)),
#endif
};

std::atomic<bool> isStopped = false;

void answerCalls(const Policy* policy, const Fd& listener, pid_t server, uint16_t proxyPort) {
  Broker broker(*policy, server, proxyPort);
  // Since Linux 6.6, the broker can run on the processor that its caller has just left.
  constexpr unsigned kSetFlags = _IOW('!', 4, uint64_t);
  syscall(SYS_ioctl, listener.get(), kSetFlags, 1);
  for (;;) {
    seccomp_notif notice{};
    const bool hasCome = ioctl(listener.get(), SECCOMP_IOCTL_NOTIF_RECV, &notice) == 0;
    // Once the last confined process has ended, the kernel no longer waits for a call.
    pollfd unused{listener.get(), 0, 0};
    while (isStopped || (!hasCome && poll(&unused, 1, 0) > 0)) pause();
    if (!hasCome) continue;
    const Call call(listener.get(), notice);
    Status result = -ENOSYS;
    for (const Handler& handler : kHandlers) {
      if (handler.call == notice.data.nr) result = handler.handle(broker, call);
    }
    call.answer(result);
  }
}

}  // namespace

Broker::Broker(const Policy& policy, pid_t server, uint16_t proxyPort)
    : policy(policy), server(server), rules(policy), sockets(proxyPort), commonMask(umask(0)) {}

bool Broker::isMember(pid_t pid) const { return descendsFrom(pid, server); }

mode_t Broker::masked(const Call& call, mode_t mode) const {
  if (commonMask) return mode & ~*commonMask;
  return mode & ~numberAfter(readSmallFile(call.inProc("status")), "\nUmask:\t", 8);
}

std::span<const Handler> handlers() { return kHandlers; }

void startBroker(const Policy& policy, Fd listener, pid_t server, uint16_t proxyPort) {
  std::thread(answerCalls, &policy, std::move(listener), server, proxyPort).detach();
}

void stopBroker() { isStopped = true; }

}  // namespace rootguard::launcher
