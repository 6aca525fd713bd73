/* The os layer's clock, futex and memory, as the model checker provides them. This file is not checked for races. */
#include "kernel.h"

#include "base/compiler.h"
#include "model.h"
#include "os/os.h"

uint64_t model_now_ns, model_leap_ns = MODEL_USUAL_LEAP_NS;
bool model_is_asleep[MODEL_THREADS + 1];

uint64_t bobbin__os_now_ns(void) {
    return model_now_ns += model_choose(4) ? model_leap_ns : 1;
}

void bobbin__os_futex_wait(atomic_u32 *word, uint32_t expected, uint64_t deadline_ns) {
    model_is_asleep[model_thread_index()] = true;
    if (!model_sleep(word, expected, deadline_ns != OS_NEVER)) model_now_ns = MAX_OF(model_now_ns, deadline_ns);
    model_is_asleep[model_thread_index()] = false;
}

void bobbin__os_futex_wake(atomic_u32 *word) {
    model_wake(word);
}

void *bobbin__os_map(size_t size) {
    return model_allocate(size, size);
}

void bobbin__os_unmap(void *memory, size_t size) {
    (void)size;
    model_free(memory);
}

void *bobbin__os_alloc_aligned(size_t size) {
    return model_allocate(size, CACHE_LINE);
}

void bobbin__os_free_aligned(void *memory) {
    model_free(memory);
}

/* The build renames the C library's calls to these. */

void *model_malloc(size_t size) {
    return model_allocate(size, _Alignof(max_align_t));
}

void *model_calloc(size_t count, size_t size) {
    return model_malloc(count * size);
}

void *model_realloc(void *old, size_t size) {
    REQUIRE(!old); /* no scenario is large enough to outgrow a first block */
    return model_malloc(size);
}
