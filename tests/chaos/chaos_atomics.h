/* Replaces src/base/atomics.h's operations with ones that may first pause, so that rare interleavings become common. */
#ifndef BOBBIN_TESTS_CHAOS_ATOMICS_H
#define BOBBIN_TESTS_CHAOS_ATOMICS_H

#include <stdatomic.h>
#include <stdint.h>

/* Call before any thread starts. */
void chaos_seed(uint64_t seed);
void chaos_step(void);
uint64_t chaos_pauses(void);

#define ATOMIC(type) _Atomic(type)
#define CHAOTIC(operation, ...) (chaos_step(), atomic_##operation##_explicit(__VA_ARGS__))

#define LOAD(object, order) CHAOTIC(load, object, memory_order_##order)
#define STORE(object, value, order) CHAOTIC(store, object, value, memory_order_##order)
#define EXCHANGE(object, value, order) CHAOTIC(exchange, object, value, memory_order_##order)
#define FETCH_ADD(object, value, order) CHAOTIC(fetch_add, object, value, memory_order_##order)
#define FETCH_SUB(object, value, order) CHAOTIC(fetch_sub, object, value, memory_order_##order)
#define FETCH_OR(object, value, order) CHAOTIC(fetch_or, object, value, memory_order_##order)
#define FETCH_AND(object, value, order) CHAOTIC(fetch_and, object, value, memory_order_##order)
#define CAS(object, expected, value, order, failure)                                                                   \
    CHAOTIC(compare_exchange_strong, object, expected, value, memory_order_##order, memory_order_##failure)

#endif
