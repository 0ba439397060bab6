#pragma once

#include "stat.h"
#include "walk.h"

namespace rootguard::posix {

// Setuid and setgid are never set on a file.
constexpr mode_t kFileModes = 01777;

// Opens a regular file or a directory as `flags` say, and checks their conditions on the
// descriptor. It does not truncate.
Fd openChecked(Walk& walk, uint32_t flags, mode_t mode, Stat& stat);

// 0 if `entry` is the only name of the file that `stat` describes, kHardLink if it has others, and
// -EAGAIN if the name no longer leads to it.
Status checkSoleName(const Entry& entry, const Stat& stat);

// Empties a file that openChecked opened.
Status emptyFile(const Walk& walk, const Fd& fd, const Stat& stat);

}  // namespace rootguard::posix
