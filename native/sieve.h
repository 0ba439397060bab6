#pragma once

#include <string_view>

namespace rootguard {

// Whether `text` holds every word of some line of `sieve`, whose words are ASCII and divided by
// tabs. Case is ignored, and UTF-16 and UTF-32 count. It may say yes wrongly, but never no.
bool passesSieve(std::string_view text, std::string_view sieve);

}  // namespace rootguard
