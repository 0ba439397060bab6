// Preloaded, it makes openat behave as in gVisor: O_DIRECTORY | O_NOFOLLOW follows a link.
#define _GNU_SOURCE
#include <linux/fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

int openat(int directory, const char* name, int how, unsigned mode) {
  if (how & O_DIRECTORY) how &= ~O_NOFOLLOW;
  return (int)syscall(SYS_openat, directory, name, how, mode);
}

int openat64(int directory, const char* name, int how, unsigned mode) {
  return openat(directory, name, how, mode);
}
