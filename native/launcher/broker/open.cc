#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include <memory>

#include "launcher/broker/calls.h"
#include "launcher/processes.h"

namespace rootguard::launcher {
namespace {

constexpr mode_t kWithoutSetId = 01777;

bool writes(int flags) { return (flags & O_ACCMODE) != O_RDONLY || (flags & O_TRUNC) != 0; }

int reopening(int flags) {
  return (flags & ~(O_CREAT | O_EXCL | O_NOFOLLOW)) | O_NOCTTY | O_CLOEXEC;
}

Status reopen(const Call& call, const Fd& entry, int flags) {
  return call.give(openAt(AT_FDCWD, pathTo(entry), reopening(flags)), (flags & O_CLOEXEC) != 0);
}

// Opening one end waits for the other, which may be a call that the broker has yet to serve.
Status openFifo(const Call& call, Fd entry, int flags) {
  if ((flags & O_NONBLOCK) != 0) return reopen(call, entry, flags);
  return call.later([fifo = std::make_shared<Fd>(std::move(entry)), flags](const Call& waiting) {
    const int fd = open(pathTo(*fifo).c_str(), reopening(flags));
    return waiting.give(Fd(fd < 0 ? -errno : fd), (flags & O_CLOEXEC) != 0);
  });
}

// A terminal's number passes to others once it is closed, and its node is then unlinked.
bool isLinked(const Fd& node) {
  struct stat stats{};
  return fstat(node.get(), &stats) == 0 && stats.st_nlink > 0;
}

const Fd* terminalOf(Broker& broker, dev_t device) {
  std::erase_if(broker.terminals, [](const auto& each) { return !isLinked(each.second); });
  const auto found = broker.terminals.find(device);
  return found == broker.terminals.end() ? nullptr : &found->second;
}

Status makeTerminal(Broker& broker, const Call& call, int flags) {
  const Fd master = openAt(AT_FDCWD, "/dev/ptmx", reopening(flags));
  unsigned number = 0;
  if (master && ioctl(master.get(), TIOCGPTN, &number) == 0) {
    Fd slave = openAt(AT_FDCWD, "/dev/pts/" + std::to_string(number), O_PATH);
    struct stat stats{};
    if (fstat(slave.get(), &stats) == 0) {
      broker.terminals.insert_or_assign(stats.st_rdev, std::move(slave));
    }
  }
  return call.give(master, (flags & O_CLOEXEC) != 0);
}

bool isHarmlessDevice(dev_t device) {
  const unsigned kind = minor(device);
  // null, zero, full, random and urandom.
  return major(device) == 1 && (kind == 3 || kind == 5 || kind == 7 || kind == 8 || kind == 9);
}

Status openDevice(Broker& broker, const Call& call, const Place& place, int flags) {
  dev_t device = place.stats.st_rdev;
  if (isHarmlessDevice(device)) return reopen(call, place.entry, flags);
  if (device == makedev(5, 2)) return makeTerminal(broker, call, flags);
  const bool isControlling = device == makedev(5, 0);
  if (isControlling) device = describe(call.thread()).value_or(Process{}).terminal;
  const Fd* terminal = terminalOf(broker, device);
  if (terminal == nullptr) return isControlling ? -ENXIO : -EACCES;
  return reopen(call, *terminal, flags);
}

// /dev/stdout may lead to a file that the policy does not show. Opening it again is allowed if it
// gives no more than the descriptor does. The kernel describes a descriptor all at one moment.
bool isAlreadyOpenFor(const Call& call, const Place& place, int flags) {
  if (place.heldAs < 0 || S_ISDIR(place.stats.st_mode)) return false;
  const std::string theirs = readSmallFile(call.inProc("fdinfo/" + std::to_string(place.heldAs)));
  const std::string ours = readSmallFile("/proc/self/fdinfo/" + std::to_string(place.entry.get()));
  for (const char* label : {"\nmnt_id:\t", "\nino:\t"}) {
    const int64_t value = numberAfter(ours, label);
    if (value < 0 || value != numberAfter(theirs, label)) return false;
  }
  const int64_t granted = numberAfter(theirs, "\nflags:\t", 8);
  if (granted < 0 || (granted & O_PATH) != 0) return false;
  const int64_t mode = granted & (O_WRONLY | O_RDWR);
  if (mode == O_RDWR) return true;
  if (mode == O_WRONLY) return (flags & O_ACCMODE) == O_WRONLY;
  return mode == O_RDONLY && !writes(flags);
}

// Landlock cannot keep a hidden program from being run, by a race or as a script's interpreter.
// But such a program loads no library, so no code of the command's gets to read it.
bool runsHiddenProgram(Broker& broker, const Call& call) {
  if (call.thread() == broker.server) return false;
  return judgeHeld(broker, readLink(AT_FDCWD, call.inProc("exe"))).access < Access::kRead;
}

Status openExisting(Broker& broker, const Call& call, Place& place, int flags, mode_t mode) {
  const mode_t type = place.stats.st_mode & S_IFMT;
  if ((flags & O_CREAT) != 0 && (flags & O_EXCL) != 0) return -EEXIST;
  if ((flags & O_DIRECTORY) != 0 && type != S_IFDIR) return -ENOTDIR;
  if (type == S_IFLNK) return -ELOOP;
  if (type == S_IFDIR && (flags & O_CREAT) != 0) return -EISDIR;
  const bool isAnonymous = place.path.starts_with("pipe:[");
  if (!isAlreadyOpenFor(call, place, flags)) {
    if (type == S_IFCHR) return openDevice(broker, call, place, flags);
    // The other end of a pipe is no more the caller's than its descriptor says.
    if (type == S_IFBLK || isAnonymous) return -EACCES;
    const Status refusal = writes(flags) ? mayChangeInPlace(broker, place) : mayRead(broker, place);
    if (refusal != 0) return refusal;
  }
  if (type == S_IFIFO && !isAnonymous) return openFifo(call, std::move(place.entry), flags);
  if ((flags & O_TMPFILE) != O_TMPFILE) return reopen(call, place.entry, flags);
  const mode_t bits = broker.masked(call, mode & kWithoutSetId);
  return call.give(openAt(place.entry.get(), ".", flags, bits), (flags & O_CLOEXEC) != 0);
}

}  // namespace

Status openFile(Broker& broker, const Call& call, Name name, int flags, mode_t mode) {
  const bool creates = (flags & O_CREAT) != 0;
  const bool isExclusive = creates && (flags & O_EXCL) != 0;
  const Last unless = (flags & O_NOFOLLOW) != 0 ? Last::kItself : Last::kFollowed;
  // Another process may make the entry after it was found missing.
  for (int attempt = 0; attempt < 100; attempt++) {
    Place place = resolve(broker, call, name, isExclusive ? Last::kName : unless);
    if (place.entry) {
      if (runsHiddenProgram(broker, call)) return -EACCES;
      return openExisting(broker, call, place, flags, mode);
    }
    if (!creates || !place.parent) return place.entry.failure();
    if (place.endsInSlash) return -EISDIR;
    if (const Status refusal = mayCreate(place)) return refusal;
    const Fd file = openAt(place.parent.get(), place.name, flags | O_EXCL | O_NOCTTY,
                           broker.masked(call, mode & kWithoutSetId));
    if (file.failure() != -EEXIST || isExclusive) return call.give(file, (flags & O_CLOEXEC) != 0);
  }
  return -EAGAIN;
}

// This guards nothing, since stat tells as much. It makes the answer agree with what open would
// say.
Status checkAccess(Broker& broker, const Call& call, Name name, int mode, int flags) {
  const Place place = find(broker, call, name, flags & ~AT_EACCESS);
  if (!place.entry) return place.entry.failure();
  if (S_ISCHR(place.stats.st_mode) || place.isHeld || isWithin(place.path, "/dev")) return kProceed;
  // The way to a mount can be passed through, and links on it followed.
  const bool isOnTheWay = place.verdict.isFixed || S_ISLNK(place.stats.st_mode);
  if (!isOnTheWay || (mode & R_OK) != 0) {
    if (const Status refusal = mayRead(broker, place)) return refusal;
  }
  if ((mode & W_OK) != 0) {
    if (const Status refusal = mayChangeInPlace(broker, place)) return refusal;
  }
  return sys([&] { return syscall(SYS_faccessat, AT_FDCWD, pathTo(place.entry).c_str(), mode); });
}

// Only the kernel can run a program. Landlock keeps it to the trees that are shown.
Status checkProgram(Broker& broker, const Call& call, Name name, int flags) {
  const Status refusal = mayRead(broker, find(broker, call, name, flags));
  return refusal != 0 ? refusal : kProceed;
}

}  // namespace rootguard::launcher
