// Small wrappers of system calls, which every part of the launcher uses.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <string>
#include <string_view>
#include <vector>

#include "posix/fd.h"

namespace rootguard::launcher {

using posix::Fd;
using posix::sys;

Fd openAt(int directory, const std::string& path, int flags, mode_t mode = 0);

// Opens a path as O_PATH. Any link on the way, or at its end, is ELOOP.
Fd openWithoutLinks(int directory, const std::string& path, int flags = 0);

Fd duplicate(int fd);

// A path by which this process reaches the very file that `fd` refers to.
std::string pathTo(const Fd& fd);

// Empty if the link cannot be read whole.
std::string readLink(int directory, const std::string& path);

// The start of a file in /proc, or nothing.
std::string readSmallFile(const std::string& path);

Status writeSmallFile(int directory, const std::string& path, std::string_view text);

std::vector<std::string> namesIn(const Fd& directory);

// The number that `text` starts with, or else -1.
int64_t numberIn(std::string_view text, int base = 10);

// The number after `label` in a file such as /proc/self/status, or else -1.
int64_t numberAfter(std::string_view text, std::string_view label, int base = 10);

// The names of a path, without the empty ones.
std::vector<std::string_view> namesOf(std::string_view path);

bool isWithin(std::string_view path, std::string_view top);

// For good: no program that is run later gains any, even as root or through a setuid bit.
Status dropCapabilities();

}  // namespace rootguard::launcher
