#include "launcher/namespaces.h"

#include <linux/mount.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "launcher/filter.h"

namespace rootguard::launcher {
namespace {

constexpr unsigned kPlain = MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV;
constexpr unsigned kRecursive = 0x8000;

using Setting = std::pair<const char*, const char*>;

Fd newFileSystem(const char* type, std::initializer_list<Setting> settings, unsigned attributes) {
  const std::string step = std::string("mounting ") + type;
  const Fd context =
      require(Fd(sys([&] { return syscall(SYS_fsopen, type, FSOPEN_CLOEXEC); })), step);
  const auto configure = [&](int command, const char* key, const char* value) {
    require(sys([&] { return syscall(SYS_fsconfig, context.get(), command, key, value, 0); }),
            step);
  };
  for (const auto& [key, value] : settings) configure(FSCONFIG_SET_STRING, key, value);
  configure(FSCONFIG_CMD_CREATE, nullptr, nullptr);
  const auto mount = [&] {
    return syscall(SYS_fsmount, context.get(), FSMOUNT_CLOEXEC, attributes);
  };
  return require(Fd(sys(mount)), step);
}

Fd newDirectory(const char* mode) { return newFileSystem("tmpfs", {{"mode", mode}}, kPlain); }

void restrictMount(const Fd& mount, unsigned attributes, unsigned flags = 0) {
  mount_attr change{};
  change.attr_set = attributes;
  // What the host mounts later would arrive without these attributes.
  change.propagation = MS_PRIVATE;
  const auto set = [&] {
    return syscall(SYS_mount_setattr, mount.get(), "", flags | AT_EMPTY_PATH, &change,
                   sizeof change);
  };
  require(sys(set), "restricting a mount");
}

Fd copyOf(const Fd& source, unsigned attributes) {
  constexpr unsigned kFlags = OPEN_TREE_CLONE | O_CLOEXEC | AT_EMPTY_PATH | kRecursive;
  Fd copy = require(Fd(sys([&] { return syscall(SYS_open_tree, source.get(), "", kFlags); })),
                    "copying a mount");
  restrictMount(copy, attributes, kRecursive);
  return copy;
}

void attach(const Fd& mount, const Fd& place) {
  constexpr unsigned kFlags = MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH;
  require(sys([&] { return syscall(SYS_move_mount, mount.get(), "", place.get(), "", kFlags); }),
          "attaching a mount");
}

bool isDirectory(const Fd& fd) {
  struct stat stats{};
  return fstat(fd.get(), &stats) == 0 && S_ISDIR(stats.st_mode);
}

// Nothing can be mounted on a link, and a link shows only what is mounted where it leads.
bool isMissing(const Fd& fd) {
  return fd.failure() == -ENOENT || fd.failure() == -ELOOP || fd.failure() == -ENOTDIR;
}

// The tree that commands see, while it is put together.
class Tree {
 public:
  // It covers "/", but paths start beneath it until `enter`, so sources are found as before.
  Tree() : top_(newDirectory("0755")) { attach(top_, openWithoutLinks(AT_FDCWD, "/")); }

  void addDevices() {
    for (const char* path :
         {"/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"}) {
      // Root owns the host's nodes even without capabilities, and could change their modes.
      const Fd device = openWithoutLinks(AT_FDCWD, path);
      if (device) attach(copyOf(device, MOUNT_ATTR_RDONLY | MOUNT_ATTR_NOSUID), place(path, false));
    }
    attach(newFileSystem("devpts", {{"ptmxmode", "0666"}, {"mode", "0620"}}, MOUNT_ATTR_NOSUID),
           place("/dev/pts", true));
    addLink("/dev/ptmx", "pts/ptmx");
    addLink("/dev/fd", "/proc/self/fd");
    addLink("/dev/stdin", "/proc/self/fd/0");
    addLink("/dev/stdout", "/proc/self/fd/1");
    addLink("/dev/stderr", "/proc/self/fd/2");
  }

  void addProcesses() {
    Fd proc = newFileSystem("proc", {}, kPlain | MOUNT_ATTR_NOEXEC);
    attach(proc, place("/proc", true));
    // In a user namespace of its own, a command could detach a mount and rename what it protects.
    require(writeSmallFile(proc.get(), "sys/user/max_user_namespaces", "0"),
            "forbidding nested namespaces");
    sealed_.push_back(std::move(proc));
  }

  void add(const Mount& mount) {
    if (mount.path == "/proc") return;
    if (mount.access <= Access::kNone) return mask(mount.path);
    if (mount.access == Access::kNames) {
      sealed_.push_back(newDirectory("0755"));
      return attach(sealed_.back(), place(mount.path, true));
    }
    Fd source = openWithoutLinks(AT_FDCWD, mount.source);
    if (isMissing(source)) return;
    source = require(std::move(source), "opening " + mount.source);
    const unsigned attributes = mount.access == Access::kWrite ? 0 : MOUNT_ATTR_RDONLY;
    attach(copyOf(source, attributes | kPlain), place(mount.path, isDirectory(source)));
  }

  void addLink(const std::string& path, const std::string& target) {
    const size_t slash = path.rfind('/');
    symlinkat(target.c_str(), place(path.substr(0, slash), true).get(), path.c_str() + slash + 1);
  }

  void enter() {
    for (const Fd& mount : sealed_) restrictMount(mount, MOUNT_ATTR_RDONLY);
    restrictMount(top_, MOUNT_ATTR_RDONLY);
    // Only a capability leads out of a chroot. pivot_root would wait for the old tree's unmounting.
    require(sys([&] { return fchdir(top_.get()); }), "entering the sandbox");
    require(sys([] { return chroot("."); }), "entering the sandbox");
  }

 private:
  Fd find(const std::string& path) const { return openWithoutLinks(top_.get(), "." + path); }

  // Opens a mount point, and makes it and its parents if they are not there.
  Fd place(const std::string& path, bool asDirectory) {
    Fd found = find(path);
    if (found.failure() == -ENOENT) {
      const size_t slash = path.rfind('/');
      const Fd parent = place(path.substr(0, slash), true);
      const char* name = path.c_str() + slash + 1;
      if (asDirectory) mkdirat(parent.get(), name, 0755);
      if (!asDirectory) mknodat(parent.get(), name, S_IFREG | 0444, 0);
      found = openWithoutLinks(parent.get(), name);
    }
    return require(std::move(found), "making a place for " + path);
  }

  void mask(const std::string& path) {
    Fd hidden = find(path);
    if (isMissing(hidden)) return;
    hidden = require(std::move(hidden), "hiding " + path);
    if (isDirectory(hidden)) {
      sealed_.push_back(newDirectory("0111"));
      return attach(sealed_.back(), hidden);
    }
    // A device on a mount without devices cannot be opened.
    attach(copyOf(openWithoutLinks(AT_FDCWD, "/dev/null"), kPlain | MOUNT_ATTR_RDONLY), hidden);
  }

  Fd top_;
  // These become read-only once the mount points in them have been made.
  std::vector<Fd> sealed_;
};

void raiseLoopback() {
  const Fd any(sys([] { return socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0); }));
  ifreq request{};
  std::strcpy(request.ifr_name, "lo");
  request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  require(sys([&] { return ioctl(any.get(), SIOCSIFFLAGS, &request); }), "setting up loopback");
}

}  // namespace

void enterNamespaces() {
  const auto itself = [](unsigned id) {
    return std::to_string(id) + " " + std::to_string(id) + " 1";
  };
  const std::string user = itself(geteuid());
  const std::string group = itself(getegid());
  const int kinds = CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWIPC | CLONE_NEWUTS | CLONE_NEWCGROUP;
  require(sys([&] { return unshare(kinds); }), "making a user namespace");
  require(writeSmallFile(AT_FDCWD, "/proc/self/setgroups", "deny"), "mapping the user");
  require(writeSmallFile(AT_FDCWD, "/proc/self/uid_map", user), "mapping the user");
  require(writeSmallFile(AT_FDCWD, "/proc/self/gid_map", group), "mapping the user");
}

Fd enterOwnNetwork() {
  constexpr const char* kStep = "making a network namespace";
  require(sys([] { return unshare(CLONE_NEWNET); }), kStep);
  raiseLoopback();
  return require(openAt(AT_FDCWD, "/proc/self/ns/net", O_RDONLY), kStep);
}

void confineByMounts(const Policy& policy, const std::function<Fd()>& network) {
  require(sys([] { return unshare(CLONE_NEWNS); }), "making a mount namespace");
  const mode_t mask = umask(0);
  Tree tree;
  tree.addDevices();
  tree.addProcesses();
  for (const Mount& mount : policy.mounts) tree.add(mount);
  for (const auto& [path, target] : policy.aliases) tree.addLink(path, target);
  tree.enter();
  umask(mask);
  if (policy.network != Network::kAll) {
    const Fd own = network();
    require(sys([&] { return setns(own.get(), CLONE_NEWNET); }), "joining a network namespace");
  }
  require(dropCapabilities(), "dropping capabilities");
  // Commands run as the same user, and must not reach into the process that starts them.
  require(sys([] { return prctl(PR_SET_DUMPABLE, 0, 0, 0, 0); }), "dropping capabilities");
  require(closeGapsOfNamespaces(), "installing a seccomp filter");
}

}  // namespace rootguard::launcher
