#pragma once

#include <string>

#include "handle.h"

namespace rootguard::backend {

// A write through a memory map changes a file's times only when it dirties a clean page. This
// makes the next such write to a file change them again. False if the volume offers no way to.
bool rearmMappings(const Handle& directory, const std::string& name);

}  // namespace rootguard::backend
