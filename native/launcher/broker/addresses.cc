#include "launcher/broker/addresses.h"

#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>

namespace rootguard::launcher {
namespace {

constexpr size_t kPathAt = offsetof(sockaddr_un, sun_path);

// Every host is taken as IPv6 spells it, where IPv4's are ::ffff:a.b.c.d.
using Host = std::array<uint8_t, 16>;
constexpr size_t kVersion4At = 12;
constexpr Host kAny6{};
constexpr Host kLoopback6{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
constexpr Host kAny4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0, 0, 0, 0};
constexpr Host kLoopback4{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 127, 0, 0, 1};

bool isVersion4(const Address& address) { return address.storage.ss_family == AF_INET; }

Host hostOf(const Address& address) {
  Host host = kAny4;
  if (isVersion4(address)) {
    std::memcpy(&host[kVersion4At], &address.as<sockaddr_in>().sin_addr, sizeof(in_addr));
  } else {
    std::memcpy(host.data(), &address.as<sockaddr_in6>().sin6_addr, host.size());
  }
  return host;
}

void setHost(Address& address, const Host& host) {
  if (isVersion4(address)) {
    std::memcpy(&address.as<sockaddr_in>().sin_addr, &host[kVersion4At], sizeof(in_addr));
  } else {
    std::memcpy(&address.as<sockaddr_in6>().sin6_addr, host.data(), host.size());
  }
}

std::string_view unixName(const Address& address) {
  const size_t size = std::max<size_t>(address.size, kPathAt) - kPathAt;
  return {reinterpret_cast<const char*>(&address.storage) + kPathAt, size};
}

}  // namespace

std::optional<std::string> pathIn(const Address& address) {
  const std::string_view name = unixName(address);
  if (address.storage.ss_family != AF_UNIX || name.empty() || name[0] == '\0') return {};
  return std::string(name.substr(0, name.find('\0')));
}

std::optional<Address> addressAt(const std::string& path) {
  Address address{.size = static_cast<socklen_t>(kPathAt + path.size() + 1)};
  if (address.size > sizeof(sockaddr_un)) return {};
  address.storage.ss_family = AF_UNIX;
  path.copy(address.as<sockaddr_un>().sun_path, path.size());
  return address;
}

// Both families have the port in the same place.
uint16_t portOf(const Address& address) { return ntohs(address.as<sockaddr_in>().sin_port); }

std::string endpointOf(const Address& address) {
  if (address.storage.ss_family == AF_UNIX) return std::string("unix ").append(unixName(address));
  const Host host = hostOf(address);
  return (std::to_string(portOf(address)) + " ").append(host.begin(), host.end());
}

bool keepToLoopback(Address& address, bool isOnlyVersion6) {
  Host host = hostOf(address);
  if (host == kAny6) host = isOnlyVersion6 ? kLoopback6 : kLoopback4;
  if (host == kAny4) host = kLoopback4;
  setHost(address, host);
  return host == kLoopback6 ||
         std::equal(host.begin(), host.begin() + kVersion4At + 1, kLoopback4.begin());
}

void preferVersion4(Address& address) {
  if (hostOf(address) == kLoopback6) setHost(address, kLoopback4);
}

void aimAtLocalhost(Address& address, uint16_t port) {
  setHost(address, kLoopback4);
  address.as<sockaddr_in>().sin_port = htons(port);
}

}  // namespace rootguard::launcher
