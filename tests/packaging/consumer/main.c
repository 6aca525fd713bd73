/* A user's program, valid as C99 and as C++. Its joins take the header's inline path, which reads a thread-local. */
#include <bobbin.h>

#include <stdio.h>

typedef struct {
    int n;
    long value;
} fibonacci;

static int compute(void *arg) {
    fibonacci *self = (fibonacci *)arg;
    fibonacci left = {self->n - 1, 0};
    fibonacci right = {self->n - 2, 0};
    self->value = self->n;
    if (self->n < 2) return 0;
    int code = bobbin_join(NULL, compute, &left, compute, &right);
    self->value = left.value + right.value;
    return code;
}

int main(void) {
    fibonacci job = {20, 0};
    bobbin_pool *pool = NULL;
    bobbin_task *task = NULL;
    int code = bobbin_pool_create(NULL, &pool);
    if (!code) code = bobbin_submit(pool, compute, &job, NULL, &task);
    if (!code) code = bobbin_wait(task);
    if (!code) code = bobbin_pool_shutdown(pool, BOBBIN_DRAIN, BOBBIN_MS(60000));
    bobbin_release(task);
    bobbin_pool_destroy(pool);
    if (code) {
        fprintf(stderr, "%s\n", bobbin_strerror(code));
        return 1;
    }
    printf("%ld\n", job.value);
    return 0;
}
