/* The conditions under which an adapter must give the right answer. */
#ifndef BOBBIN_TESTS_ADAPTERS_SETTINGS_H
#define BOBBIN_TESTS_ADAPTERS_SETTINGS_H

#include "algo_support.h"

typedef struct {
    void (*check)(bobbin_pool *);
} setting;

static inline int check_once_cancelled(void *arg) {
    cancel_running_task();
    ((setting *)arg)->check(NULL);
    return 0;
}

/* Calls `check` with pools of each size, with the shared one, with a closed one, and in cancelled tasks. */
static inline void in_each_setting(void (*check)(bobbin_pool *)) {
    with_each_pool(check);
    check(NULL);
    bobbin_pool *pool = closed_pool();
    check(pool);
    bobbin_pool_destroy(pool);
    for (unsigned threads = 1; threads <= 2; threads++) {
        pool = POOL(.cpus = threads, .max_threads = threads);
        CHECK_OK(run_cancellable(pool, check_once_cancelled, &(setting){check}));
        bobbin_pool_destroy(pool);
    }
}

#endif
