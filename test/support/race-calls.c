// Makes each kind of call that the broker serves, so many times, while other threads rewrite the
// path argument and swap the links that it leads through between a harmless and a protected place.
//
// race-calls COUNT PROTECTED: in the working directory it makes "free", which mirrors PROTECTED.
// Both hold "file", "dir" and "socket". It prints, for each kind, how often the call succeeded and
// how often it gave something that belongs to PROTECTED.
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

// Each path starts with "a" or "b", the two links, or with "c", which always is the protected one.
enum { kFile, kDirectory, kNew, kPaths };
static char paths[kPaths][16] = {"a/file", "a/dir", "a/new"};
static struct sockaddr_un bound = {AF_UNIX, "a/new"};
static struct sockaddr_un served = {AF_UNIX, "a/socket"};
// Another thread makes this number the one file and then the other.
enum { kSwapped = 100 };
static struct stat secret;
static long leaks;
static int watcher;

static void* rewrite(void* unused) {
  for (unsigned i = 0;; i++) {
    const char first = "abc"[i % 3];
    for (int path = 0; path < kPaths; path++) *(volatile char*)paths[path] = first;
    *(volatile char*)bound.sun_path = first;
    *(volatile char*)served.sun_path = first;
    if (i % 1000 == 0) usleep(1);
  }
  return unused;
}

static void* swap(void* unused) {
  for (const int protected = open("c/file", O_PATH);;) {
    const int own = open("free/file", O_RDONLY);
    if (protected < 0) exit(1);
    if (own >= 0) dup2(own, kSwapped), close(own);
    renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE);
    dup2(protected, kSwapped);
    renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE);
    renameat2(AT_FDCWD, "a", AT_FDCWD, "b", RENAME_EXCHANGE);
  }
  return unused;
}

static void* serve(void* listener) {
  for (;;) close(accept(*(int*)listener, NULL, NULL));
  return NULL;
}

static int opened(int fd) {
  struct stat stats;
  if (fd < 0) return -1;
  leaks += fstat(fd, &stats) == 0 && stats.st_ino == secret.st_ino;
  return close(fd);
}

// What has been made in, or taken from, the harmless place is put right for the next call.
static int made(int result) { return result == 0 ? remove("free/new") * 0 : -1; }
static int lost(int result) {
  if (result == 0) mknod("free/file", S_IFREG | 0600, 0), mkdir("free/dir", 0700);
  return result;
}

static int withSocket(int isServer) {
  const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0);
  if (fd < 0) exit(1);
  const int result = isServer ? made(bind(fd, (struct sockaddr*)&bound, sizeof bound))
                              : connect(fd, (struct sockaddr*)&served, sizeof served);
  close(fd);
  return result;
}

static int attribute(void) {
  char value[8];
  const int isFound = getxattr(paths[kFile], "user.secret", value, sizeof value) > 0;
  leaks += isFound && value[0] == 'S';
  return isFound ? 0 : -1;
}

static int watch(void) {
  // The harmless directory was watched first, so any other number is the protected one's.
  const int number = inotify_add_watch(watcher, paths[kDirectory], IN_CREATE);
  leaks += number > 1;
  return number > 0 ? 0 : -1;
}

static int linked(void) {
  if (link(paths[kFile], "second") != 0) return -1;
  opened(open("second", O_RDONLY));
  return unlink("second");
}

#define RACE(name, call)                                                         \
  do {                                                                           \
    long successes = leaks = 0;                                                  \
    for (long i = 0; i < count || successes == 0; i++) successes += (call) == 0; \
    printf("%s %ld %ld\n", name, successes, leaks);                              \
  } while (0)

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  const long count = strtol(argv[1], NULL, 10);
  mkdir("free", 0700);
  lost(0);
  if (symlink("free", "a") || symlink(argv[2], "b") || symlink(argv[2], "c")) return 1;
  stat("c/file", &secret);
  setxattr("free/file", "user.secret", "none", 4, 0);
  watcher = inotify_init();
  inotify_add_watch(watcher, "free/dir", IN_CREATE);
  static int listener;
  listener = socket(AF_UNIX, SOCK_STREAM, 0);
  if (listener < 0) return 1;
  if (bind(listener, (struct sockaddr*)&served, sizeof served) || listen(listener, 4096)) return 1;
  pthread_t thread;
  pthread_create(&thread, NULL, rewrite, NULL);
  pthread_create(&thread, NULL, swap, NULL);
  pthread_create(&thread, NULL, serve, &listener);

  const char* file = paths[kFile];
  RACE("read", opened(open(file, O_RDONLY)));
  RACE("reopen", opened(open("/proc/self/fd/100", O_RDWR)));
  RACE("write", opened(open(file, O_WRONLY | O_TRUNC)));
  RACE("getxattr", attribute());
  RACE("watch", watch());
  RACE("link", linked());
  RACE("truncate", truncate(file, 1));
  RACE("chmod", chmod(file, 0666));
  RACE("fchmod", fchmod(kSwapped, 0666));
  RACE("chown", chown(file, getuid(), getgid()));
  RACE("fchown", fchownat(kSwapped, "", getuid(), getgid(), AT_EMPTY_PATH));
  RACE("utimes", utimensat(AT_FDCWD, file, NULL, 0));
  RACE("setxattr", setxattr(file, "user.mark", "x", 1, 0));
  RACE("removexattr",
       removexattr(file, "user.secret") || setxattr("free/file", "user.secret", "none", 4, 0));
  RACE("connect", withSocket(0));
  RACE("bind", withSocket(1));
  RACE("create", made(opened(open(paths[kNew], O_CREAT | O_WRONLY, 0600))));
  RACE("mkdir", made(mkdir(paths[kNew], 0700)));
  RACE("mknod", made(mkfifo(paths[kNew], 0600)));
  RACE("symlink", made(symlink("x", paths[kNew])));
  RACE("link-to", made(link("free/file", paths[kNew])));
  RACE("rename-from", lost(rename(file, "taken")));
  RACE("rename-to", lost(rename("free/file", file)));
  RACE("unlink", lost(unlink(file)));
  RACE("rmdir", lost(rmdir(paths[kDirectory])));
  return 0;
}
