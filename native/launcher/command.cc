#include "launcher/command.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>

#include "launcher/landlock.h"

namespace rootguard::launcher {
namespace {

constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

// All that the child needs. It shares its parent's memory until it runs the program, so it
// allocates nothing.
struct Plan {
  const Command& command;
  const Fd& rules;
  std::string announcement;
  std::vector<std::string> programs;
  // Starts with a shell, for a script that has no #! line.
  std::vector<char*> arguments;
  std::vector<char*> environment;
};

std::vector<std::string> candidatesFor(const Command& command) {
  const std::string& name = command.arguments[0];
  if (name.find('/') != std::string::npos) return {name};
  std::string_view path = "/usr/bin:/bin";
  for (const std::string_view variable : command.environment) {
    if (variable.starts_with("PATH=")) path = variable.substr(5);
  }
  std::vector<std::string> candidates;
  for (size_t start = 0; start <= path.size();) {
    const size_t end = std::min(path.find(':', start), path.size());
    candidates.push_back(std::string(end > start ? path.substr(start, end - start) : ".") + "/" +
                         name);
    start = end + 1;
  }
  return candidates;
}

int complain(const std::string& subject, int error, int status) {
  const char* cause = strerror(error);
  for (const char* text : {"rootguard: ", subject.c_str(), ": ", cause, "\n"}) {
    sys([&] { return write(STDERR_FILENO, text, strlen(text)); });
  }
  return status;
}

int runChild(void* given) {
  Plan& plan = *static_cast<Plan*>(given);
  const Command& command = plan.command;
  setsid();
  prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
  // The kernel adds the sender's pid, as the controller numbers it.
  send(kControl, plan.announcement.data(), plan.announcement.size(), MSG_NOSIGNAL);
  if (plan.rules && restrictTo(plan.rules) < 0) return kCannotRun;
  for (size_t fd = 0; fd < command.descriptors.size(); fd++) {
    if (command.descriptors[fd]) dup2(command.descriptors[fd].get(), static_cast<int>(fd));
  }
  if (command.columns > 0) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
  if (chdir(command.directory.c_str()) != 0) return complain(command.directory, errno, kCannotRun);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);

  int error = ENOENT;
  for (std::string& program : plan.programs) {
    struct stat stats{};
    if (stat(program.c_str(), &stats) != 0) continue;
    execve(program.c_str(), &plan.arguments[1], plan.environment.data());
    if (errno == ENOEXEC) {
      plan.arguments[1] = program.data();
      execve(plan.arguments[0], plan.arguments.data(), plan.environment.data());
    }
    if (errno != ENOENT) error = errno;
  }
  return complain(command.arguments[0], error, error == ENOENT ? kNotFound : kCannotRun);
}

}  // namespace

std::optional<Command> parseCommand(Fields& fields, std::vector<Fd> attached) {
  Command command;
  command.id = fields.text();
  command.directory = fields.text();
  command.columns = fields.number();
  command.rows = fields.number();
  // One character for each descriptor: "+" takes the next that is attached.
  const std::string slots = fields.text();
  command.arguments = fields.list();
  command.environment = fields.list();
  if (!fields.isWhole() || command.arguments.empty() || slots.size() < 3 ||
      std::cmp_not_equal(std::ranges::count(slots, '+'), attached.size())) {
    return {};
  }
  auto next = attached.begin();
  for (const char slot : slots) {
    command.descriptors.push_back(slot == '+' ? std::move(*next++) : Fd(-EBADF));
  }
  return command;
}

Status startCommand(Command& command, const Fd& rules) {
  // Sources move above every target, so that no dup2 overwrites one that is still needed.
  const int count = static_cast<int>(command.descriptors.size());
  for (int i = 0; i < count; i++) {
    Fd& source = command.descriptors[i];
    if (!source && i > STDERR_FILENO) continue;
    if (!source) source = openAt(AT_FDCWD, "/dev/null", O_RDWR);
    if (source && source.get() < count) {
      source = Fd(sys([&] { return fcntl(source.get(), F_DUPFD_CLOEXEC, count); }));
    }
    if (!source) return source.failure();
    // Programs expect their standard streams to block, and libuv sees to that too.
    if (i <= STDERR_FILENO)
      fcntl(source.get(), F_SETFL, fcntl(source.get(), F_GETFL) & ~O_NONBLOCK);
  }

  std::string shell = "/bin/sh";
  Plan plan{command, rules, "started", candidatesFor(command), {shell.data()}, {}};
  plan.announcement.append(1, '\0').append(command.id).append(1, '\0');
  for (std::string& argument : command.arguments) plan.arguments.push_back(argument.data());
  for (std::string& variable : command.environment) plan.environment.push_back(variable.data());
  plan.arguments.push_back(nullptr);
  plan.environment.push_back(nullptr);

  alignas(16) static std::array<char, 65536> stack;
  constexpr int kFlags = CLONE_VM | CLONE_VFORK | SIGCHLD;
  return sys([&] { return clone(runChild, stack.data() + stack.size(), kFlags, &plan); });
}

}  // namespace rootguard::launcher
