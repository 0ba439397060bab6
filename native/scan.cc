// Stats a directory's entries and compares them with an earlier scan, so that a directory in which
// nothing has changed costs JavaScript nothing. It is built on each back end's open, list and stat.
//
// A scan's bytes are a count, a record for the directory and one for each entry, and then each
// entry's name and a slash, in byte order. src/tree/scan.ts reads them.
#include <uv/errno.h>

#include <bit>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

#include "mappings.h"
#include "operations.h"

namespace rootguard::backend {
namespace {

struct Record {
  int64_t ino = 0;
  double size = 0;
  double mtimeMs = 0;
  // Zero if the entry changed so lately that another change might leave the same time.
  uint64_t ctimeNs = 0;
  uint32_t mode = 0;
  // The entry's place in the earlier scan, if it is unchanged since.
  int32_t earlier = -1;
};
static_assert(sizeof(Record) == 40);

constexpr uint32_t kDirectoryMode = 0040000;

Record recordOf(const Stat& stat) {
  const int64_t microseconds = stat.mtime.nanoseconds / 1000;
  return {.ino = stat.ino,
          .size = static_cast<double>(stat.size),
          .mtimeMs = (static_cast<double>(stat.mtime.seconds) * 1e3) +
                     (static_cast<double>(microseconds) / 1e3),
          .ctimeNs = (static_cast<uint64_t>(stat.ctime.seconds) * 1'000'000'000U) +
                     static_cast<uint64_t>(stat.ctime.nanoseconds),
          .mode = static_cast<uint32_t>(stat.mode)};
}

bool isUnchanged(const Record& was, const Record& now) {
  return was.ctimeNs != 0 && was.ctimeNs == now.ctimeNs && was.ino == now.ino &&
         was.size == now.size && was.mtimeMs == now.mtimeMs && was.mode == now.mode;
}

bool changedBefore(const Stat& stat, double seconds) {
  return static_cast<double>(stat.ctime.seconds) +
             (static_cast<double>(stat.ctime.nanoseconds) / 1e9) <
         seconds;
}

// Takes up to `most` names from the front of `text`, which is left with what follows them.
std::vector<std::string_view> takeNames(std::string_view& text, size_t most) {
  std::vector<std::string_view> names;
  for (size_t slash = 0; names.size() < most && (slash = text.find('/')) != text.npos;) {
    names.push_back(text.substr(0, slash));
    text.remove_prefix(slash + 1);
  }
  return names;
}

struct Scan {
  // The directory's own record, and then one for each name.
  std::vector<Record> records;
  std::vector<std::string_view> names;

  // Bytes that are not a whole scan give one with no records.
  static Scan parse(std::string_view bytes) {
    uint64_t count = 0;
    if (bytes.size() < sizeof(count)) return {};
    std::memcpy(&count, bytes.data(), sizeof(count));
    bytes.remove_prefix(sizeof(count));
    if (count >= bytes.size() / sizeof(Record)) return {};
    Scan scan{.records = std::vector<Record>(count + 1), .names = {}};
    std::memcpy(scan.records.data(), bytes.data(), (count + 1) * sizeof(Record));
    bytes.remove_prefix((count + 1) * sizeof(Record));
    scan.names = takeNames(bytes, count);
    return scan.names.size() == count ? scan : Scan{};
  }

  Status writeTo(Bytes& bytes) const {
    const uint64_t count = names.size();
    std::string out(reinterpret_cast<const char*>(&count), sizeof(count));
    out.append(reinterpret_cast<const char*>(records.data()), records.size() * sizeof(Record));
    for (const std::string_view name : names) out.append(name).push_back('/');
    bytes.allocator = nullptr;
    return bytes.assign(out);
  }
};

class Scanner {
 public:
  Scanner(const Request& request, SharedHandle directory)
      : now_(request.x),
        beforeMappings_(request.y),
        earlier_(Scan::parse({request.data().data(), request.data().size()})) {
    call_.target.handle = std::move(directory);
  }

  Status run(const Stat& own, Outcome& outcome) {
    Record record = recordOf(own);
    isSame_ = !earlier_.records.empty() && isUnchanged(earlier_.records[0], record);
    if (!changedBefore(own, now_)) record.ctimeNs = 0;
    found_.records.push_back(record);

    // Only some file systems are known to change a directory's times with each of its names.
    Outcome listed;
    const bool knowsNames = isSame_ && call_.target.handle->volume().medium != Medium::kRemote;
    if (!knowsNames) {
      call_.target.path.assign(1, '.');
      if (const Status status = list(call_, listed); status < 0) return status;
    }
    std::string_view types = listed.bytes.view;
    const auto names = knowsNames ? earlier_.names : takeNames(types, types.size());
    for (const std::string_view name : names) {
      if (const Status status = add(name, knowsNames); status < 0) return status;
    }
    if (isSame_ && found_.names.size() == earlier_.names.size()) return 0;
    return found_.writeTo(outcome.bytes);
  }

 private:
  // Both lists of names are sorted, so the earlier one is passed through once.
  const Record* findEarlier(std::string_view name) {
    while (at_ < earlier_.names.size() && earlier_.names[at_] < name) at_++;
    const bool isThere = at_ < earlier_.names.size() && earlier_.names[at_] == name;
    return isThere ? &earlier_.records[at_ + 1] : nullptr;
  }

  void push(std::string_view name, Record record, bool isKept) {
    record.earlier = isKept ? static_cast<int32_t>(at_) : -1;
    isSame_ = isSame_ && isKept;
    found_.records.push_back(record);
    found_.names.push_back(name);
  }

  Status add(std::string_view name, bool knowsNames) {
    const Record* was = findEarlier(name);
    // A subdirectory has a scan of its own, so here it has only a type.
    const bool wasDirectory = was != nullptr && was->mode == kDirectoryMode;
    if (wasDirectory && knowsNames) {
      push(name, *was, true);
      return 0;
    }
    call_.flags = kItself;
    call_.target.path = name;
    // The name may come from the caller's bytes.
    if (!hasCleanPaths(call_)) return kUnclean;
    Outcome outcome;
    const Status status = stat(call_, outcome);
    if (status == UV__ENOENT) return 0;
    if (!outcome.fields) return status < 0 ? status : Status{kUnclean};

    const auto seen = std::bit_cast<Stat>(*outcome.fields);
    if (seen.isDirectory()) {
      push(name, {.mode = kDirectoryMode}, wasDirectory);
      return 0;
    }
    Record record = recordOf(seen);
    const bool isKept = was != nullptr && isUnchanged(*was, record);
    if (!isKept && !showsNextChange(seen)) record.ctimeNs = 0;
    push(name, record, isKept);
    return 0;
  }

  [[nodiscard]] bool showsNextChange(const Stat& seen) const {
    if (!changedBefore(seen, now_)) return false;
    return !seen.isFile() || rearmMappings(*call_.target.handle, call_.target.path) ||
           changedBefore(seen, beforeMappings_);
  }

  double now_;
  double beforeMappings_;
  Scan earlier_;
  size_t at_ = 0;
  Scan found_;
  bool isSame_ = false;
  Request call_;
};

}  // namespace

Status scan(const Request& request, Outcome& outcome) {
  Request opening;
  opening.target = request.target;
  opening.flags = kDirectory | (request.flags & kSameMount);
  Outcome opened;
  const Status status = open(opening, opened);
  outcome.link = opened.link;
  if (!opened.fields) return status;
  return Scanner(request, opened.handle).run(std::bit_cast<Stat>(*opened.fields), outcome);
}

}  // namespace rootguard::backend
