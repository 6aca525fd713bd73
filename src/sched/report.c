#include "sched/report.h"

#include "sched/staff.h"

#include <inttypes.h>

enum { REPORT_LINES_PER_WINDOW = 10, REPORT_WINDOW_NS = 1000000000, REPORT_NAME_BYTES = 96, REPORT_LINE_BYTES = 400 };

const char *bobbin_strerror(int code) {
    static const char *const texts[] = {
        "cancelled",
        "timed out",
        "the pool or queue is full",
        "dropped to make room",
        "the pool is closed",
        "invalid argument or setting",
        "out of memory or descriptors",
        "the system refused a thread",
        "the call would wait for its own caller",
        "the task ended its thread, or the promise was abandoned",
        "stalled: work is ready, but no thread can take it",
        "writing to the stream failed",
        "the task threw an exception",
    };
    if (code <= BOBBIN_CANCELLED && code >= BOBBIN_EXCEPTION) return texts[BOBBIN_CANCELLED - code];
    return code ? "a code of the task's own" : "success";
}

/* A name must not be able to forge a line, or to drive the terminal. */
static const char *report_printable(const char *name, char out[REPORT_NAME_BYTES]) {
    size_t length = 0;
    for (; length < REPORT_NAME_BYTES - 1 && name[length]; length++)
        out[length] = (char)((unsigned char)name[length] < ' ' || name[length] == 0x7f ? '?' : name[length]);
    while (length && (name[length] & 0xc0) == 0x80) length--;
    out[length] = 0;
    return out;
}

static void report_line(bobbin_pool *pool, const char *text) {
    char name[REPORT_NAME_BYTES];
    char line[REPORT_LINE_BYTES + 2 * REPORT_NAME_BYTES];
    snprintf(line, sizeof line, "bobbin: pool \"%s\": %s\n", report_printable(pool->name, name), text);
    bobbin__os_complain(line);
}

static void report_count(bobbin_pool *pool, uint64_t *held, const char *what) {
    lock_take(&pool->reports.guard);
    uint64_t count = *held;
    *held = 0;
    lock_drop(&pool->reports.guard);
    if (!count) return;
    char text[REPORT_LINE_BYTES];
    snprintf(text, sizeof text, "%" PRIu64 " %s", count, what);
    report_line(pool, text);
}

static bool report_is_due(bobbin_pool *pool, int code) {
    pool_reports *reports = &pool->reports;
    bool due = false;
    lock_take(&reports->guard);
    if (code == BOBBIN_CANCELLED) {
        reports->discarded += !pool_is_open(pool);
    } else {
        uint64_t now = bobbin__os_now_ns();
        if (now - reports->window_ns >= REPORT_WINDOW_NS) {
            reports->window_ns = now;
            reports->lines = 0;
        }
        due = reports->lines < REPORT_LINES_PER_WINDOW;
        reports->lines += due;
        reports->suppressed += !due;
    }
    lock_drop(&reports->guard);
    return due;
}

static void report_by_default(bobbin_pool *pool, const char *name, bobbin_fn *fn, void *arg, int code) {
    if (!report_is_due(pool, code)) return;
    report_count(pool, &pool->reports.suppressed, "more failures were not shown");
    char printable[REPORT_NAME_BYTES];
    char text[REPORT_LINE_BYTES];
    if (name == pool->name)
        snprintf(text, sizeof text, "code %d (%s)", code, bobbin_strerror(code));
    else
        snprintf(text, sizeof text, "task %s%s(function 0x%" PRIxPTR ", argument %p) failed with code %d (%s)",
                 name ? report_printable(name, printable) : "", name ? " " : "", (uintptr_t)fn, arg, code,
                 bobbin_strerror(code));
    report_line(pool, text);
}

void bobbin__report(bobbin_pool *pool, const char *name, bobbin_fn *fn, void *arg, int code) {
    bobbin__worker_settle();
    /* A pool sets `ended` and then waits for its visitors, so the user's hook is never called after destroy. */
    pool_visit_begin(pool);
    bool hooked = pool->options.on_error && !LOAD(&pool->ended, seq_cst);
    if (hooked) pool->options.on_error(pool->options.user, name, fn, arg, code);
    pool_visit_end(pool);
    if (!hooked) report_by_default(pool, name, fn, arg, code);
}

void bobbin__report_flush(bobbin_pool *pool) {
    report_count(pool, &pool->reports.suppressed, "more failures were not shown");
    /* Otherwise the count is of tasks that the user cancelled, and that happened to end during a drain. */
    if (pool_attention(pool) & ATTEND_DISCARD || pool->reports.drain_cancelled)
        report_count(pool, &pool->reports.discarded, "task(s) discarded at shutdown");
}
