#pragma once

#include "walk.h"

namespace rootguard::windows {

// Removes an entry that the caller has made and could not finish.
void discard(const Found& made);

}  // namespace rootguard::windows
