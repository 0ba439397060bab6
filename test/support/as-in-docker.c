// Runs a program under a seccomp filter that refuses what Docker's default profile does, of the
// calls that a sandbox could want. With --no-landlock first, the kernel seems to lack Landlock too.
#define _GNU_SOURCE
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define FAIL(error) BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | (error))
#define REFUSE(call, error) BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1), FAIL(error)
#define DENY(name) REFUSE(SYS_##name, EPERM)

int main(int argc, char** argv) {
  const int hides = argc > 1 && strcmp(argv[1], "--no-landlock") == 0;
  const unsigned namespaces = CLONE_NEWNS | CLONE_NEWCGROUP | CLONE_NEWUTS | CLONE_NEWIPC |
                              CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET;
  // clang-format off
  struct sock_filter code[] = {
      LOAD(nr),
      DENY(unshare), DENY(setns), DENY(mount), DENY(umount2), DENY(pivot_root), DENY(fsopen),
      DENY(fsconfig), DENY(fsmount), DENY(fspick), DENY(open_tree), DENY(move_mount),
      DENY(mount_setattr), DENY(pidfd_getfd), DENY(kcmp), DENY(process_madvise), DENY(add_key),
      DENY(request_key), DENY(keyctl), DENY(bpf), DENY(perf_event_open), DENY(userfaultfd),
      DENY(io_uring_setup), DENY(io_uring_enter), DENY(io_uring_register), DENY(open_by_handle_at),
      DENY(fanotify_init), DENY(mbind), DENY(get_mempolicy), DENY(set_mempolicy),
      REFUSE(SYS_clone3, ENOSYS),
      REFUSE(hides ? SYS_landlock_create_ruleset : SYS_clone3, ENOSYS),
      BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_clone, 0, 3),
      LOAD(args),
      BPF_JUMP(BPF_JMP | BPF_JSET, namespaces, 0, 1),
      FAIL(EPERM),
      BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
  };
  // clang-format on
  const struct sock_fprog filter = {sizeof code / sizeof *code, code};
  if (argc > 1 + hides && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execvp(argv[1 + hides], argv + 1 + hides);
  }
  perror("as-in-docker");
  return 125;
}
