/* The os layer's futex and memory, as the model checker provides them. */
#include "os/os.h"
#include "base/compiler.h"
#include "model.h"

void bobbin__os_futex_wait(atomic_u32 *word, uint32_t expected, uint64_t deadline_ns) {
    model_sleep(word, expected, deadline_ns != OS_NEVER);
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
void *model_calloc(size_t count, size_t size) {
    return model_allocate(count * size, _Alignof(max_align_t));
}
