#include "launcher/channel.h"

#include <climits>

namespace rootguard::launcher {

std::string Fields::text() {
  const size_t end = rest_.find('\0');
  if (end == std::string_view::npos) {
    isWhole_ = false;
    rest_ = {};
    return {};
  }
  std::string field(rest_.substr(0, end));
  rest_.remove_prefix(end + 1);
  return field;
}

int Fields::number() {
  const int64_t value = numberIn(text());
  if (value >= 0 && value <= INT_MAX) return static_cast<int>(value);
  isWhole_ = false;
  return 0;
}

std::vector<std::string> Fields::list() {
  std::vector<std::string> items;
  for (int left = number(); left > 0 && isWhole_; left--) items.push_back(text());
  return items;
}

void tell(int channel, std::initializer_list<std::string_view> fields, int attached) {
  std::string body;
  for (const std::string_view field : fields) body.append(field).push_back('\0');
  posix::sendMessage(channel, body, attached < 0 ? std::vector<int>{} : std::vector{attached});
  sys([] { return write(kDoorbell, "!", 1); });
}

Status require(Status result, std::string_view step) {
  if (result >= 0) return result;
  tell(kControl, {"failed", step, std::to_string(-result)});
  _exit(1);
}

Fd require(Fd result, std::string_view step) {
  require(result.failure(), step);
  return result;
}

}  // namespace rootguard::launcher
