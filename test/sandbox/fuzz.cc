// Fuzzes what the launcher parses, and its resolver against the kernel's. The first byte of an
// input chooses which. See .ci/steps/62-sandbox.sh.
#include <sys/un.h>

#include <cstdio>
#include <cstdlib>

#include "launcher/broker/addresses.h"
#include "launcher/broker/resolve.h"
#include "launcher/command.h"

using namespace rootguard::launcher;

// The linker sends the broker's ioctl here, so that this thread counts as a caller that waits.
// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" int __wrap_ioctl(int, unsigned long, ...) { return 0; }

namespace {

void demand(bool holds, const char* what, const std::string& input) {
  if (holds) return;
  fprintf(stderr, "%s: %s\n", what, input.c_str());
  abort();
}

// The working directory becomes a run with links of every kind, beside a directory that is hidden.
const Policy& plantRun() {
  static Policy policy;
  const std::string top = readLink(AT_FDCWD, "/proc/self/cwd");
  for (const char* path : {"outside", "run", "run/work", "run/work/.git", "run/work/d", "run/in"}) {
    mkdir(path, S_IRWXU);
    mknod((std::string(path) + "/f").c_str(), S_IFREG | S_IRUSR, 0);
  }
  demand(chdir("run/work") == 0, "no run", top);
  const std::initializer_list<std::pair<const char*, std::string>> links = {
      {"up", ".."},
      {"out", "../../outside"},
      {"abs", top + "/outside/f"},
      {"loop", "loop"},
      {"git", ".git/"},
      {"dangling", "../new"},
      {"d/back", "../git/.."},
      {"cwd", "/proc/self/cwd"},
      {"slash", "f/"},
      {"here", "."}};
  for (const auto& [name, target] : links) symlink(target.c_str(), name);
  for (const auto& [path, access] : {std::pair{"/run", Access::kNames},
                                     {"/run/in", Access::kRead},
                                     {"/run/work", Access::kWrite},
                                     {"/run/work/.git", Access::kRead}}) {
    policy.mounts.push_back({top + path, top + path, access});
  }
  return policy;
}

// Most bytes stand for a name in the run, so that paths get somewhere.
std::string pathFrom(std::string_view bytes) {
  static constexpr std::array kPieces{
      "/",   "/",    "/",    "/",   ".",  "..",   "f",   "d",     "up",   "out", "abs",     "loop",
      "git", ".git", "back", "cwd", "in", "work", "run", "slash", "here", "new", "dangling"};
  std::string path = "./";
  for (const unsigned char byte : bytes) {
    if (byte < 230) path += kPieces[byte % kPieces.size()];
    if (byte >= 230) path += static_cast<char>(byte);
  }
  return path;
}

void resolveLikeTheKernel(std::string_view bytes, bool follows) {
  static Broker broker(plantRun(), getppid(), 0);
  seccomp_notif notice{};
  notice.pid = getpid();
  const std::string path = pathFrom(bytes);
  const Name name{AT_FDCWD, reinterpret_cast<uint64_t>(path.c_str())};
  const Place place =
      resolve(broker, Call(-1, notice), name, follows ? Last::kFollowed : Last::kItself);
  const Fd expected = openAt(AT_FDCWD, path, O_PATH | (follows ? 0 : O_NOFOLLOW));
  if (!expected) return demand(place.entry.failure() == expected.failure(), "another error", path);
  const std::string real = readLink(AT_FDCWD, pathTo(expected));
  demand(place.entry && place.path == real, "another entry", path);
  const auto& mounts = broker.policy.mounts;
  const bool isWritable = isWithin(real, mounts[2].path) && !isWithin(real, mounts[3].path);
  const bool isReadable =
      real == mounts[0].path || isWithin(real, mounts[1].path) || isWithin(real, mounts[2].path);
  demand((mayChangeInPlace(broker, place) == 0) == isWritable, "wrong on changing", path);
  demand((mayRead(broker, place) == 0) == isReadable, "wrong on reading", path);
}

void readAddress(std::string_view bytes) {
  Address address{.size = static_cast<socklen_t>(std::min(bytes.size(), sizeof(sockaddr_storage)))};
  bytes.copy(reinterpret_cast<char*>(&address.storage), address.size);
  if (const auto path = pathIn(address)) {
    const auto again = addressAt(*path);
    demand(!again || pathIn(*again) == path, "another socket", *path);
  }
  const int family = address.storage.ss_family;
  if ((family != AF_INET && family != AF_INET6) || !keepToLoopback(address, bytes.size() % 2))
    return;
  const in6_addr& six = address.as<sockaddr_in6>().sin6_addr;
  const bool isLoopback =
      family == AF_INET
          ? ntohl(address.as<sockaddr_in>().sin_addr.s_addr) >> 24 == 127
          : IN6_IS_ADDR_LOOPBACK(&six) || (IN6_IS_ADDR_V4MAPPED(&six) && six.s6_addr[12] == 127);
  demand(isLoopback, "not loopback", endpointOf(address));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  const std::string_view bytes(reinterpret_cast<const char*>(data) + 1, size - 1);
  Fields fields(bytes);
  switch (data[0] % 6) {
    case 0:
      // Random bytes would hardly ever get past the first words.
      using namespace std::string_literals;
      if (const auto policy =
              parsePolicy("landlock\0shared\0none\0read\0001\0/s\0"s.append(bytes))) {
        Rules rules(*policy);
        for (const Mount& mount : policy->mounts) {
          demand(rules.judge(mount.path).isFixed, "a mount can be renamed", mount.path);
        }
      }
      break;
    case 1:
      parsePolicy(bytes);
      break;
    case 2:
      parseCommand(fields, {});
      break;
    case 3:
      readAddress(bytes);
      break;
    default:
      resolveLikeTheKernel(bytes, data[0] % 2 == 0);
  }
  return 0;
}
