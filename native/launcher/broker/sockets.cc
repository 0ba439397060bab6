#include "launcher/broker/sockets.h"

#include <linux/netlink.h>
#include <sys/epoll.h>
#include <sys/un.h>

#include <algorithm>
#include <set>

#include "launcher/broker/addresses.h"
#include "launcher/broker/resolve.h"
#include "launcher/landlock.h"
#include "launcher/processes.h"

namespace rootguard::launcher {
namespace {

constexpr int kTypeBits = 0xf;

bool isInternet(int family) { return family == AF_INET || family == AF_INET6; }

bool isRestricted(const Broker& broker, int family) {
  return isInternet(family) && broker.policy.network != Network::kAll;
}

// A datagram can be sent anywhere without a call that the broker sees.
Status mayMake(const Broker& broker, int family, int type, int protocol) {
  // Without capabilities, this only reads the list of interfaces and routes.
  if (family == AF_NETLINK) return protocol == NETLINK_ROUTE ? 0 : -EPROTONOSUPPORT;
  if (family == AF_UNIX) return type == SOCK_STREAM || type == SOCK_SEQPACKET ? 0 : -EACCES;
  if (!isInternet(family)) return -EAFNOSUPPORT;
  if (type == SOCK_STREAM) return protocol == 0 || protocol == IPPROTO_TCP ? 0 : -EPROTONOSUPPORT;
  return type == SOCK_DGRAM && !isRestricted(broker, family) ? 0 : -EACCES;
}

Status bindTo(const Fd& socket, const Address& address) {
  return sys([&] { return bind(socket.get(), &address.as<sockaddr>(), address.size); });
}

Address addressOf(const Fd& socket) {
  Address address{.size = sizeof(sockaddr_storage)};
  getsockname(socket.get(), &address.as<sockaddr>(), &address.size);
  return address;
}

bool isOnlyVersion6(const Fd& socket) {
  int value = 0;
  socklen_t size = sizeof value;
  return getsockopt(socket.get(), IPPROTO_IPV6, IPV6_V6ONLY, &value, &size) == 0 && value != 0;
}

Status bindToPath(Broker& broker, const Call& call, const Fd& socket, std::string path) {
  const Place place = resolve(broker, call, AT_FDCWD, std::move(path), Last::kName);
  if (const Status refusal = mayCreate(place)) return refusal == -EEXIST ? -EADDRINUSE : refusal;
  fchmod(socket.get(), broker.masked(call, 0777));
  const std::string& scratch = broker.policy.scratch;
  const auto real = isWithin(place.path, scratch) ? addressAt(place.path) : std::nullopt;
  if (!real) {
    const auto address = addressAt(pathTo(place.parent) + "/" + place.name);
    return address ? bindTo(socket, *address) : -ENAMETOOLONG;
  }
  // Python hands out the name that getsockname gives, so in the temporary directory it is the real
  // one. The kernel then resolves it again, on a thread that Landlock keeps to that directory.
  return call.later([copy = std::make_shared<Fd>(duplicate(socket.get())), address = *real,
                     &scratch](const Call& /*call*/) {
    const Status failure = restrictTo(socketRules(scratch));
    return failure != 0 ? failure : bindTo(*copy, address);
  });
}

}  // namespace

bool Sockets::Listener::isListening() const {
  epoll_event hungUp{};
  const std::string info = readSmallFile("/proc/self/fdinfo/" + std::to_string(watcher.get()));
  return info.find("\ntfd:") != std::string::npos && epoll_wait(watcher.get(), &hungUp, 1, 0) == 0;
}

bool Sockets::hasListener(const std::string& endpoint) {
  return std::ranges::any_of(listeners_, [&](const Listener& listener) {
    return listener.endpoint == endpoint && listener.isListening();
  });
}

void Sockets::forget(ino_t inode) {
  const std::scoped_lock lock(mutex_);
  sockets_.erase(inode);
}

// Nothing tells the broker that a command has closed a socket, so now and then it looks.
void Sockets::forgetClosed() {
  std::set<int64_t> open;
  for (const Process& process : descendantsOf(getpid())) {
    const std::string path = "/proc/" + std::to_string(process.pid) + "/fd";
    const Fd directory = openAt(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    for (const std::string& name : namesIn(directory)) {
      open.insert(numberAfter(readLink(directory.get(), name), "socket:["));
    }
  }
  const std::scoped_lock lock(mutex_);
  std::erase_if(sockets_, [&](const auto& each) { return !open.contains(each.first); });
  sweepAt_ = sockets_.size() * 2 + 64;
}

Status Sockets::take(const Call& call, int unknown, std::shared_ptr<Socket>& socket,
                     Address* address) {
  struct stat stats{};
  if (stat(call.inProc("fd/" + std::to_string(call.number(0))).c_str(), &stats) != 0) return -EBADF;
  if (!S_ISSOCK(stats.st_mode)) return -ENOTSOCK;
  if (address != nullptr) {
    address->size = call.number(2);
    if (address->size > sizeof address->storage) return -EINVAL;
    if (const Status failure = call.read(call[1], &address->storage, address->size)) return failure;
  }
  const std::scoped_lock lock(mutex_);
  const auto found = sockets_.find(stats.st_ino);
  if (found != sockets_.end()) socket = found->second;
  if (socket) return call.isWaiting() ? 0 : -ESRCH;
  // Listening a second time changes only the length of the queue.
  const auto isIt = [&](const Listener& each) { return each.inode == stats.st_ino; };
  return address == nullptr && std::ranges::any_of(listeners_, isIt) ? 0 : -unknown;
}

Status Sockets::create(Broker& broker, const Call& call) {
  const int family = call.number(0);
  const int type = call.number(1);
  if (const Status refusal = mayMake(broker, family, type & kTypeBits, call.number(2)))
    return refusal;
  std::unique_lock lock(mutex_);
  if (sockets_.size() >= sweepAt_) {
    lock.unlock();
    forgetClosed();
    lock.lock();
  }
  Fd made(sys([&] { return socket(family, type | SOCK_CLOEXEC, call.number(2)); }));
  struct stat stats{};
  if (!made || fstat(made.get(), &stats) != 0) return made ? -errno : made.failure();
  const Status result = call.give(made, (type & SOCK_CLOEXEC) != 0);
  sockets_[stats.st_ino] =
      std::make_shared<Socket>(Socket{std::move(made), stats.st_ino, family, type & kTypeBits});
  return result;
}

Status Sockets::bind(Broker& broker, const Call& call) {
  std::shared_ptr<Socket> socket;
  Address address;
  if (const Status failure = take(call, EINVAL, socket, &address)) return failure;
  if (address.storage.ss_family != socket->family) return -EAFNOSUPPORT;
  if (const auto path = pathIn(address)) return bindToPath(broker, call, socket->copy, *path);
  if (isRestricted(broker, socket->family) &&
      !keepToLoopback(address, isOnlyVersion6(socket->copy))) {
    return -EADDRNOTAVAIL;
  }
  const Status result = bindTo(socket->copy, address);
  if (result != -EADDRINUSE) return result;
  // To find a free port, programs bind one and close it. The broker's copy would still hold it.
  forgetClosed();
  return bindTo(socket->copy, address);
}

Status Sockets::listen(Broker& broker, const Call& call) {
  std::shared_ptr<Socket> socket;
  const Status failure = take(call, EINVAL, socket, nullptr);
  if (!socket || failure != 0) return failure;
  const Fd& copy = socket->copy;
  if (isRestricted(broker, socket->family)) {
    // The kernel would bind an unbound socket to every interface.
    Address address = addressOf(copy);
    const std::string before = endpointOf(address);
    if (!keepToLoopback(address, isOnlyVersion6(copy))) return -EADDRNOTAVAIL;
    if (endpointOf(address) != before) {
      if (const Status refusal = bindTo(copy, address)) return refusal;
    }
  }
  Fd watcher(sys([] { return epoll_create1(EPOLL_CLOEXEC); }));
  if (!watcher) return watcher.failure();
  if (::listen(copy.get(), call.number(1)) != 0) return -errno;
  epoll_event onlyHangUp{};
  epoll_ctl(watcher.get(), EPOLL_CTL_ADD, copy.get(), &onlyHangUp);
  std::erase_if(listeners_, [](const Listener& listener) { return !listener.isListening(); });
  listeners_.push_back({socket->inode, endpointOf(addressOf(copy)), std::move(watcher)});
  forget(socket->inode);
  return 0;
}

Status Sockets::aimAtOwnListener(Address& address) {
  if (!keepToLoopback(address, true)) return -ENETUNREACH;
  if (hasListener(endpointOf(address))) return 0;
  // A server that asked for every address has only 127.0.0.1, so ::1 leads there as well.
  preferVersion4(address);
  if (proxyPort_ != 0 && portOf(address) == kProxyPort) {
    aimAtLocalhost(address, proxyPort_);
    return 0;
  }
  return hasListener(endpointOf(address)) ? 0 : -ECONNREFUSED;
}

Status Sockets::connect(Broker& broker, const Call& call) {
  std::shared_ptr<Socket> socket;
  Address address;
  if (const Status failure = take(call, EISCONN, socket, &address)) return failure;
  const bool isFree = isInternet(socket->family) && !isRestricted(broker, socket->family);
  if (!isFree && address.storage.ss_family != socket->family) return -EAFNOSUPPORT;
  auto named = std::make_shared<Fd>(-EBADF);
  if (const auto path = pathIn(address)) {
    Place place = resolve(broker, call, AT_FDCWD, *path, Last::kFollowed);
    if (const Status refusal = mayRead(broker, place)) return refusal;
    *named = std::move(place.entry);
    address = addressAt(pathTo(*named)).value_or(Address{});
  } else if (socket->family == AF_UNIX) {
    if (!hasListener(endpointOf(address))) return -ECONNREFUSED;
  } else if (isRestricted(broker, socket->family)) {
    if (const Status refusal = aimAtOwnListener(address)) return refusal;
  }

  // Even a socket that does not block at this moment could be made to, by another thread.
  const bool isStream = socket->type != SOCK_DGRAM && socket->family != AF_NETLINK;
  return call.later([this, socket, named, address, isStream](const Call& /*call*/) -> Status {
    const int result = ::connect(socket->copy.get(), &address.as<sockaddr>(), address.size);
    const int error = result == 0 ? 0 : errno;
    if (isStream && (error == 0 || error == EINPROGRESS)) forget(socket->inode);
    return -error;
  });
}

}  // namespace rootguard::launcher
