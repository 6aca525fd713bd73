/* Keeps the shared object that holds this code loaded: bobbin's own, or a plug-in that linked it statically. Its
 * threads and its thread-exit hook may run long after a dlclose().
 *
 * The pin is made as the object loads. At first use it could be too late, if that is in a destructor during dlclose(),
 * or deadlock on the loader's lock, if that is on a thread that a constructor waits for. */
#include "os/posix.h"

#if OS_POSIX
#include <dlfcn.h>
#include <string.h>
#ifdef __GLIBC__
#include <link.h>
#endif

static atomic_flag8 pin_done;

/* The name that the loader knows this object by. NULL for the program itself, where that can be told. */
static const char *pin_own_name(void) {
    Dl_info info;
#ifdef __GLIBC__
    struct link_map *object = NULL;
    if (!dladdr1(&pin_done, &info, (void **)&object, RTLD_DL_LINKMAP) || !object) return NULL;
    return object->l_name[0] ? object->l_name : NULL;
#elif defined(__linux__) && !defined(__ANDROID__)
    (void)info;
    return NULL; /* musl never unloads */
#else
    return dladdr(&pin_done, &info) ? info.dli_fname : NULL;
#endif
}

static bool pin_by_name(const char *name) {
    /* Naming dlopen outright makes the linker warn every user who links glibc statically. */
    void *(*open_object)(const char *, int);
    void *symbol = dlsym(RTLD_DEFAULT, "dlopen");
    memcpy(&open_object, &symbol, sizeof symbol);
    if (symbol && open_object(name, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE)) return true;
    dlerror(); /* the host should not find our error */
#ifdef __GLIBC__
    return false;
#else
    return true; /* the name was the program's own */
#endif
}

bool bobbin__os_pin(void) {
    if (LOAD(&pin_done, relaxed)) return true;
    const char *name = pin_own_name();
    if (name && !pin_by_name(name)) return false;
    STORE(&pin_done, true, relaxed);
    return true;
}

/* 101 is the earliest priority that is not reserved. */
__attribute__((constructor(101))) static void pin_on_load(void) {
    bobbin__os_pin();
}
#endif
