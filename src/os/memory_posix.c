/* Pages and aligned blocks. */
#include "base/compiler.h"
#include "os/platform.h"

#if OS_POSIX
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

static char *memory_map_anywhere(size_t size) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *bobbin__os_map(size_t size) {
    /* A mapping usually lands just below the last one. It is then aligned already, and the kernel merges the two,
     * which matters because it allows a process only some 65,000. */
    char *memory = memory_map_anywhere(size);
    if (!memory || (uintptr_t)memory % size == 0) return memory;
    munmap(memory, size);

    memory = size <= SIZE_MAX / 2 ? memory_map_anywhere(2 * size) : NULL;
    if (!memory) return NULL;
    size_t before = size - (uintptr_t)memory % size;
    munmap(memory, before);
    if (before < size) munmap(memory + before + size, size - before);
    return memory + before;
}

void bobbin__os_unmap(void *memory, size_t size) {
    munmap(memory, size);
}

void *bobbin__os_alloc_aligned(size_t size) {
    void *memory;
    return posix_memalign(&memory, CACHE_LINE, size) == 0 ? memory : NULL;
}

void bobbin__os_free_aligned(void *memory) {
    free(memory);
}

static uint64_t memory_cut_by_limit(uint64_t space, int resource) {
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return space;
    return MIN_OF(space, (uint64_t)limit.rlim_cur);
}

uint64_t bobbin__os_address_space(void) {
    uint64_t space = sizeof(void *) == 4 ? (uint64_t)3 << 30 : (uint64_t)1 << 47;
#ifdef RLIMIT_AS
    space = memory_cut_by_limit(space, RLIMIT_AS);
#endif
#if defined(__linux__) || defined(__OpenBSD__)
    /* These count every private writable mapping as data, stacks included. */
    space = memory_cut_by_limit(space, RLIMIT_DATA);
#endif
    return space;
}
#endif
