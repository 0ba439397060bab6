// One system call of a confined thread, which waits for the broker's answer.
#pragma once

#include <linux/seccomp.h>

#include <functional>
#include <limits>

#include "launcher/system.h"

namespace rootguard::launcher {

// Results beside a call's own. kProceed has the kernel make the call after all, reading its memory
// anew. So it is only for calls that were judged by their registers, or that Landlock judges too.
constexpr Status kProceed = std::numeric_limits<Status>::min();
constexpr Status kAnswered = kProceed + 1;

class Call {
 public:
  Call(int listener, const seccomp_notif& notice) : listener_(listener), notice_(notice) {}

  [[nodiscard]] uint64_t operator[](size_t index) const { return notice_.data.args[index]; }
  // An argument of which the kernel reads only the lower half.
  [[nodiscard]] int number(size_t index) const { return static_cast<int>((*this)[index]); }

  [[nodiscard]] pid_t thread() const { return static_cast<pid_t>(notice_.pid); }
  [[nodiscard]] pid_t process() const;
  // The path of one of the caller's entries in /proc.
  [[nodiscard]] std::string inProc(std::string_view entry) const;
  // What one of its descriptors, or AT_FDCWD, refers to, as O_PATH.
  [[nodiscard]] Fd descriptor(int fd) const;

  // If so, its thread id has not passed to another, and what was read by that id was its own.
  [[nodiscard]] bool isWaiting() const;

  Status read(uint64_t address, void* into, size_t size) const;
  Status readText(uint64_t address, std::string& into) const;
  Status write(uint64_t address, const void* from, size_t size) const;

  void answer(Status result) const;
  // Answers with a copy of `fd`, whose number it stores in `given`, or else gives the failure.
  Status give(const Fd& fd, bool closeOnExec, int* given = nullptr) const;
  // Runs `work`, which may block, on a thread of its own, for as long as the caller waits.
  [[nodiscard]] Status later(std::function<Status(const Call&)> work) const;

 private:
  int listener_;
  seccomp_notif notice_;
};

}  // namespace rootguard::launcher
