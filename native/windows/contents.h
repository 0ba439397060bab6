#pragma once

#include <span>

#include "fd.h"

namespace rootguard::windows {

// These two work at `position`, or at the handle's own offset if that is negative.

// Fills `room`, unless the file ends first.
Status readFully(HANDLE file, std::span<char> room, int64_t position);

Status writeAll(HANDLE file, std::span<const char> data, int64_t position);

}  // namespace rootguard::windows
