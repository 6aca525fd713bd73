/* Hearing of threads that end, through the callback of a fiber-local slot. ExitThread() runs it on the ending thread,
 * above the frames that were running and before the thread-locals go. Windows has no fork. */
#include "os/win32.h"

#if OS_WINDOWS
typedef struct hooks_guard {
    struct hooks_guard *outer;
    void (*on_exit)(void *);
    void *arg;
} hooks_guard;

typedef struct {
    hooks_guard *innermost;
    bool armed;   /* the callback will run */
    bool noticed; /* thread_exit is owed a call */
} hooks_thread;

static _Thread_local hooks_thread hooks_self;
static ATOMIC(const os_hooks *) hooks_given;
static atomic_u32 hooks_slot = FLS_OUT_OF_INDEXES;

/* ExitProcess() runs the callback too, after it has killed the other threads, whatever locks they held. */
static bool hooks_process_is_ending(void) {
    typedef BOOLEAN NTAPI question(void);
    question *ask = (question *)os_find_function(L"ntdll.dll", "RtlDllShutdownInProgress");
    return ask && ask();
}

static void WINAPI hooks_thread_exit(void *value) {
    hooks_thread *self = &hooks_self;
    /* DeleteFiber() runs the callback on whichever thread calls it. */
    if (value != self || hooks_process_is_ending()) return;
    while (self->innermost) {
        hooks_guard *guard = self->innermost;
        self->innermost = guard->outer;
        guard->on_exit(guard->arg);
    }
    while (self->noticed) {
        self->noticed = false;
        LOAD(&hooks_given, acquire)->thread_exit();
    }
    self->armed = false;
}

/* Takes no lock, since DllMain could wait for it while holding the loader's. Of threads that race, one slot wins. */
bool bobbin__os_install(const os_hooks *hooks) {
    uint32_t none = FLS_OUT_OF_INDEXES;
    /* The acquires in this file pair with the releases below. */
    if (LOAD(&hooks_slot, acquire) != none) return true;
    STORE(&hooks_given, hooks, release);
    HMODULE module;
    DWORD pin = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    if (!GetModuleHandleExW(pin, (const wchar_t *)(void *)&hooks_slot, &module)) return false;
    DWORD slot = FlsAlloc(hooks_thread_exit);
    if (slot == FLS_OUT_OF_INDEXES) return false;
    if (!CAS(&hooks_slot, &none, slot, acq_rel, acquire)) FlsFree(slot);
    return true;
}

static bool hooks_arm(hooks_thread *self) {
    if (!self->armed) self->armed = FlsSetValue(LOAD(&hooks_slot, acquire), self);
    return self->armed;
}

bool bobbin__os_notice_exit(void) {
    hooks_thread *self = &hooks_self;
    self->noticed = hooks_arm(self);
    return self->noticed;
}

void bobbin__os_guard(void (*body)(void *), void (*on_exit)(void *), void *arg) {
    hooks_thread *self = &hooks_self;
    hooks_guard guard = {self->innermost, on_exit, arg};
    hooks_arm(self);
    self->innermost = &guard;
    body(arg);
    self->innermost = guard.outer;
}
#endif
