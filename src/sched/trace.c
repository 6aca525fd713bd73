#include "sched/trace.h"
void bobbin__trace_record(bobbin_pool *pool, trace_kind kind, const void *subject, uintptr_t value, const char *name) {
    (void)pool;
    (void)kind;
    (void)subject;
    (void)value;
    (void)name;
}
void bobbin__trace_pool_began(bobbin_pool *pool) {
    (void)pool;
}
void bobbin__trace_pool_ended(bobbin_pool *pool) {
    (void)pool;
}
void bobbin__trace_pool_freed(bobbin_pool *pool) {
    (void)pool;
}
