/* Tasks with handles, and a graph of them. Part of all.h. */

#ifdef HAS_FUTURES
static peer_future *handles;
static task_fn *handle_fn = empty_task;

static inline void submit_numbered(task_fn *fn, size_t count) {
    for (size_t i = 0; i < count; i++) peer_submit(&handles[i], fn, as_arg(i));
}

static inline void await_each(size_t count) {
    for (size_t i = 0; i < count; i++) peer_await(&handles[i]);
    await_numbered(count);
}

static void round_of_handles(size_t count) {
    submit_numbered(handle_fn, count);
    await_each(count);
}

static void time_futures(task_fn *fn, size_t count) {
    handles = ALLOCATE(peer_future, count);
    handle_fn = fn;
    report_ns_per_task(round_of_handles, count);
    free(handles);
}

static void futures_empty(size_t count) {
    time_futures(empty_task, count);
}

static SAME_CODE int summing_task(void *number) {
    volatile size_t sum = 0;
    for (size_t i = 0; i < 1000; i++) sum = sum + i;
    return empty_task(as_arg(as_number(number) + sum - 499500));
}

static void futures_small(size_t count) {
    time_futures(summing_task, count);
}

static __thread bool is_submitter;

static int task_for_another_thread(void *number) {
    REQUIRE(!is_submitter);
    return empty_task(number);
}

static void round_trips(size_t count) {
    for (size_t i = 0; i < count; i++) {
        peer_future future;
        peer_submit(&future, task_for_another_thread, as_arg(i));
        peer_await(&future);
    }
    await_numbered(count);
}

static void round_trip(size_t batch) {
    is_submitter = true;
    report_ns_per_task(round_trips, batch);
}
#endif

#ifdef HAS_GRAPH
/* Each cell is the sum of those above it and to its left. A border of one row and one column spares the tests. */
static size_t grid_stride;

static int add_neighbours(void *arg) {
    uint32_t *cell = (uint32_t *)arg;
    *cell = *(cell - 1) + *(cell - grid_stride) + 1;
    return 0;
}

static void graph(size_t side) {
    grid_stride = side + 1;
    uint32_t *grid = ALLOCATE(uint32_t, grid_stride * grid_stride), *first = grid + grid_stride + 1;
    peer_node *row = ALLOCATE(peer_node, side);

    uint64_t start = now_ns();
    for (size_t y = 0; y < side; y++)
        for (size_t x = 0; x < side; x++) {
            peer_node after[2] = {row[x], row[x]};
            size_t count = y > 0;
            if (x > 0) after[count++] = row[x - 1];
            row[x] = peer_node_add(add_neighbours, first + y * grid_stride + x, after, count);
            if (y > 0) peer_node_drop(after[0]);
        }
    peer_graph_run(row[side - 1]);
    for (size_t x = 0; x < side; x++) peer_node_drop(row[x]);
    report_ns_each(start, side * side);

    peer_graph_clear();
    for (size_t y = 0; y < side; y++)
        for (uint32_t *cell = first + y * grid_stride, *end = cell + side; cell < end; cell++)
            REQUIRE(*cell == *(cell - 1) + *(cell - grid_stride) + 1);
    free(row);
    free(grid);
}
#endif
