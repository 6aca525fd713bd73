/* The service thread: it starts and joins workers, so that they inherit nothing from a submitter; fires timers; is the
 * monitor; gives memory back; and carries a shutdown through. It sleeps while there is none of that to do. */
#ifndef BOBBIN_SCHED_SERVICE_H
#define BOBBIN_SCHED_SERVICE_H

#include "sched/worker.h"

typedef struct {
    uint64_t due_ns; /* of the next tick; 0 while the monitor is off */
    uint64_t whole_tick_ns;
    unsigned quick_ticks; /* left to come, while blocked workers are being replaced one after another */
    unsigned loopless_ticks;
    unsigned next_loose;
    uintptr_t blocked_fn;
    bool held_back;
    ceiling ceiling;
    uint64_t progress, changes, progress_ns;
    unsigned stalled_ticks;
    bool stall_reported;
} monitor;

enum { MONITOR_TICK_NS = 1000000, MONITOR_STALL_TICKS = 20 };

/* The service thread's own. */
typedef struct {
    bobbin_pool *pool;
    worker **workers; /* by index */
    unsigned worker_count, worker_room;
    monitor monitor;
} service;

void bobbin__service_main(void *pool);
/* ---- monitor.c ---- */
/* Ticks if a tick is due, and returns when the next one is. */
uint64_t bobbin__monitor(service *self, bool wanted);
/* ---- wind_down.c ---- */
/* Takes a closed pool one step towards its end. Returns true when the service thread may end. */
bool bobbin__wind_down(service *self);

#endif
