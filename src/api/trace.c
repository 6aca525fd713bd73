#include "sched/trace.h"

#include "api/stats.h"

int bobbin_trace_start(bobbin_pool *pool) {
    int code = inspect_check(pool, pool);
    return code ? code : bobbin__trace_start(pool);
}

int bobbin_trace_stop(bobbin_pool *pool, FILE *stream) {
    int code = inspect_check(pool, stream);
    return code ? code : bobbin__trace_stop(pool, stream);
}
