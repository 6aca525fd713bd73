/* Chooses the back end. Every file in this folder is always compiled, and guards itself with these.
 *
 *     OS_WINDOWS   Windows 8 or later
 *     OS_POSIX     everything else
 *     OS_LINUX     OS_POSIX, with futexes, eventfd, affinity, /proc and cgroups; BOBBIN_OS_POSIX turns it off */
#ifndef BOBBIN_OS_PLATFORM_H
#define BOBBIN_OS_PLATFORM_H

#include "os/os.h"

#ifdef _WIN32
#define OS_WINDOWS 1
#define OS_POSIX 0
#else
#define OS_WINDOWS 0
#define OS_POSIX 1
#endif

#if defined(__linux__) && !defined(BOBBIN_OS_POSIX)
#define OS_LINUX 1
#else
#define OS_LINUX 0
#endif

#define OS_NS_PER_SECOND 1000000000U
/* The least stack that a thread gets, whatever was asked for. */
#define OS_SMALLEST_STACK ((size_t)64 << 10)

/* Writes "<name>-<suffix>" into `size` bytes, cutting `name` between UTF-8 characters to fit. */
void bobbin__os_fit_name(char *out, size_t size, const char *name, const char *suffix);

#endif
