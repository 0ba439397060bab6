// The calls with which src/sandbox/ starts the launcher and talks to it.
#pragma once

#include <napi.h>

namespace rootguard {

#ifdef _WIN32
inline void defineProcessCalls(napi_env /*env*/, napi_value /*exports*/) {}
#else
void defineProcessCalls(napi_env env, napi_value exports);
#endif

}  // namespace rootguard
