#include "algo/scratch.h"

#include "base/compiler.h"
#include "bobbin.h"
#include "os/os.h"

#define STACK_SCRATCH_BYTES 2048

typedef struct {
    scratch_fn *use;
    void *job;
    char *memory;
    int code;
} heap_scratch;

static void heap_scratch_use(void *arg) {
    heap_scratch *self = arg;
    self->code = self->use(self->job, self->memory);
}

static void heap_scratch_free(void *arg) {
    heap_scratch *self = arg;
    bobbin__os_free_aligned(self->memory);
}

int bobbin__with_scratch(size_t bytes, scratch_fn *use, void *job) {
    if (bytes <= STACK_SCRATCH_BYTES) {
        _Alignas(CACHE_LINE) char memory[STACK_SCRATCH_BYTES];
        return use(job, memory);
    }
    heap_scratch self = {use, job, bobbin__os_alloc_aligned(bytes), 0};
    if (!self.memory) return BOBBIN_NO_MEMORY;
    bobbin__os_guard(heap_scratch_use, heap_scratch_free, &self);
    heap_scratch_free(&self);
    return self.code;
}
