/* Prometheus text. Seconds are written as integers with a point, so that no locale shows. */
#include "api/stats.h"
#include "base/text.h"

#include <inttypes.h>

enum { METRICS_FIRST_BUCKET = 7, METRICS_LAST_BUCKET = 59, METRICS_BUCKET_STEP = 4 }; /* 1 us to 69 s, by fours */

static void metrics_family(FILE *stream, const char *name, const char *type, const char *help) {
    fprintf(stream, "# HELP bobbin_%s %s\n# TYPE bobbin_%s %s\n", name, help, name, type);
}

/* Leaves the labels open. */
static void metrics_sample(FILE *stream, bobbin_pool *pool, const char *name) {
    fprintf(stream, "bobbin_%s{pool=", name);
    bobbin__write_quoted(stream, pool->name, SIZE_MAX, QUOTE_PROMETHEUS);
}

static void metrics_seconds(FILE *stream, const char *before, uint64_t ns, const char *after) {
    fprintf(stream, "%s%" PRIu64 ".%09" PRIu64 "%s", before, ns / 1000000000, ns % 1000000000, after);
}

static void metrics_lane_sample(FILE *stream, bobbin_pool *pool, const char *name, unsigned lane) {
    metrics_sample(stream, pool, name);
    fprintf(stream, ",lane=\"%s\"", lane_name(lane));
}

static void metrics_waits(FILE *stream, bobbin_pool *pool, unsigned lane, const histogram_sum *waits) {
    uint64_t below = 0;
    for (unsigned i = 0; i <= METRICS_LAST_BUCKET; i++) {
        below += waits->counts[i];
        if (i < METRICS_FIRST_BUCKET || (i - METRICS_FIRST_BUCKET) % METRICS_BUCKET_STEP) continue;
        metrics_lane_sample(stream, pool, "wait_seconds_bucket", lane);
        metrics_seconds(stream, ",le=\"", histogram_bucket_end(i), "\"} ");
        fprintf(stream, "%" PRIu64 "\n", below);
    }
    metrics_lane_sample(stream, pool, "wait_seconds_bucket", lane);
    fprintf(stream, ",le=\"+Inf\"} %" PRIu64 "\n", waits->total);
    metrics_lane_sample(stream, pool, "wait_seconds_sum", lane);
    fprintf(stream, "} %" PRIu64 ".%06" PRIu64 "\n", waits->total_us / 1000000, waits->total_us % 1000000);
    metrics_lane_sample(stream, pool, "wait_seconds_count", lane);
    fprintf(stream, "} %" PRIu64 "\n", waits->total);
}

int bobbin_pool_write_metrics(bobbin_pool *pool, FILE *stream) {
    int code = inspect_check(pool, stream);
    if (code) return code;
    bobbin_stats stats;
    histogram_sum waits[LANE_COUNT];
    bobbin__gather_stats(pool, &stats, waits);
    const struct {
        const char *name, *type, *help;
        uint64_t value;
    } plain[] = {
        {"cpus", "gauge", "Cores that the pool keeps busy.", stats.cpus},
        {"threads", "gauge", "Workers alive.", stats.threads},
        {"threads_running", "gauge", "Workers that hold a core and have work.", stats.running},
        {"threads_blocked", "gauge", "Workers that wait, block or run IO tasks.", stats.blocked},
        {"threads_peak", "gauge", "The most workers alive at once.", stats.peak_threads},
        {"tasks_queued", "gauge", "Tasks accepted and not yet started.", stats.queued},
        {"tasks_submitted_total", "counter", "Tasks accepted.", stats.submitted},
        {"tasks_completed_total", "counter", "Tasks that succeeded.", stats.completed},
        {"tasks_failed_total", "counter", "Tasks that failed.", stats.failed},
        {"tasks_cancelled_total", "counter", "Tasks that were cancelled or discarded.", stats.cancelled},
        {"tasks_rejected_total", "counter", "Submits refused by a full or closed pool.", stats.rejected},
        {"tasks_dropped_total", "counter", "Tasks dropped to make room.", stats.dropped},
        {"steals_total", "counter", "Times that a worker took work from another.", stats.steals},
    };
    for (size_t i = 0; i < sizeof plain / sizeof *plain; i++) {
        metrics_family(stream, plain[i].name, plain[i].type, plain[i].help);
        metrics_sample(stream, pool, plain[i].name);
        fprintf(stream, "} %" PRIu64 "\n", plain[i].value);
    }
    metrics_family(stream, "busy_seconds_total", "counter", "Time that workers spent with work.");
    metrics_sample(stream, pool, "busy_seconds_total");
    metrics_seconds(stream, "} ", stats.busy_ns, "\n");
    metrics_family(stream, "wait_seconds", "histogram", "Time from submit to start, estimated from samples.");
    for (unsigned lane = 0; lane < LANE_COUNT; lane++) metrics_waits(stream, pool, lane, &waits[lane]);
    return stream_failed(stream) ? BOBBIN_IO_ERROR : 0;
}
