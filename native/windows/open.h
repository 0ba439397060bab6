#pragma once

#include "walk.h"

namespace rootguard::windows {

// Opens the target once the conditions kDirectory and kSingleLink among `flags` hold.
Found openHeld(Walk& walk, uint32_t flags, const How& how);

// Opens a regular file or a directory as `flags` say, and checks their conditions on the handle.
// It does not truncate.
Found openChecked(Walk& walk, uint32_t flags, double mode);

// Empties a file that openChecked opened with these flags.
Status emptyFile(Found& file, uint32_t flags);

}  // namespace rootguard::windows
