// The way back to the controller. A message is a list of fields, each ended by NUL.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "launcher/system.h"
#include "posix/message.h"

namespace rootguard::launcher {

// The descriptors that the launcher is started with. Node cannot wait for a message that carries
// a descriptor, so each one is followed by a byte on the doorbell, which is a pipe.
constexpr int kControl = 3;
constexpr int kDoorbell = 4;
constexpr int kQuestions = 5;

// Reads the fields of a message in order. Past the end it gives empty ones, and is no longer whole.
class Fields {
 public:
  explicit Fields(std::string_view body) : rest_(body) {}

  std::string text();
  int number();
  // A count, and then that many fields.
  std::vector<std::string> list();

  [[nodiscard]] bool atEnd() const { return rest_.empty(); }
  [[nodiscard]] bool isWhole() const { return isWhole_; }

 private:
  std::string_view rest_;
  bool isWhole_ = true;
};

void tell(int channel, std::initializer_list<std::string_view> fields, int attached = -1);

// Ends this process if a step of setting up has failed, and tells the controller which.
Status require(Status result, std::string_view step);
Fd require(Fd result, std::string_view step);

}  // namespace rootguard::launcher
