/* Reading Linux's text files, without stdio or the heap, so that a shortage of memory cannot change an answer. */
#ifndef BOBBIN_OS_LINUX_H
#define BOBBIN_OS_LINUX_H

#include "os/platform.h"

#if OS_LINUX
/* Reads the start of a file as a string. False if there is nothing to read. Not a cancellation point. */
bool bobbin__os_read_text(const char *path, char *text, size_t size);

/* Calls visit on each line, without its newline. Skips lines of 4 KiB or more. Not a cancellation point. */
void bobbin__os_each_line(const char *path, void (*visit)(char *line, void *arg), void *arg);

/* The state in the start of a thread's stat file. */
os_state bobbin__os_parse_state(const char *stat);

/* The tightest CPU quota of the process's cgroup and its visible ancestors, rounded up to whole CPUs; UINT_MAX if
 * there is none. `prefix` goes before every path, and is "" outside tests. */
unsigned bobbin__os_cgroup_cpus(const char *prefix);
#endif

#endif
