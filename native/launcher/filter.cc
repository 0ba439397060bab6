#include "launcher/filter.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <span>

#include "launcher/broker/broker.h"
#include "launcher/harmless-calls.h"

namespace rootguard::launcher {
namespace {

#if defined(__x86_64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_X86_64;
constexpr uint32_t kAddKeyOf32Bits = 286;
#elif defined(__aarch64__)
constexpr uint32_t kArchitecture = AUDIT_ARCH_AARCH64;
constexpr uint32_t kAddKeyOf32Bits = 309;
#endif

// A piece of a filter. Every way through it ends in a verdict.
using Code = std::vector<sock_filter>;

Code operator+(Code first, const Code& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Code step(uint16_t operation, uint32_t operand) { return {{operation, 0, 0, operand}}; }
Code allow() { return step(BPF_RET, SECCOMP_RET_ALLOW); }
Code notify() { return step(BPF_RET, SECCOMP_RET_USER_NOTIF); }
Code refuse(int error) { return step(BPF_RET, SECCOMP_RET_ERRNO | error); }
Code pretend() { return refuse(0); }
Code load(size_t offset) { return step(BPF_LD | BPF_W | BPF_ABS, offset); }
Code keepBits(uint32_t bits) { return step(BPF_ALU | BPF_AND, bits); }

// The lower half. Each argument that is tested here is one of which the kernel reads no more.
Code argument(int index) { return load(offsetof(seccomp_data, args) + index * sizeof(uint64_t)); }

// Runs `then` if the value that was loaded passes the test, and else what follows.
Code when(uint16_t test, uint32_t operand, const Code& then) {
  const auto operation = static_cast<uint16_t>(BPF_JMP | test);
  if (then.size() <= UINT8_MAX) {
    return Code{{operation, 0, static_cast<uint8_t>(then.size()), operand}} + then;
  }
  return Code{{operation, 1, 0, operand}} + step(BPF_JMP | BPF_JA, then.size()) + then;
}

Code whenAnyOf(std::initializer_list<uint32_t> values, const Code& then) {
  Code code;
  for (const uint32_t value : values) code = code + when(BPF_JEQ, value, then);
  return code;
}

Code ioctlRule(const Filtering& filtering) {
  constexpr uint32_t kClone = 0x40049409, kCloneRange = 0x4020940d, kGetFlags = 0x80086601,
                     kGetAttributes = 0x801c581f, kMapExtents = 0xc020660b;
  // TCGETS2 and the three forms of TCSETS2, whose structure the C libraries do not declare.
  constexpr uint32_t kGetModes = 0x802c542a, kSetModes = 0x402c542b;
  // Most requests of file systems need no more than a descriptor for reading, as chattr's do. A
  // terminal may be the controller's own, so none of these types into it, takes it or closes it.
  return argument(1) +
         whenAnyOf({TCGETS,         TCSETS,         TCSETSW,       TCSETSF,        kGetModes,
                    kSetModes,      kSetModes + 1,  kSetModes + 2, TCSBRK,         TCFLSH,
                    TIOCGWINSZ,     TIOCSWINSZ,     TIOCGPGRP,     TIOCSPGRP,      TIOCGSID,
                    TIOCSCTTY,      TIOCNOTTY,      TIOCOUTQ,      TIOCPKT,        TIOCGPTN,
                    TIOCSPTLCK,     FIONREAD,       FIONBIO,       FIOCLEX,        FIONCLEX,
                    kClone,         kCloneRange,    kGetFlags,     kGetAttributes, kMapExtents,
                    SIOCATMARK,     SIOCGIFNAME,    SIOCGIFCONF,   SIOCGIFFLAGS,   SIOCGIFADDR,
                    SIOCGIFBRDADDR, SIOCGIFNETMASK, SIOCGIFMTU,    SIOCGIFHWADDR,  SIOCGIFINDEX},
                   allow()) +
         when(BPF_JEQ, FIOASYNC, filtering.scopesSignals ? allow() : pretend()) + refuse(ENOTTY);
}

Code fcntlRule(const Filtering& filtering) {
  // A lease holds up whoever opens the file next. A hint is kept with the file, for all its users.
  constexpr uint32_t kSetWriteHint = 1036;
  const Code always = argument(1) + whenAnyOf({F_SETLEASE, kSetWriteHint}, refuse(EINVAL));
  if (filtering.scopesSignals) return always + allow();
  // These have the kernel signal a process, or a terminal's foreground group, on the caller's
  // behalf.
  return always + when(BPF_JEQ, F_SETOWN, notify()) + when(BPF_JEQ, F_SETOWN_EX, refuse(EPERM)) +
         when(BPF_JEQ, F_SETFL, argument(2) + when(BPF_JSET, O_ASYNC, refuse(EPERM)) + allow()) +
         allow();
}

constexpr size_t kKnownCalls = 512;
using Table = std::array<Code, kKnownCalls>;

void addRulesOnArguments(Table& rules, const Filtering& filtering) {
  // A descriptor of O_PATH gives no access, and the broker could not hand one over.
  const auto open = [](int flags) {
    return argument(flags) + when(BPF_JSET, O_PATH, allow()) + notify();
  };
  rules[SYS_openat] = open(2);
#ifdef SYS_open
  rules[SYS_open] = open(1);
#endif
  constexpr uint32_t kNamespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                                   CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
  rules[SYS_clone] = argument(0) + when(BPF_JSET, kNamespaces, refuse(EPERM)) + allow();
  rules[SYS_unshare] = rules[SYS_clone];
  // The kernel refuses a second listener only while the broker lives. After that, a process could
  // answer its own calls.
  rules[SYS_seccomp] =
      argument(1) + when(BPF_JSET, SECCOMP_FILTER_FLAG_NEW_LISTENER, refuse(EBUSY)) + allow();
  rules[SYS_ioctl] = ioctlRule(filtering);
  rules[SYS_fcntl] = fcntlRule(filtering);
  // The broker could not read the arguments of a process that is not dumpable.
  rules[SYS_prctl] = argument(0) + when(BPF_JEQ, PR_SET_DUMPABLE, pretend()) + allow();
  for (const int call : {SYS_prlimit64, SYS_sched_setaffinity, SYS_sched_setparam,
                         SYS_sched_setscheduler, SYS_sched_setattr}) {
    rules[call] = argument(0) + when(BPF_JEQ, 0, allow()) + notify();
  }
  // Landlock lets a process trace only those that are confined at least as it is.
  for (const int call : {SYS_ptrace, SYS_process_vm_readv, SYS_process_vm_writev}) {
    rules[call] = filtering.allowsTracing ? allow() : refuse(EPERM);
  }

  // A datagram names its destination in memory, where a filter cannot look.
  const Code connected = argument(1) + keepBits(0xf) +
                         whenAnyOf({SOCK_STREAM, SOCK_SEQPACKET}, allow()) + refuse(EACCES);
  rules[SYS_socketpair] = argument(0) + when(BPF_JEQ, AF_UNIX, connected) + refuse(EAFNOSUPPORT);
  // TCP fast open connects without `connect`.
  const auto send = [](int flags) {
    return argument(flags) + when(BPF_JSET, MSG_FASTOPEN, refuse(EOPNOTSUPP)) + allow();
  };
  rules[SYS_sendto] = rules[SYS_sendmmsg] = send(3);
  rules[SYS_sendmsg] = send(2);
  // With SO_REUSEPORT a command could share a port with a server of the host. A source route
  // would take its packets off loopback.
  constexpr uint32_t kIp = 0, kIpOptions = 4, kIpv6 = 41, kRoutingHeader = 57, kPacketOptions = 6;
  const auto options = [](std::initializer_list<uint32_t> names, const Code& then) {
    return argument(2) + whenAnyOf(names, then) + allow();
  };
  rules[SYS_setsockopt] =
      filtering.sharesNetwork
          ? allow()
          : argument(1) + when(BPF_JEQ, SOL_SOCKET, options({SO_REUSEPORT}, pretend())) +
                when(BPF_JEQ, kIp, options({kIpOptions}, refuse(EPERM))) +
                when(BPF_JEQ, kIpv6, options({kRoutingHeader, kPacketOptions}, refuse(EPERM))) +
                allow();
}

bool isSame(const Code& one, const Code& other) {
  return one.size() == 1 && other.size() == 1 && one[0].k == other[0].k;
}

// A binary search among runs of calls, each given by its first, that share a rule.
Code search(const Table& rules, std::span<const uint32_t> runs) {
  if (runs.size() == 1) return rules[runs[0]];
  const size_t half = runs.size() / 2;
  return when(BPF_JGE, runs[half], search(rules, runs.subspan(half))) +
         search(rules, runs.first(half));
}

Status install(Code code, unsigned flags) {
  const sock_fprog program{static_cast<uint16_t>(code.size()), code.data()};
  return sys([&] { return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program); });
}

}  // namespace

Status closeGapsOfNamespaces() {
  const Code typing = argument(1) + whenAnyOf({TIOCSTI, TIOCLINUX}, refuse(EPERM)) + allow();
  // request_key and keyctl follow add_key.
  const auto rules = [&](uint32_t addKey, std::initializer_list<uint32_t> ioctls) {
    constexpr uint32_t kWithoutX32Bit = 0xbfffffff;
    return load(offsetof(seccomp_data, nr)) + keepBits(kWithoutX32Bit) +
           whenAnyOf({addKey, addKey + 1, addKey + 2}, refuse(ENOSYS)) + whenAnyOf(ioctls, typing) +
           allow();
  };
  constexpr uint32_t kIoctlOfX32 = 514, kIoctlOf32Bits = 54;
  return install(load(offsetof(seccomp_data, arch)) +
                     when(BPF_JEQ, kArchitecture, rules(SYS_add_key, {SYS_ioctl, kIoctlOfX32})) +
                     rules(kAddKeyOf32Bits, {kIoctlOf32Bits}),
                 0);
}

Fd sendCallsToBroker(const Filtering& filtering) {
  // Programs take ENOSYS for an older kernel, and use an older call. The last rule is for every
  // higher number too.
  Table rules;
  rules.fill(refuse(ENOSYS));
  for (const int call : kHarmlessCalls) rules[call] = allow();
  for (const Handler& handler : handlers()) rules[handler.call] = notify();
  addRulesOnArguments(rules, filtering);

  std::vector<uint32_t> runs{0};
  for (uint32_t call = 1; call < kKnownCalls; call++) {
    if (!isSame(rules[call], rules[call - 1])) runs.push_back(call);
  }
  const Code code =
      load(offsetof(seccomp_data, arch)) +
      when(BPF_JEQ, kArchitecture, load(offsetof(seccomp_data, nr)) + search(rules, runs)) +
      refuse(ENOSYS);
  // Since Linux 5.19, a signal need not interrupt a call that the broker has begun.
  constexpr unsigned kWaitKillable = 1U << 5;
  const Status listener = install(code, SECCOMP_FILTER_FLAG_NEW_LISTENER | kWaitKillable);
  return Fd(listener == -EINVAL ? install(code, SECCOMP_FILTER_FLAG_NEW_LISTENER) : listener);
}

}  // namespace rootguard::launcher
