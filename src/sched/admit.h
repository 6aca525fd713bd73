/* What a submit does at a bound, be it the pool's capacity or a queue's. */
#ifndef BOBBIN_SCHED_ADMIT_H
#define BOBBIN_SCHED_ADMIT_H

#include "sched/thread.h"

enum { ADMIT_RUN_HERE = 1 };

/* Each takes a place and returns 0, or returns BOBBIN_FULL, BOBBIN_CLOSED or (with no queue) ADMIT_RUN_HERE. A policy
 * of 0 is the default one. The first follows a failed gate_try_enter(); `queue` is the task's, or NULL. */
int bobbin__admit_to_pool(seat *home, bobbin_queue *queue, bobbin_overflow policy);
int bobbin__admit_to_queue(seat *home, bobbin_queue *queue, bobbin_overflow policy);

/* `code` is BOBBIN_FULL or BOBBIN_CLOSED. */
static inline int admit_refuse(seat *home, int code) {
    BUMP(&home->counts[COUNT_REJECTED], 1);
    return code;
}

#endif
