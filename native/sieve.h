#pragma once

#include <string_view>

namespace rootguard {

// Whether some line of `text` holds every word of some line of `sieve`, whose words are ASCII and
// divided by tabs. Case is ignored, and UTF-16 and UTF-32 count. Only a no is certain.
bool passesSieve(std::string_view text, std::string_view sieve);

}  // namespace rootguard
