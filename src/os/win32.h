/* What the files of the Windows back end share. */
#ifndef BOBBIN_OS_WIN32_H
#define BOBBIN_OS_WIN32_H

#include "os/platform.h"

#if OS_WINDOWS
#if !defined(_WIN32_WINNT) || _WIN32_WINNT < 0x0602
#undef _WIN32_WINNT
#define _WIN32_WINNT 0x0602 /* Windows 8, for WaitOnAddress */
#endif
#ifndef WIN32_LEAN_AND_MEAN
#define WIN32_LEAN_AND_MEAN
#endif
#include <windows.h>

typedef void os_any_function(void);

/* A function of a system library that is always loaded, to be cast to its own type. NULL if this Windows lacks it. */
static inline os_any_function *os_find_function(const wchar_t *library, const char *name) {
    HMODULE module = GetModuleHandleW(library);
    return module ? (os_any_function *)GetProcAddress(module, name) : NULL;
}
#endif

#endif
