/* Takes no lock and follows no pointer to a task, so it works whatever state the other threads have stopped in. */
#include "api/stats.h"
#include "base/text.h"
#include "sched/ranked.h"
#include "sched/worker.h"

#include <inttypes.h>

static void dump_duration(FILE *stream, const char *before, uint64_t since_ns, uint64_t now) {
    uint64_t us = now > since_ns ? (now - since_ns) / 1000 : 0;
    fprintf(stream, "%s%" PRIu64 ".%03u ms", before, us / 1000, (unsigned)(us % 1000));
}

static void dump_task(FILE *stream, worker *each, uint64_t now) {
    worker_display *display = &each->display;
    uintptr_t fn = LOAD(&each->base.fn, relaxed);
    fputs("  runs ", stream);
    if (fn && LOAD(&display->named, relaxed)) {
        uint64_t name[WORKER_NAME_WORDS];
        for (unsigned i = 0; i < WORKER_NAME_WORDS; i++) name[i] = LOAD(&display->name[i], relaxed);
        bobbin__write_quoted(stream, (const char *)name, sizeof name, QUOTE_JSON);
        fputs(", ", stream);
    }
    if (fn)
        fprintf(stream, "function 0x%" PRIxPTR ", argument 0x%" PRIxPTR, fn, (uintptr_t)LOAD(&each->base.arg, relaxed));
    else
        fputs("a join arm, a loop's ranges or a cleanup", stream);
    bobbin_task *task = LOAD(&each->base.task, relaxed);
    if (task) fprintf(stream, ", task 0x%" PRIxPTR, (uintptr_t)task);
    /* Tasks are not timed, so this counts from when anyone first saw it. */
    worker_note_sighting(each, LOAD(&display->runs, relaxed), now);
    dump_duration(stream, ", for at least ", LOAD(&display->seen_ns, relaxed), now);
    fputc('\n', stream);
    uintptr_t inner_fn = LOAD(&display->inner_fn, relaxed);
    if (inner_fn) fprintf(stream, "  and inside it function 0x%" PRIxPTR "\n", inner_fn);
}

static void dump_wait(FILE *stream, worker_display *display, uint64_t now) {
    static const char *const objects[] = {
        [WAIT_TASK] = "task",
        [WAIT_ANY] = "any of several tasks, the first being",
        [WAIT_GROUP] = "group",
        [WAIT_ARM] = "a join arm or a loop on another thread, at",
        [WAIT_HANDLER] = "its cancel handler to return, at",
        [WAIT_POOL] = "another pool to be quiet, at",
        [WAIT_SHUTDOWN] = "another pool to shut down, at",
        [WAIT_ROOM] = "room in a full pool or queue, at",
    };
    uint32_t kind = LOAD(&display->wait_kind, relaxed);
    uintptr_t fn = LOAD(&display->wait_fn, relaxed);
    fprintf(stream, "  waits for %s 0x%" PRIxPTR, objects[kind], LOAD(&display->wait_object, relaxed));
    if (fn) fprintf(stream, " (function 0x%" PRIxPTR ")", fn);
    if (!fn && kind == WAIT_TASK) fputs(" (a promise, or a task with no function)", stream);
    dump_duration(stream, ", for ", LOAD(&display->wait_since_ns, relaxed), now);
    fputc('\n', stream);
}

static void dump_worker(FILE *stream, worker *each, uint64_t now) {
    static const char *const modes[MODE_COUNT] = {
        [MODE_IDLE] = "idle",
        [MODE_LEAVING] = "ending",
        [MODE_STARTING] = "starting",
        [MODE_WAITING] = "waiting",
        [MODE_ACTIVE] = "running",
        [MODE_IO] = "running in the IO lane",
        [MODE_BLOCKED] = "blocked (announced)",
        [MODE_LOOSE] = "blocked (detected)",
    };
    worker_mode mode = worker_mode_of(each);
    if (mode == MODE_VACANT) return;
    bool busy = mode >= MODE_WAITING && LOAD(&each->display.busy_since_ns, relaxed);
    fprintf(stream, "worker %u: %s", each->index, mode == MODE_ACTIVE && !busy ? "searching" : modes[mode]);
    fprintf(stream, ", %" PRIu32 " queued\n", deque_size(&each->seat.stack) + deque_size(&each->seat.line));
    if (busy) dump_task(stream, each, now);
    if (mode == MODE_WAITING) dump_wait(stream, &each->display, now);
}

int bobbin_pool_dump(bobbin_pool *pool, FILE *stream) {
    static const char *const phases[] = {"open", "draining", "discarding"};
    int code = inspect_check(pool, stream);
    if (code) return code;
    bobbin_stats stats;
    histogram_sum waits[LANE_COUNT];
    bobbin__gather_stats(pool, &stats, waits);
    fputs("pool ", stream);
    bobbin__write_quoted(stream, pool->name, SIZE_MAX, QUOTE_JSON);
    fprintf(stream, ": %s, %u cpus, %u threads (%u running, %u blocked), %" PRIu64 " tasks not started\n",
            phases[LOAD(&pool->phase, relaxed)], stats.cpus, stats.threads, stats.running, stats.blocked, stats.queued);
    for (unsigned lane = 0; lane < LIST_LANES; lane++)
        if (ranked_levels(pool, (list_lane)lane))
            fprintf(stream, "work is ready in the %s lane\n", lane_name(BOBBIN_LANE_IMMEDIATE + lane));
    if (pool_attention(pool) & ATTEND_ROOM_WANTED) fputs("submitters are waiting for room\n", stream);
    uint32_t visitors = (uint32_t)LOAD(&pool->visitors, relaxed);
    if (visitors) fprintf(stream, "%" PRIu32 " other threads are running or releasing its tasks\n", visitors);
    uint64_t now = bobbin__os_now_ns();
    EACH_SEAT(each, pool) {
        uint32_t waiting = each->is_worker ? 0 : deque_size(&each->line);
        if (waiting) fprintf(stream, "an outside thread has %" PRIu32 " queued\n", waiting);
        if (each->is_worker) dump_worker(stream, worker_of(each), now);
    }
    return stream_failed(stream) ? BOBBIN_IO_ERROR : 0;
}
