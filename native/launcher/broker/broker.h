// The broker makes the calls that a confined process may not make itself.
//
// It copies a call's arguments once, resolves them to descriptors, judges those, and acts on them,
// so nothing that the caller changes meanwhile matters. One thread serves all calls.
#pragma once

#include <span>

#include "launcher/broker/call.h"
#include "launcher/broker/rules.h"
#include "launcher/broker/sockets.h"
#include "launcher/broker/watches.h"

namespace rootguard::launcher {

struct Broker {
  Broker(const Policy& policy, pid_t server, uint16_t proxyPort);

  // Whether a process or thread is one of the commands'.
  [[nodiscard]] bool isMember(pid_t pid) const;
  // The permission bits that a new entry gets.
  [[nodiscard]] mode_t masked(const Call& call, mode_t mode) const;

  const Policy& policy;
  // The process that starts commands, and the ancestor of them all.
  pid_t server;
  Rules rules;
  Sockets sockets;
  Watches watches;
  // The slave ends of the terminals that were made for the sandbox, by device.
  std::map<dev_t, Fd> terminals;
  // Every process has this mask until one of them calls umask.
  std::optional<mode_t> commonMask;
};

struct Handler {
  int call;
  Status (*handle)(Broker& broker, const Call& call);
};

std::span<const Handler> handlers();

void startBroker(const Policy& policy, Fd listener, pid_t server, uint16_t proxyPort);

// From now on, every brokered call waits for ever.
void stopBroker();

}  // namespace rootguard::launcher
