// Socket addresses. Nothing here makes a system call.
#pragma once

#include <netinet/in.h>

#include <optional>

#include "launcher/broker/sockets.h"

namespace rootguard::launcher {

// The path of a Unix address that has one.
std::optional<std::string> pathIn(const Address& address);

// The Unix address of a path that is short enough.
std::optional<Address> addressAt(const std::string& path);

// Equal for two addresses exactly if a connection to one arrives at a listener on the other.
std::string endpointOf(const Address& address);

uint16_t portOf(const Address& address);

// Turns "any address" into loopback. False for an address that is neither.
bool keepToLoopback(Address& address, bool isOnlyVersion6);

// Turns ::1 into 127.0.0.1, as IPv6 spells it.
void preferVersion4(Address& address);

void aimAtLocalhost(Address& address, uint16_t port);

}  // namespace rootguard::launcher
