/* Hints for the compiler and the processor. None changes what the code means. */
#ifndef BOBBIN_BASE_COMPILER_H
#define BOBBIN_BASE_COMPILER_H

#include <stddef.h>

#define CACHE_LINE 64
/* Starts a group of fields that different threads write than those before it. */
#define OWN_LINE __attribute__((aligned(CACHE_LINE)))

#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define NOINLINE __attribute__((noinline))
#ifdef __OPTIMIZE__
#define ALWAYS_INLINE inline __attribute__((always_inline))
#else
#define ALWAYS_INLINE inline /* one copy, for a debugger to stop in and for coverage to count */
#endif

#define CONTAINER_OF(pointer, type, field) ((type *)(void *)((char *)(pointer)-offsetof(type, field)))
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))

static inline void cpu_relax(void) {
#if defined(__x86_64__) || defined(__i386__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static inline void prefetch_for_write(const void *address) {
#ifdef __x86_64__
    /* Compilers emit a read prefetch unless told of this instruction, which every x86-64 processor accepts. */
    __asm__("prefetchw (%0)" : : "r"(address));
#else
    __builtin_prefetch(address, 1);
#endif
}

#endif
