// Each call gives a number or a list of them, and a negative number is minus errno.
#include "process_calls.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "posix/fd.h"
#include "posix/terminal.h"
#ifdef __linux__
#include "posix/message.h"
#endif

namespace rootguard {
namespace {

using posix::Fd;
using posix::sys;

class Arguments {
 public:
  Arguments(napi_env env, napi_callback_info info) : env(env) {
    size_t count = values_.size();
    napi_get_cb_info(env, info, &count, values_.data(), nullptr, nullptr);
  }

  [[nodiscard]] int number(size_t index) const { return numberOf(values_[index]); }

  [[nodiscard]] std::vector<int> numbers(size_t index) const {
    uint32_t length = 0;
    napi_get_array_length(env, values_[index], &length);
    std::vector<int> all;
    for (uint32_t i = 0; i < length; i++) {
      napi_value item = nullptr;
      napi_get_element(env, values_[index], i, &item);
      all.push_back(numberOf(item));
    }
    return all;
  }

  [[nodiscard]] std::string_view bytes(size_t index) const {
    void* data = nullptr;
    size_t size = 0;
    napi_get_buffer_info(env, values_[index], &data, &size);
    return {static_cast<char*>(data), size};
  }

  [[nodiscard]] napi_value give(Status number) const {
    napi_value value = nullptr;
    napi_create_int64(env, number, &value);
    return value;
  }

  [[nodiscard]] napi_value give(std::initializer_list<napi_value> items) const {
    napi_value list = nullptr;
    napi_create_array(env, &list);
    uint32_t index = 0;
    for (napi_value item : items) napi_set_element(env, list, index++, item);
    return list;
  }

  napi_env env;

 private:
  int numberOf(napi_value value) const {
    int number = -1;
    napi_get_value_int32(env, value, &number);
    return number;
  }

  std::array<napi_value, 5> values_{};
};

napi_value closeDescriptor(const Arguments& given) {
  return given.give(Fd(given.number(0)).close());
}

// A pipe, as its reading and its writing end.
napi_value makePipe(const Arguments& given) {
  std::array<int, 2> ends{};
#ifdef __linux__
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return given.give(-errno);
#else
  if (pipe(ends.data()) != 0) return given.give(-errno);
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
#endif
  return given.give({given.give(ends[0]), given.give(ends[1])});
}

napi_value duplicate(const Arguments& given) {
  return given.give(sys([&] { return fcntl(given.number(0), F_DUPFD_CLOEXEC, 3); }));
}

// A pair of stream sockets, or with 1 a channel for messages, whose first end never waits.
napi_value makeSocketPair(const Arguments& given) {
  std::array<int, 2> ends{};
#ifdef __linux__
  const bool isChannel = given.number(0) == 1;
  const int type = isChannel ? SOCK_SEQPACKET : SOCK_STREAM;
  if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends.data()) != 0) return given.give(-errno);
  if (isChannel) {
    const int on = 1;
    setsockopt(ends[0], SOL_SOCKET, SO_PASSCRED, &on, sizeof on);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
  }
#else
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) return given.give(-errno);
  for (const int end : ends) fcntl(end, F_SETFD, FD_CLOEXEC);
#endif
  return given.give({given.give(ends[0]), given.give(ends[1])});
}

#ifdef __linux__

// A program in memory that nothing can change.
napi_value sealProgram(const Arguments& given) {
  constexpr unsigned kAllowSealing = 2;
  constexpr int kAddSeals = 1033;
  constexpr int kEverySeal = 15;
  Fd file = posix::memoryFile("rootguard-launcher", given.bytes(0), kAllowSealing);
  if (!file) return given.give(file.failure());
  if (fcntl(file.get(), kAddSeals, kEverySeal) != 0) return given.give(-errno);
  // Above the numbers that `start` hands out, so that the child can still name it.
  return given.give(sys([&] { return fcntl(file.get(), F_DUPFD_CLOEXEC, 10); }));
}

// Starts a program with no environment, and with descriptors from 3 on. Unlike Node's fork,
// posix_spawn copies no page tables, so it takes no longer in a large process.
napi_value start(const Arguments& given) {
  constexpr int kFirst = 3;
  const std::string path(given.bytes(0));
  const std::vector<int> handed = given.numbers(1);
  const int count = static_cast<int>(handed.size());
  std::vector<Fd> clear;
  for (const int fd : handed) {
    clear.emplace_back(sys([&] { return fcntl(fd, F_DUPFD_CLOEXEC, kFirst + count); }));
    if (!clear.back()) return given.give(clear.back().failure());
  }
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int i = 0; i < count; i++) {
    posix_spawn_file_actions_adddup2(&actions, clear[i].get(), kFirst + i);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t every;
  sigfillset(&every);
  posix_spawnattr_setsigdefault(&attributes, &every);
  posix_spawnattr_setsigmask(&attributes, &every);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  std::string name = "rootguard-launcher";
  std::array<char*, 2> argv{name.data(), nullptr};
  pid_t pid = 0;
  const int error = posix_spawn(&pid, path.c_str(), &actions, &attributes, argv.data(), &argv[1]);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return given.give(error == 0 ? pid : -error);
}

// Gives 0 while the child has not ended.
napi_value reap(const Arguments& given) {
  return given.give(sys([&] { return waitpid(given.number(0), nullptr, WNOHANG); }));
}

napi_value send(const Arguments& given) {
  return given.give(posix::sendMessage(given.number(0), given.bytes(1), given.numbers(2)));
}

// Waits so many milliseconds for a message: its body, its sender, and a descriptor or -1.
napi_value receive(const Arguments& given) {
  pollfd readable{given.number(0), POLLIN, 0};
  if (given.number(1) > 0) sys([&] { return poll(&readable, 1, given.number(1)); });
  posix::Message message;
  Status size = posix::receiveMessage(readable.fd, message);
  // A peer that closes with messages unread is reported once, ahead of what it had sent.
  if (size == -ECONNRESET) size = posix::receiveMessage(readable.fd, message);
  if (size <= 0) return given.give(size);
  napi_value body = nullptr;
  napi_create_buffer_copy(given.env, message.body.size(), message.body.data(), nullptr, &body);
  const int fd = message.attached.empty() ? -1 : message.attached.front().release();
  return given.give({body, given.give(message.sender), given.give(fd)});
}

#endif

// (columns, rows, input, output, control) → the master and the slave. The relay takes all three.
napi_value openTerminal(const Arguments& given) {
  posix::Relay ends{Fd(given.number(2)), Fd(given.number(3)), Fd(given.number(4))};
  posix::Terminal terminal = posix::openTerminal(given.number(0), given.number(1));
  if (!terminal.slave) return given.give(terminal.slave.failure());
  posix::relayTerminal(terminal.master.get(), std::move(ends)).detach();
  return given.give({given.give(terminal.master.release()), given.give(terminal.slave.release())});
}

napi_value resizeTerminal(const Arguments& given) {
  return given.give(posix::resizeTerminal(given.number(0), given.number(1), given.number(2)));
}

// A socket that listens on loopback, and its port. Node tells a port only on a later tick.
napi_value listenOnLoopback(const Arguments& given) {
  Fd listener(sys([] { return socket(AF_INET, SOCK_STREAM, 0); }));
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  auto* general = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  if (!listener || fcntl(listener.get(), F_SETFD, FD_CLOEXEC) != 0 ||
      bind(listener.get(), general, size) != 0 || listen(listener.get(), SOMAXCONN) != 0 ||
      getsockname(listener.get(), general, &size) != 0) {
    return given.give(-errno);
  }
  return given.give({given.give(listener.release()), given.give(ntohs(address.sin_port))});
}

template <napi_value (*call)(const Arguments&)>
void define(napi_env env, napi_value calls, const char* name) {
  const auto method = [](napi_env caller, napi_callback_info info) {
    return call(Arguments(caller, info));
  };
  napi_value function = nullptr;
  napi_create_function(env, name, NAPI_AUTO_LENGTH, method, nullptr, &function);
  napi_set_named_property(env, calls, name, function);
}

}  // namespace

void defineProcessCalls(napi_env env, napi_value exports) {
  napi_value calls = nullptr;
  napi_create_object(env, &calls);
  define<closeDescriptor>(env, calls, "close");
  define<duplicate>(env, calls, "duplicate");
  define<makePipe>(env, calls, "pipe");
  define<makeSocketPair>(env, calls, "socketPair");
#ifdef __linux__
  define<sealProgram>(env, calls, "sealProgram");
  define<start>(env, calls, "start");
  define<reap>(env, calls, "reap");
  define<send>(env, calls, "send");
  define<receive>(env, calls, "receive");
#endif
  define<openTerminal>(env, calls, "openTerminal");
  define<resizeTerminal>(env, calls, "resizeTerminal");
  define<listenOnLoopback>(env, calls, "listenOnLoopback");
  napi_set_named_property(env, exports, "process", calls);
}

}  // namespace rootguard
