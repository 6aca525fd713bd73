/* Replaces src/base/atomics.h's operations with ones that are counted, and that take simulated time. */
#ifndef BOBBIN_TESTS_TRAFFIC_ATOMICS_H
#define BOBBIN_TESTS_TRAFFIC_ATOMICS_H

#include "base/compiler.h"
#include "cores.h"
#include "lines.h"

#include <stdatomic.h>

#define cpu_relax() core_spend(PAUSE_NS)

#define ATOMIC(type) _Atomic(type)
#define TOUCHED(object, writes) ((__typeof__(&*(object)))lines_touch((void *)(object), writes))
#define WRITING(operation, object, ...) atomic_##operation##_explicit(TOUCHED(object, true), __VA_ARGS__)

#define LOAD(object, order) atomic_load_explicit(TOUCHED(object, false), memory_order_##order)
#define STORE(object, value, order) WRITING(store, object, value, memory_order_##order)
#define EXCHANGE(object, value, order) WRITING(exchange, object, value, memory_order_##order)
#define FETCH_ADD(object, value, order) WRITING(fetch_add, object, value, memory_order_##order)
#define FETCH_SUB(object, value, order) WRITING(fetch_sub, object, value, memory_order_##order)
#define FETCH_OR(object, value, order) WRITING(fetch_or, object, value, memory_order_##order)
#define FETCH_AND(object, value, order) WRITING(fetch_and, object, value, memory_order_##order)
/* One that fails takes the line all the same. */
#define CAS(object, expected, value, order, failure)                                                                   \
    WRITING(compare_exchange_strong, object, expected, value, memory_order_##order, memory_order_##failure)

#endif
