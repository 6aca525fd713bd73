/* Pages and aligned blocks. */
#include "base/compiler.h"
#include "os/win32.h"

#if OS_WINDOWS
#include <malloc.h>

/* Windows aligns every reservation to this. */
#define MEMORY_GRANULE ((size_t)64 << 10)

/* Part of a reservation cannot be given back, so the slack for alignment stays reserved, and is never committed. */
void *bobbin__os_map(size_t size) {
    char *reserved =
        size <= SIZE_MAX / 2 ? VirtualAlloc(NULL, 2 * size - MEMORY_GRANULE, MEM_RESERVE, PAGE_NOACCESS) : NULL;
    if (!reserved) return NULL;
    void *memory =
        VirtualAlloc(reserved + (size - (uintptr_t)reserved % size) % size, size, MEM_COMMIT, PAGE_READWRITE);
    if (!memory) VirtualFree(reserved, 0, MEM_RELEASE);
    return memory;
}

void bobbin__os_unmap(void *memory, size_t size) {
    (void)size;
    MEMORY_BASIC_INFORMATION region;
    if (VirtualQuery(memory, &region, sizeof region)) VirtualFree(region.AllocationBase, 0, MEM_RELEASE);
}

void *bobbin__os_alloc_aligned(size_t size) {
    return _aligned_malloc(size, CACHE_LINE);
}

void bobbin__os_free_aligned(void *memory) {
    _aligned_free(memory);
}

uint64_t bobbin__os_address_space(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return (uintptr_t)system.lpMaximumApplicationAddress;
}
#endif
