#include "launcher/policy.h"

#include <algorithm>

namespace rootguard::launcher {
namespace {

template <typename Choice>
bool choose(Choice& choice, Fields& fields, std::initializer_list<std::string_view> names) {
  const auto* found = std::ranges::find(names, fields.text());
  if (found != names.end()) choice = static_cast<Choice>(found - names.begin());
  return found != names.end();
}

bool chooseAccess(Access& access, Fields& fields) {
  return choose(access, fields, {"absent", "none", "names", "read", "write"});
}

bool isCleanPath(std::string_view path) {
  const auto names = namesOf(path);
  const auto isDots = [](std::string_view name) { return name == "." || name == ".."; };
  return path.starts_with('/') && !path.ends_with('/') && std::ranges::none_of(names, isDots);
}

}  // namespace

bool parseScopes(Fields& fields, std::map<int, Scope>& scopes) {
  for (int left = fields.number(); left > 0 && fields.isWhole(); left--) {
    Scope& scope = scopes[fields.number()];
    if (!chooseAccess(scope.access, fields)) return false;
    scope.unmatched = fields.number();
    scope.globs = fields.list();
  }
  return fields.isWhole();
}

std::optional<Policy> parsePolicy(std::string_view body) {
  Fields fields(body);
  Policy policy;
  if (!choose(policy.usesBroker, fields, {"namespaces", "landlock"}) ||
      !choose(policy.isSingle, fields, {"shared", "single"}) ||
      !choose(policy.network, fields, {"none", "proxy", "all"}) ||
      !choose(policy.hardLinks, fields, {"allow", "read", "deny"})) {
    return {};
  }
  policy.abi = fields.number();
  policy.scratch = fields.text();
  policy.cgroups = fields.list();
  for (int left = fields.number(); left > 0; left--) {
    Mount& mount = policy.mounts.emplace_back();
    mount.path = fields.text();
    mount.source = fields.text();
    if (!isCleanPath(mount.path) || !isCleanPath(mount.source)) return {};
    if (!chooseAccess(mount.access, fields)) return {};
    mount.scope = fields.number();
  }
  for (int left = fields.number(); left > 0; left--) {
    std::string path = fields.text();
    if (!isCleanPath(path)) return {};
    policy.aliases.emplace_back(std::move(path), fields.text());
  }
  if (!parseScopes(fields, policy.scopes) || !fields.atEnd() || !isCleanPath(policy.scratch)) {
    return {};
  }
  return policy;
}

}  // namespace rootguard::launcher
