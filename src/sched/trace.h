/* Where the scheduler tells a trace what happens. Off, each costs a test of a word that is read anyway. */
#ifndef BOBBIN_SCHED_TRACE_H
#define BOBBIN_SCHED_TRACE_H

#include "sched/pool.h"

typedef enum {
    TRACE_SUBMIT,  /* subject: the task */
    TRACE_BEGIN,   /* subject: the task, or NULL for a post or a join arm; with its function and name */
    TRACE_END,     /* of the innermost TRACE_BEGIN on this thread */
    TRACE_STEAL,   /* value: the index of the worker robbed */
    TRACE_MODE,    /* subject: the worker, which need not be the caller; value: its new worker_mode */
    TRACE_THREADS, /* value: workers alive */
} trace_kind;

/* Any thread may call this, under any of the pool's locks. */
void bobbin__trace_record(bobbin_pool *pool, trace_kind kind, const void *subject, uintptr_t value, const char *name);
/* At a pool's creation, before it has threads; at its end, after its workers; and as its memory is freed. */
void bobbin__trace_pool_began(bobbin_pool *pool);
void bobbin__trace_pool_ended(bobbin_pool *pool);
void bobbin__trace_pool_freed(bobbin_pool *pool);

int bobbin__trace_start(bobbin_pool *pool);
int bobbin__trace_stop(bobbin_pool *pool, FILE *stream);

#define TRACE(pool, ...)                                                                                               \
    do {                                                                                                               \
        if (UNLIKELY(pool_attention(pool) & ATTEND_TRACE)) bobbin__trace_record(pool, __VA_ARGS__);                    \
    } while (0)

#endif
