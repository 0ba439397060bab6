// inotify. A watch on a directory tells the names in it, and Landlock has no say over that.
#pragma once

#include <vector>

#include "launcher/broker/call.h"

namespace rootguard::launcher {

struct Broker;

// The broker makes each instance and keeps a copy, through which it adds the watches.
class Watches {
 public:
  Status create(const Call& call, int flags);
  Status add(Broker& broker, const Call& call);

 private:
  // All instances share one inode, so each is known by where it was put. A mistake could only add
  // a permitted watch to another of the sandbox's instances.
  struct Instance {
    pid_t process;
    int number;
    Fd copy;
  };

  std::vector<Instance> instances_;
};

}  // namespace rootguard::launcher
