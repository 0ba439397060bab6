// The C++ library links a demangler, a third of the launcher's size, only to name the type of an
// uncaught exception. This takes its place.
#include <cstddef>

// NOLINTNEXTLINE(bugprone-reserved-identifier)
extern "C" char* __cxa_demangle(const char* /*name*/, char* /*into*/, size_t* /*size*/,
                                int* status) {
  *status = -1;
  return nullptr;
}
