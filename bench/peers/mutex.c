/* The textbook pool: a fixed number of threads, one list, one mutex and one condition variable. */
#include "harness.h"

#include <pthread.h>
#include <stdlib.h>

#define PEER_VERSION "built in"

struct node {
    struct call call;
    struct node *next;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t not_empty = PTHREAD_COND_INITIALIZER;
static struct node *head, **tail = &head;

static void *work(void *unused) {
    for (;;) {
        pthread_mutex_lock(&mutex);
        while (!head) pthread_cond_wait(&not_empty, &mutex);
        struct node *node = head;
        head = node->next;
        if (!head) tail = &head;
        pthread_mutex_unlock(&mutex);
        node->call.fn(node->call.arg);
        free(node);
    }
    return unused;
}

static void peer_start(void) {
    for (unsigned i = 0; i < settings.workers; i++) start_thread(work, NULL);
}

#define POSTS_ANYWHERE
#define WANTS_FUTURES
static inline void peer_post(task_fn *fn, void *arg) {
    struct node *node = malloc(sizeof *node);
    REQUIRE(node);
    *node = (struct node){{fn, arg}, NULL};
    pthread_mutex_lock(&mutex);
    *tail = node;
    tail = &node->next;
    pthread_mutex_unlock(&mutex);
    pthread_cond_signal(&not_empty);
}

#include "workloads/all.h"
