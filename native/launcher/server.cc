#include "launcher/server.h"

#include <netinet/in.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include <algorithm>
#include <climits>
#include <csignal>

#include "launcher/command.h"
#include "launcher/landlock.h"
#include "launcher/processes.h"
#include "posix/terminal.h"

namespace rootguard::launcher {
namespace {

template <typename Address>
Fd connectTo(int family, const Address& address) {
  Fd stream(sys([&] { return socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0); }));
  if (!stream) return stream;
  // Loopback answers at once, unless a server has stopped accepting.
  const timeval patience{.tv_sec = 2, .tv_usec = 0};
  setsockopt(stream.get(), SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
  const auto* general = reinterpret_cast<const sockaddr*>(&address);
  if (connect(stream.get(), general, sizeof address) == 0) return stream;
  return Fd(errno == EINPROGRESS ? -ETIMEDOUT : -errno);
}

// A server that listens on "localhost" may have taken either address.
Fd connectToLoopback(uint16_t port) {
  sockaddr_in four{};
  four.sin_family = AF_INET;
  four.sin_port = htons(port);
  four.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  Fd first = connectTo(AF_INET, four);
  if (first.failure() != -ECONNREFUSED) return first;
  sockaddr_in6 six{};
  six.sin6_family = AF_INET6;
  six.sin6_port = htons(port);
  six.sin6_addr = in6addr_loopback;
  Fd second = connectTo(AF_INET6, six);
  return second ? std::move(second) : std::move(first);
}

// A descriptor keeps the mount that it was opened on, where the file's owner could open it again
// for writing, or change its mode. So a file that is only to be read arrives through a pipe.
Status detachFromHost(Fd& stream) {
  struct stat stats{};
  if (!stream || fstat(stream.get(), &stats) != 0) return 0;
  if (S_ISDIR(stats.st_mode)) return -EISDIR;
  if (S_ISCHR(stats.st_mode) && stats.st_rdev == makedev(1, 3)) {
    stream = openAt(AT_FDCWD, "/dev/null", O_RDWR);
    return stream.failure();
  }
  if (!S_ISREG(stats.st_mode) || (fcntl(stream.get(), F_GETFL) & O_ACCMODE) != O_RDONLY) return 0;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return -errno;
  std::thread([file = std::move(stream), pipe = Fd(ends[1])] {
    std::array<char, PIPE_BUF> bytes;
    Status size = 0;
    do {
      size = sys([&] { return read(file.get(), bytes.data(), bytes.size()); });
    } while (size > 0 && sys([&] { return write(pipe.get(), bytes.data(), size); }) == size);
  }).detach();
  stream = Fd(ends[0]);
  return 0;
}

class Server {
 public:
  explicit Server(const Policy& policy)
      : isSingle_(policy.isSingle),
        usesBroker_(policy.usesBroker),
        rules_(policy.usesBroker ? require(nestedRules(), "applying Landlock") : Fd(-EBADF)) {}

  void run() {
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    const Fd ended = require(Fd(sys([&] { return signalfd(-1, &children, SFD_CLOEXEC); })),
                             "waiting for commands");
    tell(kControl, {"ready"});
    while (!isDone_) {
      std::array<pollfd, 2> ready{{{kControl, POLLIN, 0}, {ended.get(), POLLIN, 0}}};
      if (sys([&] { return poll(ready.data(), ready.size(), -1); }) < 0) break;
      if (ready[1].revents != 0) reap(ended);
      if (ready[0].revents != 0 && !obey()) _exit(0);
    }
    if (!relay_.joinable()) return;
    // The terminal's last output is still on its way.
    endDescendants();
    relay_.join();
  }

 private:
  struct Running {
    std::string id;
    Fd terminal;
  };

  bool obey() {
    posix::Message message;
    if (posix::receiveMessage(kControl, message) <= 0) return false;
    Fields fields(message.body);
    const std::string verb = fields.text();
    if (verb == "spawn") {
      spawn(fields, std::move(message.attached));
      return true;
    }
    const std::string id = fields.text();
    const int value = fields.number();
    if (verb == "connect") {
      const Fd stream = connectToLoopback(value);
      tell(kControl, {"connected", id, std::to_string(stream ? 0 : -stream.failure())},
           stream.get());
    }
    for (const auto& [pid, command] : running_) {
      if (command.id != id) continue;
      if (verb == "kill") signalSession(pid, value);
      if (verb == "resize") posix::resizeTerminal(command.terminal.get(), value, fields.number());
    }
    return true;
  }

  void spawn(Fields& fields, std::vector<Fd> attached) {
    const std::string id = Fields(fields).text();
    // Only a lack of descriptors cuts one of the controller's messages short.
    auto command = parseCommand(fields, std::move(attached));
    const Status result = command ? start(*command) : -EMFILE;
    if (result >= 0) {
      sys([] { return write(kDoorbell, "!", 1); });
    } else {
      tell(kControl, {"unstarted", id, std::to_string(-result)});
      isDone_ = isSingle_;
    }
  }

  Status start(Command& command) {
    for (Fd& stream : command.descriptors) {
      const Status result = usesBroker_ ? 0 : detachFromHost(stream);
      if (result < 0) return result;
    }
    Fd terminal = command.columns > 0 ? giveTerminal(command) : Fd(-EBADF);
    if (command.columns > 0 && !terminal) return terminal.failure();
    const Status pid = startCommand(command, rules_);
    if (pid > 0) running_.emplace(pid, Running{command.id, std::move(terminal)});
    return pid;
  }

  // Puts a terminal between the command and its standard streams, and gives the master.
  Fd giveTerminal(Command& command) {
    posix::Terminal terminal = posix::openTerminal(command.columns, command.rows);
    if (!terminal.slave) return std::move(terminal.slave);
    std::vector<Fd>& streams = command.descriptors;
    relay_ =
        posix::relayTerminal(terminal.master.get(),
                             {std::move(streams[0]), std::move(streams[1]), std::move(streams[2])});
    if (!isSingle_) relay_.detach();
    for (int fd = 0; fd <= STDERR_FILENO; fd++) streams[fd] = duplicate(terminal.slave.get());
    return std::move(terminal.master);
  }

  // A shell with job control spreads its jobs over several groups.
  static void signalSession(pid_t leader, int signal) {
    std::vector<pid_t> groups{leader};
    for (const Process& process : descendantsOf(getpid())) {
      if (process.session == leader && std::ranges::count(groups, process.group) == 0) {
        groups.push_back(process.group);
      }
    }
    for (const pid_t group : groups) kill(-group, signal);
  }

  void reap(const Fd& ended) {
    signalfd_siginfo info{};
    sys([&] { return read(ended.get(), &info, sizeof info); });
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;) {
      // A command that asks to be traced by its parent would otherwise stay stopped.
      if (WIFSTOPPED(status)) {
        kill(pid, SIGKILL);
        continue;
      }
      const auto command = running_.extract(pid);
      if (!command) continue;
      const int code = WIFEXITED(status) ? WEXITSTATUS(status) : 0;
      const int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
      tell(kControl, {"exited", command.mapped().id, std::to_string(code), std::to_string(signal)});
      isDone_ = isSingle_;
    }
  }

  bool isSingle_;
  bool usesBroker_;
  bool isDone_ = false;
  Fd rules_;
  std::map<pid_t, Running> running_;
  std::thread relay_;
};

}  // namespace

void serve(const Policy& policy) { Server(policy).run(); }

}  // namespace rootguard::launcher
