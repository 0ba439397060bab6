// Sockets. Landlock limits TCP only by port, on any host, and older ABIs know no other kind.
//
// The broker makes each socket, and keeps a copy through which it binds, listens and connects.
// It drops the copy once the socket listens or is connected, so that a command's close is the last.
#pragma once

#include <sys/socket.h>

#include <map>
#include <memory>
#include <mutex>

#include "launcher/broker/call.h"

namespace rootguard::launcher {

struct Broker;

struct Address {
  sockaddr_storage storage{};
  socklen_t size = 0;

  template <typename Kind>
  Kind& as() {
    return *reinterpret_cast<Kind*>(&storage);
  }
  template <typename Kind>
  [[nodiscard]] const Kind& as() const {
    return *reinterpret_cast<const Kind*>(&storage);
  }
};

class Sockets {
 public:
  explicit Sockets(uint16_t proxyPort) : proxyPort_(proxyPort) {}

  Status create(Broker& broker, const Call& call);
  Status bind(Broker& broker, const Call& call);
  Status listen(Broker& broker, const Call& call);
  Status connect(Broker& broker, const Call& call);

 private:
  struct Socket {
    Fd copy;
    ino_t inode;
    int family;
    int type;
  };

  struct Listener {
    ino_t inode;
    // Where it can be reached.
    std::string endpoint;
    // An epoll instance refers to the socket without keeping it open.
    Fd watcher;

    [[nodiscard]] bool isListening() const;
  };

  // Gives the socket that the call names and the address that it passes, or else the failure.
  Status take(const Call& call, int unknown, std::shared_ptr<Socket>& socket, Address* address);
  Status aimAtOwnListener(Address& address);
  bool hasListener(const std::string& endpoint);
  void forget(ino_t inode);
  void forgetClosed();

  uint16_t proxyPort_;
  // Guards `sockets_`, from which a call that had to wait removes its own.
  std::mutex mutex_;
  std::map<ino_t, std::shared_ptr<Socket>> sockets_;
  size_t sweepAt_ = 64;
  std::vector<Listener> listeners_;
};

}  // namespace rootguard::launcher
