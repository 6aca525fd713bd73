/* Sleeping on a word, where there is no futex.
 *
 * A word's address picks a bucket. A sleeper checks the word and joins the bucket's list under its mutex. A waker has
 * changed the word before it takes that mutex, so either the sleeper sees the change or the waker sees the sleeper.
 * Rejected: one condition variable for a bucket, which would wake every idle worker that shares it. */
#include "base/compiler.h"
#include "os/posix.h"

#if OS_POSIX && !OS_LINUX
#include <errno.h>

typedef struct futex_sleeper {
    struct futex_sleeper *next;
    const atomic_u32 *word; /* NULL once woken */
    pthread_cond_t woken;
} futex_sleeper;

typedef struct {
    OWN_LINE pthread_mutex_t mutex;
    futex_sleeper *oldest;
} futex_bucket;

#define FUTEX_BUCKET_BITS 6
#define FUTEX_FOUR(...) __VA_ARGS__, __VA_ARGS__, __VA_ARGS__, __VA_ARGS__
static futex_bucket futex_buckets[1 << FUTEX_BUCKET_BITS] = {
    FUTEX_FOUR(FUTEX_FOUR(FUTEX_FOUR({PTHREAD_MUTEX_INITIALIZER, NULL})))};

static futex_bucket *futex_bucket_of(const atomic_u32 *word) {
    return &futex_buckets[(uint64_t)(uintptr_t)word * 0x9e3779b97f4a7c15U >> (64 - FUTEX_BUCKET_BITS)];
}

static struct timespec futex_timespec(uint64_t ns) {
    return (struct timespec){.tv_sec = (time_t)(ns / OS_NS_PER_SECOND), .tv_nsec = (long)(ns % OS_NS_PER_SECOND)};
}

#ifdef __APPLE__
/* macOS cannot put a condition variable on the monotonic clock, but can wait for a span. */
static bool futex_init_condition(pthread_cond_t *condition) {
    return pthread_cond_init(condition, NULL) == 0;
}

static void futex_timed_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t span_ns) {
    struct timespec span = futex_timespec(span_ns);
    pthread_cond_timedwait_relative_np(condition, mutex, &span);
}
#else
static bool futex_init_condition(pthread_cond_t *condition) {
    pthread_condattr_t attributes;
    if (pthread_condattr_init(&attributes) != 0) return false;
    bool made =
        pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC) == 0 && pthread_cond_init(condition, &attributes) == 0;
    pthread_condattr_destroy(&attributes);
    return made;
}

static void futex_timed_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t span_ns) {
    struct timespec deadline = futex_timespec(bobbin__os_now_ns() + span_ns);
    pthread_cond_timedwait(condition, mutex, &deadline);
}
#endif

/* The link that points to `sleeper`, or the list's end for NULL. */
static futex_sleeper **futex_link_to(futex_bucket *bucket, const futex_sleeper *sleeper) {
    futex_sleeper **link = &bucket->oldest;
    while (*link != sleeper) link = &(*link)->next;
    return link;
}

static void futex_sleep(futex_bucket *bucket, futex_sleeper *self, uint64_t deadline_ns) {
    int cancellation = os_suspend_cancellation();
    *futex_link_to(bucket, NULL) = self;
    if (deadline_ns == OS_NEVER)
        pthread_cond_wait(&self->woken, &bucket->mutex);
    else
        futex_timed_wait(&self->woken, &bucket->mutex, os_time_left_ns(deadline_ns));
    *futex_link_to(bucket, self) = self->next;
    os_resume_cancellation(cancellation);
}

void bobbin__os_futex_wait(atomic_u32 *word, uint32_t expected, uint64_t deadline_ns) {
    int saved_errno = errno;
    futex_sleeper self = {.word = word};
    if (futex_init_condition(&self.woken)) {
        futex_bucket *bucket = futex_bucket_of(word);
        pthread_mutex_lock(&bucket->mutex);
        if (LOAD(word, relaxed) == expected) futex_sleep(bucket, &self, deadline_ns);
        pthread_mutex_unlock(&bucket->mutex);
        pthread_cond_destroy(&self.woken);
    } else {
        bobbin__os_yield(); /* out of memory: the caller polls */
    }
    errno = saved_errno;
}

void bobbin__os_futex_wake(atomic_u32 *word) {
    futex_bucket *bucket = futex_bucket_of(word);
    pthread_mutex_lock(&bucket->mutex);
    futex_sleeper *sleeper = bucket->oldest;
    while (sleeper && sleeper->word != word) sleeper = sleeper->next;
    if (sleeper) {
        sleeper->word = NULL;
        /* Under the mutex, since the condition variable is on the sleeper's stack. */
        pthread_cond_signal(&sleeper->woken);
    }
    pthread_mutex_unlock(&bucket->mutex);
}

void bobbin__os_futex_after_fork(void) {
    for (size_t i = 0; i < sizeof futex_buckets / sizeof *futex_buckets; i++)
        futex_buckets[i] = (futex_bucket){PTHREAD_MUTEX_INITIALIZER, NULL};
}
#endif
