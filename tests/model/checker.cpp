/* Joins C code to Relacy, which holds the memory model, the race detector and the scheduler.
 *
 * Atomics arrive through model_atomics.h. Plain reads and writes arrive through the calls that -fsanitize=thread puts
 * before each of them: the code under test is compiled with it, and linked with this file in place of the sanitizer.
 * Each address that a run touches gets a Relacy variable, and a Relacy atomic if it is used as one. */
#include "model.h"
#include "model_atomics.h"

#include <array>
#include <optional>

#include <relacy/relacy.hpp>
#undef new
#undef delete
#undef free
#undef calloc

struct model_thread {
    void (*fn)(void *);
    void *arg;
    rl::win_waitable_object *handle;
};

namespace {

constexpr size_t most_cells = 1 << 15;
constexpr size_t arena_bytes = 1 << 22;
constexpr std::array<unsigned, 5> paces = {1, 2, 6, 20, 60};

struct allocation {
    char *begin, *end;
    rl::var_data *life;
    bool is_freed;
};

struct cell {
    const void *address;
    rl::var_data *variable;
    allocation *home;
    const void *reader, *writer; /* the last instructions to touch it */
    std::optional<rl::atomic<uint64_t>> atomic;
};

/* A list whose memory is not Relacy's to track. */
template <typename T, size_t capacity> struct bounded_list {
    std::array<T, capacity> items;
    size_t size;
    T &add(T item) { return items.at(size++) = item; }
    T *begin() { return items.data(); }
    T *end() { return items.data() + size; }
};

struct thread_state {
    unsigned pace; /* it may be preempted at one step in this many */
    const void *sleeps_on;
};

void (*current_scenario)();
bool is_running;
std::array<cell, most_cells> cells;
bounded_list<cell *, most_cells / 2> used_cells;
bounded_list<allocation, 256> allocations;
bounded_list<model_thread, MODEL_THREADS> started;
std::array<thread_state, MODEL_THREADS + 1> threads;
std::array<char, arena_bytes> arena; /* nothing is reused within a run, so a stale pointer stays stale */

/* ---- Plain memory ---- */

cell &cell_at(const void *address) {
    size_t index = (reinterpret_cast<uintptr_t>(address) * 0x9e3779b97f4a7c15U >> 32) % most_cells;
    while (cells[index].address && cells[index].address != address) index = (index + 1) % most_cells;
    cell &found = cells[index];
    if (found.address) return found;
    found.address = address;
    found.variable = rl::ctx().var_ctor();
    found.reader = found.writer = found.home = nullptr;
    for (allocation &each : allocations)
        if (each.begin <= address && address < each.end) found.home = &each;
    used_cells.add(&found);
    return found;
}

void fail_at(rl::test_result_e result, const char *what, const void *code, const cell &place) {
    static std::array<char, 200> text;
    snprintf(text.data(), text.size(), "%s %p; for addr2line: here %p, last write %p, last read %p", what,
             place.address, code, place.writer, place.reader);
    rl::ctx().fail_test(text.data(), result, RL_INFO);
}

cell &touch(const void *address, bool writes, const void *code) {
    cell &place = cell_at(address);
    rl::thread_info_base &thread = *rl::ctx().threadx_;
    if (place.home && place.home->is_freed) fail_at(rl::test_result_access_to_freed_memory, "at", code, place);
    if (place.home && !place.home->life->load(thread))
        fail_at(rl::test_result_data_race, "with the allocation of", code, place);
    if (!(writes ? place.variable->store(thread) : place.variable->load(thread)))
        fail_at(rl::test_result_data_race, "at", code, place);
    (writes ? place.writer : place.reader) = code;
    return place;
}

/* A cell stands for the field that starts at its address, so a copy of many fields visits each likely start. */
void touch_range(const void *address, size_t bytes, bool writes, const void *code) {
    size_t stride = bytes == sizeof(uint64_t) ? bytes : sizeof(uint32_t);
    for (size_t at = 0; is_running && at < bytes; at += stride)
        touch(static_cast<const char *>(address) + at, writes, code);
}

/* ---- Atomics ---- */

rl::memory_order order_named(const char *name) {
    for (rl::memory_order order : {rl::mo_relaxed, rl::mo_acquire, rl::mo_release, rl::mo_acq_rel, rl::mo_seq_cst})
        if (strcmp(name, rl::format(order)) == 0) return order;
    check_fail(__FILE__, __LINE__, "the name of a memory order", 0, 0);
}

/* MODEL_SITES lists each site as its file, line, text, function and two orders, with tabs between.
 * MODEL_WEAKEN is "ORDER FAILURE_ORDER FILE:LINE:TEXT". */
void get_to_know(model_site &site) {
    std::array<char, 1024> name{};
    snprintf(name.data(), name.size(), "%s:%u:%s", site.file, site.line, site.text);
    if (getenv("MODEL_SITES"))
        printf("%s\t%u\t%s\t%s\t%s\t%s\n", site.file, site.line, site.text, site.function, site.order_name,
               site.failure_name);
    std::array<char, 8> order{};
    std::array<char, 8> failure{};
    int used = 0;
    const char *wish = getenv("MODEL_WEAKEN");
    bool is_weakened = wish && sscanf(wish, "%7s %7s %n", order.data(), failure.data(), &used) == 2 &&
                       strcmp(wish + used, name.data()) == 0;
    site.order = order_named(is_weakened ? order.data() : site.order_name);
    site.failure = order_named(is_weakened ? failure.data() : site.failure_name);
    site.is_known = true;
}

uint64_t bits_at(const void *address, size_t bytes) {
    uint64_t bits = 0;
    memcpy(&bits, address, bytes);
    return bits;
}

rl::atomic<uint64_t> &atomic_of(cell &place, uint64_t newest) {
    if (place.atomic && place.atomic->debug_value() == newest) return *place.atomic;
    /* A plain write put this value here, and touch() has shown that it came first. So the store that tells Relacy of it
     * is dated at the start of time, where every thread can see it. */
    rl::timestamp_t &clock = rl::ctx().threadx_->own_acq_rel_order_;
    rl::timestamp_t now = std::exchange(clock, 0);
    place.atomic.emplace().store(newest, rl::mo_relaxed, rl::debug_info("first value"));
    clock = now;
    return *place.atomic;
}

uint64_t combine(model_op op, uint64_t old, uint64_t operand) {
    switch (op) {
    case MODEL_ADD:
        return old + operand;
    case MODEL_SUB:
        return old - operand;
    case MODEL_OR:
        return old | operand;
    case MODEL_AND:
        return old & operand;
    default:
        return operand;
    }
}

/* Relacy would switch threads at nearly every step. Some faults need one to stand still while another goes far. */
void maybe_switch() {
    if (rl::rand(threads[rl::thread_index()].pace) == 0) rl::ctx().sched();
}

/* ---- A run ---- */

struct run : rl::test_suite<run, 1> {
    static constexpr rl::thread_id_t dynamic_thread_count = MODEL_THREADS;

    static void thread(unsigned) {
        for (thread_state &each : threads) each = {paces[rl::rand(paces.size())], nullptr};
        is_running = true;
        current_scenario();
    }

    static void after() {
        is_running = false;
        for (cell *each : used_cells) {
            rl::ctx().var_dtor(each->variable);
            each->atomic.reset();
            each->address = nullptr;
        }
        for (allocation &each : allocations) {
            if (!each.is_freed) rl::ctx().fail_test("", rl::test_result_memory_leak, RL_INFO);
            rl::ctx().var_dtor(each.life);
        }
    }

    /* A run that failed leaves atomics whose Relacy is gone, so they are forgotten and not destroyed. */
    static void before() {
        for (cell *each : used_cells) new (each) cell();
        used_cells.size = allocations.size = started.size = 0;
    }
};

model_verdict verdict_for_failure(rl::test_result_e result) {
    switch (result) {
    case rl::test_result_data_race:
        return MODEL_RACE;
    case rl::test_result_access_to_freed_memory:
        return MODEL_FREED;
    case rl::test_result_memory_leak:
        return MODEL_LEAK;
    case rl::test_result_deadlock:
    case rl::test_result_livelock:
        return MODEL_STUCK;
    default:
        return MODEL_FALSE;
    }
}

} // namespace

void model_expect(model_verdict expected, void (*scenario)(), unsigned runs) {
    const char *asked = getenv("MODEL_RUNS");
    rl::ostringstream report;
    std::ostream nowhere(nullptr);
    rl::test_params params;
    params.iteration_count = asked && expected == MODEL_PASSED ? strtoull(asked, nullptr, 10) : runs;
    CHECK_THAT(params.iteration_count, >, 0);
    params.execution_depth_limit = 50000;
    params.output_stream = &report;
    params.progress_stream = &nowhere;
    current_scenario = scenario;
    bool passed = rl::simulate<run>(params);
    is_running = false;
    run::before();
    /* Relacy repeats a failed run to record its steps, on new stacks, and a hash of an address may then change it. */
    if (!passed && params.test_result == rl::test_result_success) report << "A run failed, and passed when repeated.\n";
    model_verdict verdict = passed ? MODEL_PASSED : verdict_for_failure(params.test_result);
    if (verdict != expected) fputs(report.str().c_str(), stderr);
    CHECK_EQ(verdict, expected);
}

uint64_t model_step(model_site *site, const void *object, uint64_t operand, void *expected) {
    if (!site->is_known) get_to_know(*site);
    maybe_switch();
    const rl::preemption_disabler in_one_step(rl::ctx());
    const rl::debug_info where(site->function, site->file, site->line);
    auto order = static_cast<rl::memory_order>(site->order);
    auto failure = static_cast<rl::memory_order>(site->failure);
    uint64_t old = bits_at(object, site->bytes);
    rl::atomic<uint64_t> &atomic = atomic_of(touch(object, false, __builtin_return_address(0)), old);
    if (site->op == MODEL_LOAD) return atomic.load(order, where);
    if (site->op == MODEL_CAS) {
        /* In C11 a CAS that fails is only a load, and so may be stale. Relacy's own never is. */
        uint64_t wanted = bits_at(expected, site->bytes);
        uint64_t seen = atomic.load(failure, where);
        while (seen == wanted && old != wanted) seen = atomic.load(failure, where);
        memcpy(expected, &seen, site->bytes);
        if (seen != wanted) return false;
    }
    uint64_t next = combine(site->op, old, operand);
    memcpy(const_cast<void *>(object), &next, site->bytes);
    next = bits_at(object, site->bytes);
    if (site->op == MODEL_STORE)
        atomic.store(next, order, where);
    else
        atomic.exchange(next, order, where);
    return site->op == MODEL_CAS ? 1 : old;
}

void model_fail(const char *what, const char *file, unsigned line) {
    rl::ctx().fail_test(what, rl::test_result_user_assert_failed, rl::debug_info("REQUIRE", file, line));
}

unsigned model_choose(unsigned limit) {
    return rl::rand(limit);
}

int model_tally(int *count, int amount) {
    return *count += amount;
}

void model_yield() {
    rl::ctx().sched();
}

model_thread *model_start(void (*fn)(void *), void *arg) {
    if (started.size == MODEL_THREADS) return nullptr;
    model_thread &thread = started.add({fn, arg, nullptr});
    auto enter = [](void *self) -> void * {
        static_cast<model_thread *>(self)->fn(static_cast<model_thread *>(self)->arg);
        return nullptr;
    };
    thread.handle = rl::ctx().create_thread(enter, &thread);
    return &thread;
}

void model_join(model_thread *thread) {
    thread->handle->wait(false, false, RL_INFO);
}

unsigned model_thread_index() {
    return rl::thread_index();
}

void model_together(void *arg, void (*const *fns)(void *), size_t count) {
    bounded_list<model_thread *, MODEL_THREADS> team{};
    for (size_t i = 0; i < count; i++) CHECK(team.add(model_start(fns[i], arg)));
    for (model_thread *each : team) model_join(each);
}

void *model_allocate(size_t bytes, size_t alignment) {
    void *begin = allocations.size ? allocations.end()[-1].end : arena.data();
    size_t room = arena.data() + arena.size() - static_cast<char *>(begin);
    CHECK(std::align(alignment, bytes, begin, room));
    char *memory = static_cast<char *>(memset(begin, 0, bytes));
    allocations.add({memory, memory + bytes, rl::ctx().var_ctor(), false}).life->init(*rl::ctx().threadx_);
    return memory;
}

void model_free(void *memory) {
    if (!memory) return;
    allocation *home = touch(memory, false, __builtin_return_address(0)).home;
    CHECK(home && home->begin == memory);
    if (!home->life->store(*rl::ctx().threadx_))
        fail_at(rl::test_result_data_race, "with the freeing of", __builtin_return_address(0), cell_at(memory));
    home->is_freed = true;
}

bool model_sleep(const uint32_t *word, uint32_t expected, bool may_time_out) {
    maybe_switch();
    touch(word, false, __builtin_return_address(0));
    if (*word != expected) return true;
    const void *&sleeps_on = threads[rl::thread_index()].sleeps_on;
    sleeps_on = word;
    rl::unpark_reason reason = rl::ctx().park_current_thread(may_time_out, true, false, RL_INFO);
    sleeps_on = nullptr;
    return reason != rl::unpark_reason_timeout;
}

void model_wake(const uint32_t *word) {
    maybe_switch();
    for (size_t i = 0, first = rl::rand(threads.size()); i < threads.size(); i++) {
        size_t index = (first + i) % threads.size();
        if (threads[index].sleeps_on != word) continue;
        threads[index].sleeps_on = nullptr;
        rl::ctx().unpark_thread(static_cast<rl::thread_id_t>(index), false, RL_INFO);
        return;
    }
}

/* ---- What -fsanitize=thread calls ---- */

// NOLINTBEGIN(bugprone-reserved-identifier)
#define ON_ACCESS(name, bytes, writes)                                                                                 \
    extern "C" void __tsan_##name(const void *address) {                                                               \
        touch_range(address, bytes, writes, __builtin_return_address(0));                                              \
    }
#define ON_ACCESSES(bytes)                                                                                             \
    ON_ACCESS(read##bytes, bytes, false)                                                                               \
    ON_ACCESS(write##bytes, bytes, true)                                                                               \
    ON_ACCESS(unaligned_read##bytes, bytes, false)                                                                     \
    ON_ACCESS(unaligned_write##bytes, bytes, true)

ON_ACCESSES(1)
ON_ACCESSES(2)
ON_ACCESSES(4)
ON_ACCESSES(8)
ON_ACCESSES(16)

extern "C" {
void __tsan_init() {}
void __tsan_func_entry(void *) {}
void __tsan_func_exit() {}

void __tsan_read_range(const void *address, size_t bytes) {
    touch_range(address, bytes, false, __builtin_return_address(0));
}

void __tsan_write_range(const void *address, size_t bytes) {
    touch_range(address, bytes, true, __builtin_return_address(0));
}

void *__tsan_memset(void *to, int value, size_t bytes) {
    __tsan_write_range(to, bytes);
    return memset(to, value, bytes);
}

void *__tsan_memmove(void *to, const void *from, size_t bytes) {
    __tsan_read_range(from, bytes);
    __tsan_write_range(to, bytes);
    return memmove(to, from, bytes);
}

void *__tsan_memcpy(void *to, const void *from, size_t bytes) {
    return __tsan_memmove(to, from, bytes);
}
}
// NOLINTEND(bugprone-reserved-identifier)
