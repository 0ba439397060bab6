#pragma once

#include <span>

#include "outcome.h"

namespace rootguard::posix {

// Writes all of `data` at `position`, or at the descriptor's own offset if that is negative.
Status writeAll(int fd, std::span<const char> data, int64_t position);

// Returns once the file is on stable storage.
Status flush(int fd);

}  // namespace rootguard::posix
