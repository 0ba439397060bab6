// The directory that holds a sandbox's home and temporary files.
#pragma once

#include <string>

namespace rootguard::launcher {

// It may be there already, from the controller or from an earlier launcher of this sandbox.
void makeScratch(const std::string& path);

// No command may be running.
void removeScratch(const std::string& path);

}  // namespace rootguard::launcher
