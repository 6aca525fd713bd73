/* Hearing of threads that end, through the callbacks of fiber-local slots. ExitThread() runs them on the ending thread,
 * above the frames that were running. Windows has no fork.
 *
 * The callbacks must not call the loader. Wine runs them under a lock that a starting thread takes inside the loader's.
 */
#include "os/win32.h"

#if OS_WINDOWS
typedef struct hooks_guard {
    struct hooks_guard *outer;
    void (*on_exit)(void *);
    void *arg;
} hooks_guard;

typedef BOOLEAN NTAPI hooks_question(void);

static ATOMIC(const os_hooks *) hooks_given;
static ATOMIC(hooks_question *) hooks_ask_if_ending;
/* Each thread's innermost guard, and its value for thread_exit. The release that sets one publishes all before it. */
static atomic_u32 hooks_guard_slot = FLS_OUT_OF_INDEXES;
static atomic_u32 hooks_exit_slot = FLS_OUT_OF_INDEXES;

/* ExitProcess() runs the callbacks too, after it has killed the other threads, whatever locks they held. */
static bool hooks_process_is_ending(void) {
    /* Acquire pairs with the release in bobbin__os_install(). */
    hooks_question *ask = LOAD(&hooks_ask_if_ending, acquire);
    return ask && ask();
}

static void WINAPI hooks_unwind(void *innermost) {
    if (hooks_process_is_ending()) return;
    for (hooks_guard *guard = innermost; guard; guard = guard->outer) {
        FlsSetValue(LOAD(&hooks_guard_slot, acquire), guard->outer);
        guard->on_exit(guard->arg);
    }
}

static void WINAPI hooks_thread_exit(void *value) {
    if (hooks_process_is_ending()) return;
    /* Guards go first, whichever callback Windows runs first. */
    hooks_unwind(FlsGetValue(LOAD(&hooks_guard_slot, acquire)));
    DWORD slot = LOAD(&hooks_exit_slot, acquire);
    for (; value; value = FlsGetValue(slot)) {
        FlsSetValue(slot, NULL);
        LOAD(&hooks_given, acquire)->thread_exit(value);
    }
}

/* Takes no lock, since DllMain could wait for it while holding the loader's. Of threads that race, one wins. */
static bool hooks_make_slot(atomic_u32 *slot, PFLS_CALLBACK_FUNCTION callback) {
    uint32_t none = FLS_OUT_OF_INDEXES;
    if (LOAD(slot, acquire) != none) return true;
    HMODULE module;
    DWORD pin = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    if (!GetModuleHandleExW(pin, (const wchar_t *)(void *)slot, &module)) return false;
    DWORD made = FlsAlloc(callback);
    if (made == none) return false;
    if (!CAS(slot, &none, made, acq_rel, acquire)) FlsFree(made);
    return true;
}

bool bobbin__os_install(const os_hooks *hooks) {
    if (LOAD(&hooks_exit_slot, acquire) != FLS_OUT_OF_INDEXES) return true;
    STORE(&hooks_given, hooks, release);
    STORE(&hooks_ask_if_ending, (hooks_question *)os_find_function(L"ntdll.dll", "RtlDllShutdownInProgress"), release);
    return hooks_make_slot(&hooks_guard_slot, hooks_unwind) && hooks_make_slot(&hooks_exit_slot, hooks_thread_exit);
}

bool bobbin__os_notice_exit(void *value) {
    return FlsSetValue(LOAD(&hooks_exit_slot, acquire), value);
}

void bobbin__os_guard(void (*body)(void *), void (*on_exit)(void *), void *arg) {
    DWORD slot = LOAD(&hooks_guard_slot, acquire);
    hooks_guard guard = {FlsGetValue(slot), on_exit, arg};
    FlsSetValue(slot, &guard);
    body(arg);
    FlsSetValue(slot, guard.outer);
}
#endif
