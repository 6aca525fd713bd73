/* Records a trace. Threads are spread over stripes, each with a lock that is seldom contended and a chain of chunks.
 * When the memory is spent, later events are counted and dropped. The recorder lives as long as its pool, so a thread
 * that is late with an event finds its stripe switched off. */
#include "sched/life.h"
#include "sched/trace_log.h"
#include "sched/worker.h"

#include <stdlib.h>
#include <string.h>

#ifndef TRACE_MOST_CHUNKS
#define TRACE_MOST_CHUNKS 2048 /* 128 MiB */
#endif

enum { TRACE_STRIPES = 64, TRACE_LINE_BYTES = 4200 };

typedef struct {
    OWN_LINE lock guard;
    bool on;
    trace_chunk *first, *last;
    uint64_t dropped;
} trace_stripe;

struct trace {
    trace_stripe stripes[TRACE_STRIPES];
    lock switching;
    uint64_t began_ns; /* 0 while off */
    atomic_u32 chunk_count;
    ATOMIC(char *) path; /* if BOBBIN_TRACE started it */
};

static atomic_u32 trace_outside_tracks;
static atomic_u32 trace_files;

static uint32_t trace_own_track(bobbin_pool *pool) {
    thread_state *thread = &bobbin__self;
    if (thread->worker && thread->serves == pool) return thread->worker->index + 1;
    if (!thread->trace_track)
        thread->trace_track = TRACE_FIRST_OUTSIDE_TRACK + FETCH_ADD(&trace_outside_tracks, 1, relaxed) % (1U << 30);
    return thread->trace_track;
}

/* After one drop a stripe records nothing more, so that each thread's slices still nest. */
static bool trace_make_room(struct trace *self, trace_stripe *stripe, size_t span) {
    if (stripe->dropped) return false;
    if (stripe->last && stripe->last->used + span <= TRACE_CHUNK_EVENTS) return true;
    trace_chunk *chunk = FETCH_ADD(&self->chunk_count, 1, relaxed) < TRACE_MOST_CHUNKS ? malloc(sizeof *chunk) : NULL;
    if (!chunk) return false;
    chunk->next = NULL;
    chunk->used = 0;
    *(stripe->last ? &stripe->last->next : &stripe->first) = chunk;
    stripe->last = chunk;
    return true;
}

void bobbin__trace_record(bobbin_pool *pool, trace_kind kind, const void *subject, uintptr_t value, const char *name) {
    /* Acquire pairs with the release in trace_recorder(). */
    struct trace *self = LOAD(&pool->trace, acquire);
    if (!self) return;
    size_t name_bytes = 0;
    while (name && name_bytes < TRACE_MOST_NAME_BYTES && name[name_bytes]) name_bytes++;
    while (name_bytes && (name[name_bytes] & 0xc0) == 0x80) name_bytes--;
    size_t span = trace_event_span(name_bytes);
    uint32_t track = kind == TRACE_MODE ? ((const worker *)subject)->index + 1 : trace_own_track(pool);
    trace_stripe *stripe = &self->stripes[(track + (track >= TRACE_FIRST_OUTSIDE_TRACK) * 31) % TRACE_STRIPES];
    lock_take(&stripe->guard);
    if (stripe->on && trace_make_room(self, stripe, span)) {
        trace_event *event = &stripe->last->events[stripe->last->used];
        *event =
            (trace_event){bobbin__os_now_ns(), (uintptr_t)subject, value, track, (uint8_t)kind, (uint8_t)name_bytes};
        if (name_bytes) memcpy(event + 1, name, name_bytes);
        stripe->last->used += span;
    } else {
        stripe->dropped += stripe->on;
    }
    lock_drop(&stripe->guard);
}

static struct trace *trace_recorder(bobbin_pool *pool) {
    struct trace *existing = LOAD(&pool->trace, acquire);
    struct trace *made = existing ? NULL : bobbin__os_alloc_aligned(sizeof *made);
    if (!made) return existing;
    memset(made, 0, sizeof *made);
    if (CAS(&pool->trace, &existing, made, acq_rel, acquire)) return made;
    bobbin__os_free_aligned(made);
    return existing;
}

/* Returns what was recorded; its began_ns is 0 if the trace was off. Switching on what is on does nothing. */
static trace_log trace_switch(bobbin_pool *pool, struct trace *self, bool on) {
    lock_take(&self->switching);
    trace_log log = {.began_ns = self->began_ns};
    if (!on || !log.began_ns) {
        self->began_ns = on ? bobbin__os_now_ns() : 0;
        if (on) STORE(&self->chunk_count, 0, relaxed);
        for (unsigned i = 0; i < TRACE_STRIPES; i++) {
            trace_stripe *stripe = &self->stripes[i];
            lock_take(&stripe->guard);
            if (stripe->last) {
                stripe->last->next = log.chunks;
                log.chunks = stripe->first;
            }
            log.dropped += stripe->dropped;
            stripe->first = stripe->last = NULL;
            stripe->dropped = 0;
            stripe->on = on;
            lock_drop(&stripe->guard);
        }
        pool_attend(pool, ATTEND_TRACE, on);
    }
    lock_drop(&self->switching);
    log.ended_ns = bobbin__os_now_ns();
    return log;
}

int bobbin__trace_start(bobbin_pool *pool) {
    struct trace *self = trace_recorder(pool);
    if (!self) return BOBBIN_NO_MEMORY;
    if (trace_switch(pool, self, true).began_ns) return BOBBIN_INVALID;
    bobbin__trace_record(pool, TRACE_THREADS, NULL, LOAD(&pool->staff.alive, relaxed), NULL);
    return 0;
}

/* With no stream, the trace is thrown away. */
int bobbin__trace_stop(bobbin_pool *pool, FILE *stream) {
    struct trace *self = LOAD(&pool->trace, acquire);
    trace_log log = self ? trace_switch(pool, self, false) : (trace_log){0};
    int code = !log.began_ns ? BOBBIN_INVALID : stream ? bobbin__trace_write(&log, pool->name, stream) : 0;
    for (trace_chunk *chunk = log.chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    return code;
}

/* ---- BOBBIN_TRACE ---- */

static void trace_complain(const char *path) {
    char line[TRACE_LINE_BYTES];
    snprintf(line, sizeof line, "bobbin: BOBBIN_TRACE: cannot write the trace to %s", path);
    bobbin__os_complain(line);
}

void bobbin__trace_pool_ended(bobbin_pool *pool) {
    struct trace *self = LOAD(&pool->trace, acquire);
    char *path = self ? EXCHANGE(&self->path, NULL, acquire) : NULL;
    if (path && pool_attention(pool) & ATTEND_TRACE) {
        FILE *stream = fopen(path, "w");
        bool failed = !stream || bobbin__trace_stop(pool, stream);
        if ((stream && fclose(stream)) || failed) trace_complain(path);
    }
    free(path);
}

static void trace_write_at_exit(void) {
    bobbin__process_each(bobbin__trace_pool_ended);
}

void bobbin__trace_pool_began(bobbin_pool *pool) {
    const char *setting = bobbin__os_getenv("BOBBIN_TRACE");
    if (!setting || !*setting) return;
    unsigned number = FETCH_ADD(&trace_files, 1, relaxed) + 1;
    size_t size = strlen(setting) + sizeof ".4294967295";
    char *path = malloc(size);
    if (!path || (number == 1 && atexit(trace_write_at_exit)) || bobbin__trace_start(pool)) {
        free(path);
        trace_complain(setting);
        return;
    }
    if (number == 1)
        snprintf(path, size, "%s", setting);
    else
        snprintf(path, size, "%s.%u", setting, number);
    STORE(&LOAD(&pool->trace, relaxed)->path, path, release);
}

void bobbin__trace_pool_freed(bobbin_pool *pool) {
    struct trace *self = LOAD(&pool->trace, relaxed);
    if (!self) return;
    bobbin__trace_stop(pool, NULL);
    free(LOAD(&self->path, relaxed));
    bobbin__os_free_aligned(self);
}
