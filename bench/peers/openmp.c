/* The compiler's OpenMP. It takes no work from outside its team, so it has no peer_post(). */
#include "peers/even_split.h"

#include <omp.h>

#define PEER_VERSION TEXT(_OPENMP) ", of compiler " __VERSION__

static void peer_start(void) {
    omp_set_num_threads((int)settings.workers);
}

#define HAS_ENTER
static void peer_enter(task_fn *fn, void *arg) {
#pragma omp parallel
#pragma omp single
    fn(arg);
}

#define HAS_SPAWN
static inline void peer_spawn(task_fn *fn, void *arg) {
#pragma omp task firstprivate(fn, arg)
    fn(arg);
}

#define HAS_JOIN
static inline void peer_join(task_fn *a, void *a_arg, task_fn *b, void *b_arg) {
    peer_spawn(b, b_arg);
    a(a_arg);
#pragma omp taskwait
}

#define HAS_FOR
static inline void peer_for(size_t count, range_fn *body, void *arg) {
#pragma omp parallel for schedule(static)
    for (size_t part = 0; part < settings.workers; part++) run_part(&(struct even_split){count, body, arg}, part);
}

#define HAS_REDUCE
static inline uint64_t peer_reduce(size_t count, fold_fn *fold) {
    uint64_t total = 0;
#pragma omp parallel for schedule(static) reduction(+ : total)
    for (size_t part = 0; part < settings.workers; part++)
        fold(NULL, part_begin(count, part), part_begin(count, part + 1), &total);
    return total;
}

#include "workloads/all.h"
