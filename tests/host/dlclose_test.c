/* Unloading bobbin, or a plug-in that used it, leaves nothing that can crash later. This program calls bobbin only
 * through dlsym(). */
#include "host.h"

#include <dlfcn.h>

static void *library;

static void *find(const char *name) {
    void *symbol = dlsym(library, name);
    CHECK(symbol);
    return symbol;
}
#define LOADED(function) ((__typeof__(&(function)))find(#function))

int plugin_work(void);

static int use_plugin(void) {
    return LOADED(plugin_work)();
}

static int use_library(void) {
    bobbin_pool *pool;
    atomic_int runs = 0;
    CHECK_OK(LOADED(bobbin_pool_create)(NULL, &pool));
    CHECK_OK(LOADED(bobbin_post)(pool, count_task, &runs));
    LOADED(bobbin_pool_destroy)(pool);
    return runs - 1;
}

typedef struct {
    int (*use)(void);
    plug pause;
} visit;

static void *use_then_outlive(void *arg) {
    visit *self = arg;
    CHECK_OK(self->use());
    plug_task(&self->pause);
    return NULL;
}

static void do_nothing(void) {}

static void load_use_and_unload(const char *path, int (*use)(void)) {
    for (int round = 0; round < SCALED(500); round++) {
        library = dlopen(path, RTLD_NOW);
        if (!library) fprintf(stderr, "%s\n", dlerror());
        CHECK(library);
        visit self = {use, PLUG};
        pthread_t user = start_thread(use_then_outlive, &self);
        latch_wait(&self.pause.started);
        CHECK_OK(dlclose(library));
        plug_pull(&self.pause);
        join_thread(user);
    }
    /* Fork handlers, and the threads that were left, must still have their code. */
    CHECK_OK(in_child(do_nothing));
    linger();
}

TEST(the_shared_library_may_be_unloaded) {
    load_use_and_unload(SHARED_LIBRARY, use_library);
}

TEST(a_plugin_that_links_the_shared_library_may_be_unloaded) {
    load_use_and_unload(PLUGIN_WITH_BOBBIN_SHARED, use_plugin);
}

TEST(a_plugin_that_contains_the_library_may_be_unloaded) {
    load_use_and_unload(PLUGIN_WITH_BOBBIN, use_plugin);
}
