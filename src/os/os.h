/* Everything that bobbin asks of the platform. No other layer includes a system header beyond ISO C's. */
#ifndef BOBBIN_OS_OS_H
#define BOBBIN_OS_OS_H

#include "base/atomics.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* ---- Time and sleeping ---- */

#define OS_NEVER UINT64_MAX

uint64_t bobbin__os_now_ns(void); /* monotonic, and never 0 */
void bobbin__os_yield(void);

/* Sleeps while *word == expected, until a wake or the deadline. May return early. Never a cancellation point. */
void bobbin__os_futex_wait(atomic_u32 *word, uint32_t expected, uint64_t deadline_ns);
/* Wakes at least one sleeper on word, if there is one. Does not touch the word, which may have been freed. */
void bobbin__os_futex_wake(atomic_u32 *word);

/* ---- Memory ---- */

/* Zeroed pages, aligned to their size (a power of two, 64 KiB or more). NULL on failure. */
void *bobbin__os_map(size_t size);
void bobbin__os_unmap(void *memory, size_t size);
/* From the C heap, aligned to CACHE_LINE and not zeroed. NULL on failure. */
void *bobbin__os_alloc_aligned(size_t size);
void bobbin__os_free_aligned(void *memory);
/* How much address space the process may use in all. */
uint64_t bobbin__os_address_space(void);

/* ---- Threads ---- */

typedef struct os_thread os_thread;

/* Starts fn(arg) with asynchronous signals blocked and at least stack_size bytes of stack. NULL on failure. */
os_thread *bobbin__os_thread_start(void (*fn)(void *), void *arg, size_t stack_size);
/* Each thread gets one of these two, which frees `thread`. A thread may detach itself. Not cancellation points. */
void bobbin__os_thread_join(os_thread *thread);
void bobbin__os_thread_detach(os_thread *thread);
/* Names the caller "<name>-<suffix>", cutting `name` at a character boundary to fit. */
void bobbin__os_thread_name(const char *name, const char *suffix);
/* Gives the caller the affinity of the process's main thread. */
void bobbin__os_thread_adopt_process_affinity(void);
/* Asks that the caller's timed sleeps end on time, and not be merged with other timers. */
void bobbin__os_thread_punctual(void);

/* What another thread needs in order to watch this one. Asking about a thread that has ended is harmless. */
typedef struct {
    uint64_t id, clock;
} os_probe;
typedef enum { OS_STATE_UNKNOWN, OS_STATE_RUNNABLE, OS_STATE_ASLEEP } os_state;

os_probe bobbin__os_probe_self(void);
uint64_t bobbin__os_probe_cpu_ns(os_probe probe); /* 0 if unknown */
/* RUNNABLE includes waiting for a core and being throttled. */
os_state bobbin__os_probe_state(os_probe probe);

/* Calls body(arg). If the thread exits or is cancelled inside it, calls on_exit(arg) while the caller's stack is
 * still whole. */
void bobbin__os_guard(void (*body)(void *), void (*on_exit)(void *), void *arg);

/* The control bits (rounding, flush to zero, masks) of the caller's floating-point mode. A few nanoseconds. */
uint64_t bobbin__os_fp_mode(void);
void bobbin__os_set_fp_mode(uint64_t mode);

/* ---- The process ---- */

typedef struct {
    void (*thread_exit)(void *value); /* on some platforms, after the thread-locals have been reset */
    void (*before_fork)(void);
    void (*after_fork_in_parent)(void);
    void (*after_fork_in_child)(void);
} os_hooks;

/* Installs the hooks, which must be static, and keeps this code loaded for good. Once it has returned true, later
 * calls do nothing. Any thread may call it. */
bool bobbin__os_install(const os_hooks *hooks);
/* Has thread_exit(value) called once, as the calling thread ends. A later call replaces the value; NULL withdraws it.
 */
bool bobbin__os_notice_exit(void *value);

/* The caller's affinity mask (the main thread's, if whole_process), cut by the cgroup quota. Never 0. */
unsigned bobbin__os_cpu_count(bool whole_process);
/* NULL if unset, or if the program runs with raised privileges. */
const char *bobbin__os_getenv(const char *name);
unsigned long bobbin__os_process_id(void);
/* Writes a line to stderr in one piece. Never a cancellation point, and never raises SIGPIPE. */
void bobbin__os_complain(const char *line);

/* ---- A descriptor that an event loop can poll ---- */

typedef struct {
    int poll_fd, write_fd; /* negative where the platform has none */
} os_beacon;

/* Non-blocking and closed on exec. Raising and lowering must alternate, and are not cancellation points. */
bool bobbin__os_beacon_open(os_beacon *beacon);
void bobbin__os_beacon_raise(os_beacon *beacon);
void bobbin__os_beacon_lower(os_beacon *beacon);
void bobbin__os_beacon_close(os_beacon *beacon);

#endif
