// What is asked of the libuv inside the program that loaded the addon.
#pragma once

#include <windows.h>

namespace rootguard::windows::host {

// Node's own number for a Win32 error.
int translate(DWORD error);

// Node links a C runtime of its own, so only it can give a handle a descriptor that it accepts.
// The descriptor then owns the handle. Negative on failure.
int openDescriptor(HANDLE file);

int closeDescriptor(int descriptor);

}  // namespace rootguard::windows::host
