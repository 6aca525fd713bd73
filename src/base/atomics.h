/* The one seam for atomics. A test build names a replacement in BOBBIN_ATOMICS, so that the real sources run under a
 * model checker, with random delays, or with their cache traffic counted. */
#ifndef BOBBIN_BASE_ATOMICS_H
#define BOBBIN_BASE_ATOMICS_H

#include <stdbool.h>
#include <stdint.h>

#ifdef BOBBIN_ATOMICS
#include BOBBIN_ATOMICS
#else
#include <stdatomic.h>

#define ATOMIC(type) _Atomic(type)

/* `order` is relaxed, acquire, release, acq_rel or seq_cst. */
#define LOAD(object, order) atomic_load_explicit(object, memory_order_##order)
#define STORE(object, value, order) atomic_store_explicit(object, value, memory_order_##order)
#define EXCHANGE(object, value, order) atomic_exchange_explicit(object, value, memory_order_##order)
#define FETCH_ADD(object, value, order) atomic_fetch_add_explicit(object, value, memory_order_##order)
#define FETCH_SUB(object, value, order) atomic_fetch_sub_explicit(object, value, memory_order_##order)
#define FETCH_OR(object, value, order) atomic_fetch_or_explicit(object, value, memory_order_##order)
#define FETCH_AND(object, value, order) atomic_fetch_and_explicit(object, value, memory_order_##order)
/* Strong. On failure it updates *expected, with the order `failure`. */
#define CAS(object, expected, value, order, failure)                                                                   \
    atomic_compare_exchange_strong_explicit(object, expected, value, memory_order_##order, memory_order_##failure)
#endif

typedef ATOMIC(bool) atomic_flag8;
typedef ATOMIC(int32_t) atomic_i32;
typedef ATOMIC(uint32_t) atomic_u32;
typedef ATOMIC(uint64_t) atomic_u64;
typedef ATOMIC(uintptr_t) atomic_word;

/* Adds to a counter that only the caller writes. */
#define BUMP(counter, amount) STORE(counter, LOAD(counter, relaxed) + (amount), relaxed)

/* Where indices and epochs start. Tests set it just below the wrap. */
#ifndef BOBBIN_FIRST_INDEX
#define BOBBIN_FIRST_INDEX 0
#endif

#endif
