// What the policy says of a path. It goes by names, so it covers entries that are made later.
#pragma once

#include <unordered_map>

#include "launcher/policy.h"

namespace rootguard::launcher {

struct Verdict {
  Access access = Access::kAbsent;
  // The state of a root's rules here, or 0 outside any root that has rules.
  int scope = 0;
  // A mount is at this path or beneath it, so the entry cannot be renamed or removed.
  bool isFixed = false;
};

class Rules {
 public:
  explicit Rules(const Policy& policy);

  // `path` is absolute, and has no link, "." or "..".
  Verdict judge(std::string_view path);

  // Whether the same entries are protected beneath both.
  bool protectAlike(int scope, int other);

  // The scope of a child that no rule names.
  [[nodiscard]] int unnamedChild(int scope) const;

 private:
  struct Node {
    std::map<std::string, Node, std::less<>> children;
    const Mount* mount = nullptr;
  };

  static const Node* childOf(const Node& node, std::string_view parent, std::string_view name,
                             bool isShown);
  int childScope(int scope, std::string_view name);
  int ask(std::string_view question, int scope, std::string_view about);

  Node top_;
  std::map<int, Scope> scopes_;
  std::unordered_map<std::string, int> answers_;
};

}  // namespace rootguard::launcher
