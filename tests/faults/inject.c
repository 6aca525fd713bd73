#include "inject.h"

#include "check.h"
#include "wrap.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

static fault planned;
static atomic_int requests;
static atomic_bool struck, ended;
static atomic_long blocks, mapped_bytes, threads, descriptors;

void inject(fault plan) {
    planned = plan;
}

bool fault_has_struck(void) {
    return struck;
}

bool fault_is_lasting(void) {
    return planned.lasting;
}

void end_fault(void) {
    ended = true;
}

void check_nothing_is_held(void) {
    CHECK_EQ(blocks, 0);
    CHECK_EQ(mapped_bytes, 0);
    CHECK_EQ(threads, 0);
    CHECK_EQ(descriptors, 0);
}

static bool refuse(resource wanted) {
    static const int errors[] = {[MEMORY] = ENOMEM, [THREADS] = EAGAIN, [DESCRIPTORS] = EMFILE};
    if (wanted != planned.scarce || !planned.nth || ended) return false;
    int request = ++requests;
    if (request < planned.nth || (request > planned.nth && !planned.lasting)) return false;
    struck = true;
    errno = errors[wanted];
    return true;
}

static void *hold_block(void *block) {
    blocks += block != NULL;
    return block;
}

static int hold_descriptor(int descriptor) {
    descriptors += descriptor >= 0;
    return descriptor;
}

WRAP(void *, malloc, size_t size) {
    return refuse(MEMORY) ? NULL : hold_block(real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size) {
    return refuse(MEMORY) ? NULL : hold_block(real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size) {
    if (refuse(MEMORY)) return NULL;
    return block ? real_realloc(block, size) : hold_block(real_realloc(NULL, size));
}

WRAP(int, posix_memalign, void **block, size_t alignment, size_t size) {
    int error = refuse(MEMORY) ? errno : real_posix_memalign(block, alignment, size);
    blocks += !error;
    return error;
}

WRAP(void, free, void *block) {
    blocks -= block != NULL;
    real_free(block);
}

WRAP(void *, mmap, void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
    void *memory = refuse(MEMORY) ? MAP_FAILED : real_mmap(address, size, protection, flags, descriptor, offset);
    if (memory != MAP_FAILED) mapped_bytes += (long)size;
    return memory;
}

WRAP(int, munmap, void *memory, size_t size) {
    mapped_bytes -= (long)size;
    return real_munmap(memory, size);
}

#ifdef WRAP_THREAD_HOOKS
/* These three can run out of memory inside libc. */
WRAP(int, pthread_key_create, pthread_key_t *key, void (*destructor)(void *)) {
    return refuse(MEMORY) ? errno : real_pthread_key_create(key, destructor);
}

WRAP(int, pthread_setspecific, pthread_key_t key, const void *value) {
    static _Thread_local bool has_slot; /* only making a thread's slot for the key can fail */
    if (!has_slot && value && refuse(MEMORY)) return errno;
    has_slot |= value != NULL;
    return real_pthread_setspecific(key, value);
}

WRAP(int, pthread_atfork, void (*before)(void), void (*in_parent)(void), void (*in_child)(void)) {
    return refuse(MEMORY) ? errno : real_pthread_atfork(before, in_parent, in_child);
}
#endif

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*fn)(void *), void *arg) {
    int error = refuse(THREADS) ? errno : real_pthread_create(thread, attributes, fn, arg);
    threads += !error;
    return error;
}

WRAP(int, pthread_join, pthread_t thread, void **result) {
    threads--;
    return real_pthread_join(thread, result);
}

WRAP(int, pthread_detach, pthread_t thread) {
    threads--;
    return real_pthread_detach(thread);
}

/* Only a coverage build creates files this way, and with this mode. */
WRAP(int, open, const char *path, int flags, ...) {
    return refuse(DESCRIPTORS) ? -1 : hold_descriptor(real_open(path, flags, 0666));
}

WRAP(int, eventfd, unsigned count, int flags) {
    return refuse(DESCRIPTORS) ? -1 : hold_descriptor(real_eventfd(count, flags));
}

WRAP(int, close, int descriptor) {
    descriptors--;
    return real_close(descriptor);
}

static void *call(void *body) {
    (*(void (**)(void))body)();
    return NULL;
}

void run_on_own_thread(void (*body)(void)) {
    pthread_t thread;
    CHECK_OK(real_pthread_create(&thread, NULL, call, (void *)&body));
    CHECK_OK(real_pthread_join(thread, NULL));
}
