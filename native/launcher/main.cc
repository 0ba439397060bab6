// The launcher: one process outside a sandbox, which sets it up, brokers its calls where Landlock
// is used, and ends everything in it when the controller says so or is gone.
#include <netinet/in.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <csignal>

#include "launcher/broker/broker.h"
#include "launcher/landlock.h"
#include "launcher/namespaces.h"
#include "launcher/processes.h"
#include "launcher/scratch.h"
#include "launcher/server.h"

namespace rootguard::launcher {
namespace {

// Lets go of all that came from the controller, but for the channels.
void detach() {
  setsid();
  require(sys([] { return chdir("/"); }), "leaving the working directory");
  require(sys([] { return syscall(SYS_close_range, kQuestions + 1, ~0U, 0); }),
          "closing descriptors");
  Fd null = require(openAt(AT_FDCWD, "/dev/null", O_RDWR), "opening /dev/null");
  for (int fd = 0; fd <= STDERR_FILENO; fd++) dup2(null.get(), fd);
  if (null.get() <= STDERR_FILENO) null.release();
  for (const int fd : {kControl, kDoorbell, kQuestions}) fcntl(fd, F_SETFD, FD_CLOEXEC);
  fcntl(kDoorbell, F_SETFL, O_NONBLOCK);
}

// Hands the controller the socket on which commands reach its proxy, and gives the port.
uint16_t listenForProxy(uint16_t port) {
  constexpr const char* kStep = "listening for the proxy";
  const Fd listener =
      require(Fd(sys([] { return socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0); })), kStep);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(port);
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* general = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  require(sys([&] { return bind(listener.get(), general, size); }), kStep);
  require(sys([&] { return listen(listener.get(), SOMAXCONN); }), kStep);
  require(sys([&] { return getsockname(listener.get(), general, &size); }), kStep);
  tell(kControl, {"proxy"}, listener.get());
  return ntohs(address.sin_port);
}

// The sandbox's first process, and a socket over which it and the launcher pass a descriptor.
struct Server {
  pid_t pid;
  Fd socket;
};

void pass(const Fd& socket, const Fd& passed) {
  posix::sendMessage(socket.get(), "descriptor", {passed.get()});
}

Fd take(const Fd& socket) {
  posix::Message message;
  posix::receiveMessage(socket.get(), message);
  return message.attached.empty() ? Fd(-EPIPE) : std::move(message.attached[0]);
}

template <typename Confine>
Server startServer(const Policy& policy, Confine confine) {
  makeScratch(policy.scratch);
  std::array<int, 2> ends{};
  require(sys([&] { return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()); }),
          "starting a process");
  Fd near(ends[0]);
  Fd far(ends[1]);
  const auto pid = static_cast<pid_t>(require(sys(fork), "starting a process"));
  if (pid > 0) return {pid, std::move(near)};
  near.close();
  close(kQuestions);
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0);
  confine(far);
  far.close();
  serve(policy);
  _exit(0);
}

pid_t startInNamespaces(const Policy& policy) {
  enterNamespaces();
  const Server server = startServer(
      policy, [&](const Fd& socket) { confineByMounts(policy, [&] { return take(socket); }); });
  if (policy.network == Network::kAll) return server.pid;
  // This is slow, so it is done while the server makes its mounts.
  const Fd network = enterOwnNetwork();
  if (policy.network == Network::kProxy) listenForProxy(kProxyPort);
  pass(server.socket, network);
  return server.pid;
}

pid_t startUnderBroker(const Policy& policy) {
  const int abi = confineBroker(policy);
  const uint16_t proxyPort = policy.network == Network::kProxy ? listenForProxy(0) : 0;
  const Server server =
      startServer(policy, [&](const Fd& socket) { pass(socket, confineByLandlock(policy, abi)); });
  if (Fd listener = take(server.socket))
    startBroker(policy, std::move(listener), server.pid, proxyPort);
  return server.pid;
}

// Waits for the sandbox's end. Gives false if another launcher is to go on with its files.
bool waitForEnd(pid_t server) {
  sigset_t awaited;
  sigemptyset(&awaited);
  for (const int signal : {SIGCHLD, SIGTERM, SIGHUP, SIGINT, SIGUSR1}) sigaddset(&awaited, signal);
  const Fd signals(sys([&] { return signalfd(-1, &awaited, SFD_CLOEXEC); }));
  while (signals) {
    // The doorbell breaks when the controller has gone, be that a process or a worker thread.
    std::array<pollfd, 2> ready{{{kDoorbell, 0, 0}, {signals.get(), POLLIN, 0}}};
    sys([&] { return poll(ready.data(), ready.size(), -1); });
    signalfd_siginfo info{};
    if (ready[0].revents != 0 || read(signals.get(), &info, sizeof info) < 0) break;
    if (info.ssi_signo != SIGCHLD) return info.ssi_signo != SIGUSR1;
    siginfo_t ended{};
    if (waitid(P_PID, server, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid != 0) break;
  }
  return true;
}

int run() {
  detach();
  posix::Message message;
  if (posix::receiveMessage(kControl, message) <= 0) return 1;
  const auto policy = parsePolicy(message.body);
  if (!policy) return static_cast<int>(require(-EPROTO, "reading the policy"));
  for (const std::string& cgroup : policy->cgroups) {
    require(writeSmallFile(AT_FDCWD, cgroup + "/cgroup.procs", "0"), "joining " + cgroup);
  }
  require(sys([] { return prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); }), "becoming a subreaper");

  const pid_t server = policy->usesBroker ? startUnderBroker(*policy) : startInNamespaces(*policy);
  const bool isLast = waitForEnd(server);
  stopBroker();
  // The kernel ends a process namespace with its first process.
  kill(server, SIGKILL);
  waitpid(server, nullptr, 0);
  endDescendants();
  if (isLast) removeScratch(policy->scratch);
  // The broker's threads are still running, so nothing may be destroyed.
  _exit(0);
}

}  // namespace
}  // namespace rootguard::launcher

// The controller starts it with every signal blocked.
int main() { return rootguard::launcher::run(); }
