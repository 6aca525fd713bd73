/* Handles for a peer that has none: a flag, and a condition variable that is touched only when the waiter sleeps.
 * Only one thread waits. It follows the peer's peer_post(). */

enum { FUTURE_PENDING, FUTURE_AWAITED, FUTURE_DONE };

typedef struct {
    struct call call;
    int state;
} peer_future;

static pthread_mutex_t future_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t future_done = PTHREAD_COND_INITIALIZER;

static int run_future(void *arg) {
    peer_future *future = (peer_future *)arg;
    future->call.fn(future->call.arg);
    if (__atomic_exchange_n(&future->state, FUTURE_DONE, __ATOMIC_ACQ_REL) == FUTURE_AWAITED) {
        /* Once the mutex is free, the waiter is asleep. */
        pthread_mutex_lock(&future_mutex);
        pthread_mutex_unlock(&future_mutex);
        pthread_cond_signal(&future_done);
    }
    return 0;
}

static inline void peer_submit(peer_future *future, task_fn *fn, void *arg) {
    future->call.fn = fn;
    future->call.arg = arg;
    future->state = FUTURE_PENDING;
    peer_post(run_future, future);
}

static inline void peer_await(peer_future *future) {
    if (__atomic_load_n(&future->state, __ATOMIC_ACQUIRE) == FUTURE_DONE) return;
    pthread_mutex_lock(&future_mutex);
    int pending = FUTURE_PENDING;
    __atomic_compare_exchange_n(&future->state, &pending, FUTURE_AWAITED, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);
    while (__atomic_load_n(&future->state, __ATOMIC_ACQUIRE) != FUTURE_DONE)
        pthread_cond_wait(&future_done, &future_mutex);
    pthread_mutex_unlock(&future_mutex);
}
