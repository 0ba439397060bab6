// swap A B [C D]...: exchanges each pair of names atomically, as fast as it can, until its parent
// ends.
#define _GNU_SOURCE
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/syscall.h>
#define EXCHANGE(a, b) syscall(SYS_renameat2, AT_FDCWD, a, AT_FDCWD, b, 2)
#else
#define EXCHANGE(a, b) renamex_np(a, b, RENAME_SWAP)
#endif

int main(int count, char** names) {
  const pid_t parent = getppid();
  if (write(1, "ready\n", 6) < 0) return 1;
  while (getppid() == parent) {
    for (int round = 0; round < 100; round++) {
      for (int i = 1; i + 1 < count; i += 2) EXCHANGE(names[i], names[i + 1]);
    }
  }
  return 0;
}
