#include "launcher/broker/rules.h"

#include <fnmatch.h>
#include <strings.h>

#include <algorithm>

namespace rootguard::launcher {
namespace {

constexpr int kUnanswered = -1;
constexpr size_t kMostRemembered = 100000;

// Only such a name can be told from another without knowing the file system. "~" marks a short
// name.
bool isPlain(std::string_view name) {
  return std::ranges::all_of(name, [](unsigned char byte) { return byte < '~'; }) &&
         !name.ends_with('.');
}

bool isSameEntry(const std::string& path, const std::string& other) {
  struct stat first{};
  struct stat second{};
  return lstat(path.c_str(), &first) == 0 && lstat(other.c_str(), &second) == 0 &&
         first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

}  // namespace

Rules::Rules(const Policy& policy) : scopes_(policy.scopes) {
  for (const Mount& mount : policy.mounts) {
    Node* node = &top_;
    for (const std::string_view name : namesOf(mount.path))
      node = &node->children[std::string(name)];
    node->mount = &mount;
  }
}

// On a disk that ignores case or Unicode form, ".GIT" leads to what is mounted at ".git".
const Rules::Node* Rules::childOf(const Node& node, std::string_view parent, std::string_view name,
                                  bool isShown) {
  if (const auto exact = node.children.find(name); exact != node.children.end()) {
    return &exact->second;
  }
  if (!isShown) return nullptr;
  const std::string given(name);
  for (const auto& [known, child] : node.children) {
    if (isPlain(known) && isPlain(name) && strcasecmp(known.c_str(), given.c_str()) != 0) continue;
    if (isSameEntry(std::string(parent) + known, std::string(parent) + given)) return &child;
  }
  return nullptr;
}

Verdict Rules::judge(std::string_view path) {
  Verdict verdict;
  const Node* node = &top_;
  for (const std::string_view name : namesOf(path)) {
    if (verdict.access == Access::kNames) verdict.access = Access::kNone;
    if (verdict.scope != 0) verdict.scope = childScope(verdict.scope, name);
    if (node == nullptr) continue;
    const std::string_view parent = path.substr(0, name.data() - path.data());
    node = childOf(*node, parent, name, verdict.access >= Access::kRead);
    if (node == nullptr || node->mount == nullptr) continue;
    verdict.access = node->mount->access;
    if (node->mount->scope != 0) verdict.scope = node->mount->scope;
  }
  verdict.isFixed = node != nullptr;
  if (verdict.scope != 0) {
    const auto scope = scopes_.find(verdict.scope);
    const Access ruled = scope == scopes_.end() ? Access::kNone : scope->second.access;
    verdict.access = std::min(verdict.access, ruled);
  }
  return verdict;
}

int Rules::unnamedChild(int scope) const {
  const auto found = scopes_.find(scope);
  return found == scopes_.end() ? scope : found->second.unmatched;
}

// The globs clear nearly every name. The controller, which has the one matcher, decides the rest.
int Rules::childScope(int scope, std::string_view name) {
  const auto found = scopes_.find(scope);
  if (found == scopes_.end()) return kUnanswered;
  const std::string given(name);
  const bool isAscii = std::ranges::all_of(name, [](unsigned char byte) { return byte < 0x80; });
  const bool mayMatch = std::ranges::any_of(found->second.globs, [&](const std::string& glob) {
    return !isAscii || fnmatch(glob.c_str(), given.c_str(), FNM_CASEFOLD) == 0;
  });
  return mayMatch ? ask("child", scope, name) : found->second.unmatched;
}

bool Rules::protectAlike(int scope, int other) {
  return scope == other || ask("alike", scope, std::to_string(other)) == 1;
}

int Rules::ask(std::string_view question, int scope, std::string_view about) {
  const std::string id = std::to_string(scope);
  const std::string key = std::string(question).append(id).append("/").append(about);
  if (const auto known = answers_.find(key); known != answers_.end()) return known->second;
  tell(kQuestions, {question, id, about});
  posix::Message reply;
  if (posix::receiveMessage(kQuestions, reply) <= 0) return kUnanswered;
  Fields fields(reply.body);
  const int answer = fields.number();
  if (!parseScopes(fields, scopes_)) return kUnanswered;
  if (answers_.size() >= kMostRemembered) answers_.clear();
  return answers_[key] = answer;
}

}  // namespace rootguard::launcher
