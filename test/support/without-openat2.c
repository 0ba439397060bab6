// without-openat2 ERRNO COMMAND...: runs a command under a seccomp filter that fails openat2, and
// the other recent calls that a container's older filter would not know.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { kOpenat2 = 437, kFaccessat2 = 439, kFchmodat2 = 452 };

int main(int count, char** words) {
  if (count < 3) return 2;
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kOpenat2, 3, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kFchmodat2, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, kFaccessat2, 2, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)strtol(words[1], NULL, 10)),
      // The C library, and so every program here, falls back from this one only on ENOSYS.
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 38),
  };
  struct sock_fprog filter = {sizeof(steps) / sizeof(steps[0]), steps};
  if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0) {
    execvp(words[2], words + 2);
  }
  perror("without-openat2");
  return 1;
}
