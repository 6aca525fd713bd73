/* A fixed pool on Michael and Scott's two-lock queue: producers share one lock, and consumers another.
 * A semaphore counts the tasks, so a worker that passes it always finds a node after the dummy. */
#include "harness.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#define PEER_VERSION "built in"

struct link {
    struct link *next;
    struct call call;
};

static struct OWN_CACHE_LINE end {
    pthread_mutex_t mutex;
    struct link *link;
} front = {PTHREAD_MUTEX_INITIALIZER, NULL}, back = {PTHREAD_MUTEX_INITIALIZER, NULL};
static OWN_CACHE_LINE sem_t queued;

static void *consume(void *unused) {
    for (;;) {
        if (sem_wait(&queued) != 0) continue;
        pthread_mutex_lock(&front.mutex);
        struct link *dummy = front.link;
        front.link = dummy->next;
        struct call call = front.link->call;
        pthread_mutex_unlock(&front.mutex);
        free(dummy);
        call.fn(call.arg);
    }
    return unused;
}

static void peer_start(void) {
    front.link = back.link = ALLOCATE(struct link, 1);
    REQUIRE(sem_init(&queued, 0, 0) == 0);
    for (unsigned i = 0; i < settings.workers; i++) start_thread(consume, NULL);
}

#define HAS_POST
#define HAS_PRODUCERS
static inline void peer_post(task_fn *fn, void *arg) {
    struct link *link = malloc(sizeof *link);
    REQUIRE(link);
    *link = (struct link){NULL, {fn, arg}};
    pthread_mutex_lock(&back.mutex);
    back.link->next = link;
    back.link = link;
    pthread_mutex_unlock(&back.mutex);
    sem_post(&queued);
}

#include "workloads/all.h"
