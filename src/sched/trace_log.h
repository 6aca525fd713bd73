/* What a trace holds: chunks of events, each chunk in the order that its threads recorded them. */
#ifndef BOBBIN_SCHED_TRACE_LOG_H
#define BOBBIN_SCHED_TRACE_LOG_H

#include "sched/trace.h"

enum { TRACE_CHUNK_EVENTS = 2046, TRACE_MOST_NAME_BYTES = 255, TRACE_FIRST_OUTSIDE_TRACK = BOBBIN_THREAD_LIMIT + 2 };

/* A name's bytes take the place of the events that follow. */
typedef struct {
    uint64_t at_ns, subject, value;
    uint32_t track; /* a worker's is its index + 1 */
    uint8_t kind, name_bytes;
} trace_event;

typedef struct trace_chunk {
    struct trace_chunk *next;
    size_t used;
    trace_event events[TRACE_CHUNK_EVENTS];
} trace_chunk;

typedef struct {
    trace_chunk *chunks;
    uint64_t began_ns, ended_ns, dropped;
} trace_log;

static inline size_t trace_event_span(size_t name_bytes) {
    return 1 + (name_bytes + sizeof(trace_event) - 1) / sizeof(trace_event);
}

/* ---- trace_json.c ---- */
int bobbin__trace_write(const trace_log *log, const char *pool_name, FILE *stream);

#endif
