// What Node and its C++ runtime take from glibc and musl lacks. Nothing here touches a file.
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <time.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
int fcntl64(int fd, int command, long argument) { return fcntl(fd, command, argument); }
unsigned long __getauxval(unsigned long type) { return getauxval(type); }
unsigned arc4random(void) { return (unsigned)random(); }
const char* gnu_get_libc_version(void) { return ""; }
size_t __strftime_l(char* out, size_t size, const char* format, const struct tm* time) {
  return strftime(out, size, format, time);
}
// libstdc++ looks for this name to learn whether there are threads.
int __pthread_key_create(pthread_key_t* key, void (*end)(void*)) {
  return pthread_key_create(key, end);
}
void* __libc_stack_end;
char __libc_single_threaded;
int __cpu_model[4];

#define DOES_NOTHING(name) \
  int name(void) { return 0; }
DOES_NOTHING(__cpu_indicator_init)
DOES_NOTHING(__cxa_thread_atexit_impl)
DOES_NOTHING(__register_atfork)
DOES_NOTHING(backtrace)

#define NEVER_CALLED(name) \
  void name(void) { abort(); }
NEVER_CALLED(_dl_find_object)
NEVER_CALLED(backtrace_symbols)
NEVER_CALLED(backtrace_symbols_fd)
NEVER_CALLED(getcontext)
NEVER_CALLED(makecontext)
NEVER_CALLED(setcontext)
// NOLINTEND(bugprone-reserved-identifier)
