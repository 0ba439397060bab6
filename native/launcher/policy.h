// What a sandbox may reach, as src/sandbox/launcher/encode.ts writes it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "launcher/channel.h"

namespace rootguard::launcher {

// From least to most. What is absent lies outside every mount.
enum class Access : uint8_t { kAbsent, kNone, kNames, kRead, kWrite };
enum class Network : uint8_t { kNone, kProxy, kAll };
enum class HardLinks : uint8_t { kAllow, kRead, kDeny };

// Where commands find the proxy, on their loopback.
constexpr uint16_t kProxyPort = 31280;

struct Mount {
  std::string path;
  // What is shown at `path`.
  std::string source;
  Access access = Access::kNone;
  // The rules that hold here, or 0 if there are none.
  int scope = 0;
};

// One state of the automaton that a root's rules form.
struct Scope {
  Access access = Access::kNone;
  // The scope of a child whose name matches none of `globs`. For others the controller is asked.
  int unmatched = 0;
  std::vector<std::string> globs;
};

struct Policy {
  bool usesBroker = false;
  // The sandbox ends with its first command.
  bool isSingle = false;
  Network network = Network::kNone;
  HardLinks hardLinks = HardLinks::kAllow;
  // The newest Landlock ABI to use.
  int abi = 0;
  // The directory with the sandbox's home and temporary files.
  std::string scratch;
  std::vector<std::string> cgroups;
  // Parents come first.
  std::vector<Mount> mounts;
  std::vector<std::pair<std::string, std::string>> aliases;
  std::map<int, Scope> scopes;
};

std::optional<Policy> parsePolicy(std::string_view body);

// Adds a list of scopes to those that are known.
bool parseScopes(Fields& fields, std::map<int, Scope>& scopes);

}  // namespace rootguard::launcher
