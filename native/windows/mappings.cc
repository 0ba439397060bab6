#include "mappings.h"

namespace rootguard::backend {

// Windows does not promise to change a file's times for any write through a mapped view.
bool rearmMappings(const Handle& /*directory*/, const std::string& /*name*/) { return false; }

}  // namespace rootguard::backend
