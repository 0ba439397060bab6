#include "launcher/landlock.h"

#include <sys/syscall.h>

#include <algorithm>

#include "launcher/filter.h"

namespace rootguard::launcher {
namespace {

// From linux/landlock.h, which is older than the kernel on most machines.
constexpr uint64_t kExecute = 1U << 0;
constexpr uint64_t kReadFile = 1U << 2;
constexpr uint64_t kMakeSocket = 1U << 9;
constexpr uint64_t kMakeBlockDevice = 1U << 11;
constexpr uint64_t kAllOfFirstAbi = (1U << 13) - 1;
constexpr uint64_t kRefer = 1U << 13;
constexpr uint64_t kTruncate = 1U << 14;
constexpr uint64_t kBindAndConnect = 3;
constexpr uint64_t kSignalsAndAbstractSockets = 3;

struct Handled {
  uint64_t files = 0;
  uint64_t network = 0;
  uint64_t scoped = 0;
};

struct [[gnu::packed]] Beneath {
  uint64_t allowed;
  int32_t directory;
};

Fd newRules(const Handled& handled) {
  return Fd(sys([&] { return syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0); }));
}

Status allow(const Fd& rules, const std::string& path, uint64_t rights) {
  const Fd place = openWithoutLinks(AT_FDCWD, path);
  if (!place) return 0;
  const Beneath rule{rights, place.get()};
  return sys([&] { return syscall(SYS_landlock_add_rule, rules.get(), 1, &rule, 0); });
}

constexpr const char* kStep = "applying Landlock";

}  // namespace

Status restrictTo(const Fd& rules) {
  if (!rules) return rules.failure();
  return sys([&] { return syscall(SYS_landlock_restrict_self, rules.get(), 0); });
}

int confineBroker(const Policy& policy) {
  const auto version = [] { return syscall(SYS_landlock_create_ruleset, nullptr, 0, 1); };
  const int abi = std::min<int>(require(sys(version), "finding Landlock"), policy.abi);
  // The broker acts for commands, so it must have no right that they lack.
  require(dropCapabilities(), "dropping capabilities");
  // Any rules keep it out of other processes' memory, whatever mistake it makes. Under the first
  // ABI they would also keep it from renaming between directories.
  if (abi >= 2) {
    const Fd rules = require(newRules({.files = kMakeBlockDevice | kRefer}), kStep);
    require(allow(rules, "/", kRefer), kStep);
    require(restrictTo(rules), kStep);
  }
  return abi;
}

Fd confineByLandlock(const Policy& policy, int abi) {
  const Handled handled{
      .files = kAllOfFirstAbi | (abi >= 2 ? kRefer : 0) | (abi >= 3 ? kTruncate : 0),
      .network = abi >= 4 ? kBindAndConnect : 0,
      .scoped = abi >= 6 ? kSignalsAndAbstractSockets : 0,
  };
  const Fd rules = require(newRules(handled), kStep);
  bool hidesFiles = !policy.scopes.empty();
  for (const Mount& mount : policy.mounts) {
    const bool holdsPrograms = !isWithin(mount.path, "/etc") && !isWithin(mount.path, "/proc");
    if (!holdsPrograms) continue;
    if (mount.access >= Access::kRead)
      require(allow(rules, mount.path, kExecute | kReadFile), kStep);
    hidesFiles |= mount.access == Access::kNone && !isWithin(mount.path, "/usr");
  }
  require(restrictTo(rules), kStep);
  const Filtering filtering{
      .allowsTracing = !hidesFiles,
      .scopesSignals = handled.scoped != 0,
      .sharesNetwork = policy.network == Network::kAll,
  };
  return require(sendCallsToBroker(filtering), "installing a seccomp filter with a listener");
}

Fd nestedRules() { return newRules({.files = kMakeBlockDevice}); }

Fd socketRules(const std::string& directory) {
  Fd rules = newRules({.files = kMakeSocket});
  if (rules) allow(rules, directory, kMakeSocket);
  return rules;
}

}  // namespace rootguard::launcher
