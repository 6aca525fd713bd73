/* Fork/join: the finest grain, the coarsest, and a lopsided tree. Part of all.h. */

#ifdef HAS_JOIN
struct fib {
    uint64_t n, result;
};

static int fib_task(void *arg) {
    struct fib *self = (struct fib *)arg;
    if (self->n < 2) {
        self->result = self->n;
        return 0;
    }
    struct fib a = {self->n - 1, 0}, b = {self->n - 2, 0};
    peer_join(fib_task, &a, fib_task, &b);
    self->result = a.result + b.result;
    return 0;
}

static void time_fib(task_fn *fn, size_t n) {
    REQUIRE(n >= 2 && n <= 60);
    uint64_t expected = 0, next = 1;
    for (size_t i = 0; i < n; i++) {
        next += expected;
        expected = next - expected;
    }
    struct fib root = {n, 0};
    uint64_t start = now_ns();
    peer_enter(fn, &root);
    report("ms", (double)(now_ns() - start) / MS);
    report_ns_each(start, (size_t)next - 1);
    REQUIRE(root.result == expected);
}

static void join(size_t n) {
    time_fib(fib_task, n);
}

#ifdef HAS_SHOULD_FORK
static int tuned_fib_task(void *arg);

static inline uint64_t tuned_fib(uint64_t n) {
    if (n < 2) return n;
    if (!peer_should_fork()) return tuned_fib(n - 1) + tuned_fib(n - 2);
    struct fib a = {n - 1, 0}, b = {n - 2, 0};
    peer_join(tuned_fib_task, &a, tuned_fib_task, &b);
    return a.result + b.result;
}

static int tuned_fib_task(void *arg) {
    struct fib *self = (struct fib *)arg;
    self->result = tuned_fib(self->n);
    return 0;
}

static void join_tuned(size_t n) {
    time_fib(tuned_fib_task, n);
}
#endif

#define LEAF_NS (10 * MS)
static enum shape { BALANCED, CHAIN_LEFT, CHAIN_RIGHT } coarse_shape;

static int coarse_task(void *arg) {
    size_t leaves = as_number(arg);
    if (leaves == 1) {
        burn_cpu(LEAF_NS);
        tally(1);
        return 0;
    }
    size_t left = coarse_shape == BALANCED ? leaves / 2 : coarse_shape == CHAIN_LEFT ? leaves - 1 : 1;
    peer_join(coarse_task, as_arg(left), coarse_task, as_arg(leaves - left));
    return 0;
}

static void time_coarse(enum shape shape, size_t leaves) {
    coarse_shape = shape;
    uint64_t start = now_ns();
    peer_enter(coarse_task, as_arg(leaves));
    report_share_of_ideal((double)(leaves * LEAF_NS), start);
    await_tally(leaves, leaves);
}

static void coarse_balanced(size_t leaves) {
    time_coarse(BALANCED, leaves);
}

static void coarse_chain_left(size_t leaves) {
    time_coarse(CHAIN_LEFT, leaves);
}

static void coarse_chain_right(size_t leaves) {
    time_coarse(CHAIN_RIGHT, leaves);
}

/* A binomial tree, as in Unbalanced Tree Search: a node's hash gives it two children, with probability 0.499, or
 * none. Most subtrees are tiny, a few are huge, and nothing tells them apart beforehand. */
struct subtree {
    uint64_t seed, roots, nodes;
};

/* Fills in the two halves of a forest, or a node's children; false for a leaf. */
static SAME_CODE bool expand(struct subtree *self, struct subtree *a, struct subtree *b) {
    uint64_t hash = churn(self->seed, 100);
    a->seed = hash + 1;
    b->seed = hash + 2;
    a->roots = self->roots / 2;
    b->roots = self->roots - a->roots;
    self->nodes = 1;
    return self->roots > 1 || (hash >> 32) % 1000 < 499;
}

static void search_serially(struct subtree *self) {
    struct subtree a, b;
    if (!expand(self, &a, &b)) return;
    search_serially(&a);
    search_serially(&b);
    self->nodes += a.nodes + b.nodes;
}

static int search_task(void *arg) {
    struct subtree *self = (struct subtree *)arg, a, b;
    if (!expand(self, &a, &b)) return 0;
    peer_join(search_task, &a, search_task, &b);
    self->nodes += a.nodes + b.nodes;
    return 0;
}

static void tree_search(size_t roots) {
    struct subtree serial = {1, roots, 0}, parallel = serial;
    uint64_t start = now_ns();
    search_serially(&serial);
    double serial_ns = (double)(now_ns() - start);
    start = now_ns();
    peer_enter(search_task, &parallel);
    report_share_of_ideal(serial_ns, start);
    report("nodes", (double)parallel.nodes);
    REQUIRE(parallel.nodes == serial.nodes);
}
#endif
