// The brokered operations. broker.cc maps each system call to one of them.
#pragma once

#include "launcher/broker/resolve.h"

namespace rootguard::launcher {

// open.cc
Status openFile(Broker& broker, const Call& call, Name name, int flags, mode_t mode);
Status checkAccess(Broker& broker, const Call& call, Name name, int mode, int flags);
Status checkProgram(Broker& broker, const Call& call, Name name, int flags);

// entries.cc
Status makeDirectory(Broker& broker, const Call& call, Name name, mode_t mode);
Status makeNode(Broker& broker, const Call& call, Name name, mode_t mode);
Status makeSymlink(Broker& broker, const Call& call, uint64_t target, Name name);
Status makeLink(Broker& broker, const Call& call, Name from, Name to, int flags);
Status removeEntry(Broker& broker, const Call& call, Name name, int flags);
Status renameEntry(Broker& broker, const Call& call, Name from, Name to, unsigned flags);

// metadata.cc. Each takes what `find` gave.
enum class Times : uint8_t { kSeconds, kMicroseconds, kNanoseconds };
Status changeMode(Broker& broker, const Place& place, mode_t mode);
Status changeOwner(Broker& broker, const Place& place, uid_t user, gid_t group);
Status changeTimes(Broker& broker, const Call& call, const Place& place, uint64_t times,
                   Times unit);
Status changeSize(Broker& broker, const Place& place, int64_t size);
// These read their other arguments from the call, where all their forms have them alike.
Status setAttribute(Broker& broker, const Call& call, const Place& place);
Status removeAttribute(Broker& broker, const Call& call, const Place& place);
Status getAttribute(Broker& broker, const Call& call, const Place& place);
Status listAttributes(Broker& broker, const Call& call, const Place& place);

// signals.cc
Status checkKill(Broker& broker, const Call& call, pid_t target, int signal);
Status checkProcess(Broker& broker, const Call& call, pid_t target);
Status checkOwner(Broker& broker, const Call& call, pid_t owner);

}  // namespace rootguard::launcher
