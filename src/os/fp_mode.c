/* The floating-point control bits. Setting them leaves the thread's exception flags alone where it can.
 * <fenv.h> is the last resort: it is slow, lives in libm and does not know of flush to zero. */
#include "os/platform.h"

#if defined(__x86_64__) || defined(__i386__)
/* A mode is the x87 control word above the control bits of MXCSR. */
enum { FP_EXCEPTION_BITS = 0x3f };

static bool fp_has_mxcsr(void) {
#ifdef __SSE__
    return true;
#else
    return __builtin_cpu_supports("sse");
#endif
}

static uint32_t fp_read_mxcsr(void) {
    uint32_t mxcsr = 0;
    if (fp_has_mxcsr()) __asm__ volatile("stmxcsr %0" : "=m"(mxcsr));
    return mxcsr;
}

uint64_t bobbin__os_fp_mode(void) {
    uint16_t control;
    __asm__ volatile("fnstcw %0" : "=m"(control));
    return (uint64_t)control << 32 | (fp_read_mxcsr() & ~(uint32_t)FP_EXCEPTION_BITS);
}

void bobbin__os_set_fp_mode(uint64_t mode) {
    uint32_t mxcsr = (uint32_t)mode | (fp_read_mxcsr() & FP_EXCEPTION_BITS);
    if (fp_has_mxcsr()) __asm__ volatile("ldmxcsr %0" : : "m"(mxcsr));

    uint16_t control = (uint16_t)(mode >> 32);
    uint16_t status;
    __asm__ volatile("fnstsw %0" : "=m"(status));
    /* Unmasking an x87 exception whose flag is set would trap at the next instruction. */
    if (status & ~control & FP_EXCEPTION_BITS) __asm__ volatile("fnclex");
    __asm__ volatile("fldcw %0" : : "m"(control));
}

#elif defined(__aarch64__)
uint64_t bobbin__os_fp_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

void bobbin__os_set_fp_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}

#else
#include <fenv.h>

uint64_t bobbin__os_fp_mode(void) {
    return (uint64_t)fegetround();
}

void bobbin__os_set_fp_mode(uint64_t mode) {
    fesetround((int)mode);
}
#endif
