/* Captures what the calls that look inside a pool write, and sets up a pool that hangs. */
#ifndef BOBBIN_TESTS_INSPECT_SUPPORT_H
#define BOBBIN_TESTS_INSPECT_SUPPORT_H

#include "pool_support.h"

#include <stdlib.h>
#include <string.h>

#define REPLACEMENT "\xef\xbf\xbd"
#define AWKWARD_NAME "a\"b\\c\nd%s%n\x1b\xff\xc3\xa9"

typedef int pool_writer(bobbin_pool *pool, FILE *stream);

/* Closes the stream. The text is the caller's to free. */
static inline char *text_of(FILE *stream) {
    CHECK(stream);
    CHECK_OK(fseek(stream, 0, SEEK_END));
    size_t size = (size_t)ftell(stream);
    char *text = calloc(size + 1, 1);
    rewind(stream);
    CHECK_EQ(fread(text, 1, size, stream), size);
    fclose(stream);
    CHECK_EQ(strlen(text), size);
    return text;
}

static inline char *written_by(pool_writer *writer, bobbin_pool *pool) {
    FILE *stream = tmpfile();
    CHECK_OK(writer(pool, stream));
    return text_of(stream);
}

static inline int occurrences(const char *text, const char *part) {
    int count = 0;
    for (; (text = strstr(text, part)); text++) count++;
    return count;
}

static inline bool shows(pool_writer *writer, bobbin_pool *pool, const char *part) {
    char *text = written_by(writer, pool);
    bool found = strstr(text, part) != NULL;
    free(text);
    return found;
}

#define CHECK_HAS(text, part)                                                                                          \
    do {                                                                                                               \
        if (!strstr(text, part)) fputs(text, stderr);                                                                  \
        CHECK(strstr(text, part));                                                                                     \
    } while (0)

static inline int announced_plug_task(void *self) {
    bobbin_blocking_begin();
    return plug_task(self);
}

/* Both threads are taken: "holder" blocks, "waiter" waits for a promise, and a third task cannot start. */
typedef struct {
    bobbin_pool *pool;
    bobbin_task *promise;
    plug held;
} hang;
#define HANG                                                                                                           \
    { NULL, NULL, PLUG }

static inline void hang_begin(hang *self, bobbin_pool *pool) {
    self->pool = pool;
    self->promise = new_promise(pool);
    CHECK_OK(bobbin_pool_resize(pool, 1, 0, 2));
    POST(pool, announced_plug_task, &self->held, .name = "holder");
    latch_wait(&self->held.started);
    POST(pool, await_handle_task, self->promise, .name = "waiter");
    EVENTUALLY(stats_of(pool).blocked == 2 && shows(bobbin_pool_dump, pool, "waits for"));
    post(pool, idle_task, NULL);
}

static inline void hang_end(hang *self) {
    plug_pull(&self->held);
    CHECK_OK(bobbin_resolve(self->promise, 0));
    settle(self->pool);
    bobbin_release(self->promise);
}

static inline void check_dump_of_hang(const char *dump) {
    CHECK_HAS(dump, "open, 1 cpus, 2 threads (0 running, 2 blocked), 1 tasks not started\n");
    CHECK_HAS(dump, ": blocked (announced), 0 queued\n  runs \"holder\", function 0x");
    CHECK_HAS(dump, ": waiting, 0 queued\n  runs \"waiter\", function 0x");
    CHECK_HAS(dump, "(a promise, or a task with no function), for ");
}

#endif
