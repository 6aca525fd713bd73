/* Counts the primes below a limit: MPI deals blocks of numbers to ranks, and each rank's pool shares out its blocks.
 *
 *     mpirun -np 2 --map-by socket --bind-to socket mpi_primes 10000000 */
#include "bobbin.h"

#include <inttypes.h>
#include <mpi.h>
#include <sched.h>
#include <stdlib.h>

enum { BLOCK = 1024 };

typedef struct {
    uint64_t limit;
    int rank, ranks;
} share;

static void require(const char *step, int code) {
    if (!code) return;
    fprintf(stderr, "mpi_primes: cannot %s: %s\n", step, bobbin_strerror(code));
    MPI_Abort(MPI_COMM_WORLD, 1);
}

/* The CPUs that this rank is bound to, each divided among the node's ranks that are bound to it too. */
static unsigned own_cpus(void) {
    cpu_set_t mask;
    require("read the binding", sched_getaffinity(0, sizeof mask, &mask) ? BOBBIN_INVALID : 0);
    int sharers[CPU_SETSIZE];
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) sharers[cpu] = CPU_ISSET(cpu, &mask) != 0;

    MPI_Comm node;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Allreduce(MPI_IN_PLACE, sharers, CPU_SETSIZE, MPI_INT, MPI_SUM, node);
    MPI_Comm_free(&node);

    double cpus = 1e-6; /* So that rounding cannot leave three thirds short of one. */
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &mask)) cpus += 1.0 / sharers[cpu];
    return cpus < 1 ? 1 : (unsigned)cpus;
}

static unsigned cpus_of(bobbin_pool *pool) {
    bobbin_stats stats;
    require("read the pool's size", bobbin_pool_stats(pool, &stats));
    return stats.cpus;
}

/* A new pool already fits the binding, the cgroup quota and BOBBIN_CPUS. It cannot know of other ranks. */
static bobbin_pool *make_rank_pool(void) {
    bobbin_pool *pool;
    require("make a pool", bobbin_pool_create(NULL, &pool));
    unsigned cpus = own_cpus();
    if (cpus < cpus_of(pool)) require("resize the pool", bobbin_pool_resize(pool, cpus, 0, 0));
    return pool;
}

static bool is_prime(uint64_t number) {
    for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0) return false;
    return number >= 2;
}

static int count_blocks(void *arg, size_t begin, size_t end, void *count) {
    const share *mine = arg;
    for (uint64_t block = begin; block < end; block++) {
        uint64_t first = (block * mine->ranks + mine->rank) * BLOCK;
        for (uint64_t number = first; number < first + BLOCK && number < mine->limit; number++)
            *(uint64_t *)count += is_prime(number);
    }
    return 0;
}

static void add(void *arg, void *left, const void *right) {
    (void)arg;
    *(uint64_t *)left += *(const uint64_t *)right;
}

static void count_primes(share *mine) {
    bobbin_pool *pool = make_rank_pool();
    uint64_t count = 0, total;
    size_t blocks = mine->limit / BLOCK / mine->ranks + 1;
    require("count", bobbin_reduce(pool, blocks, &count, sizeof count, count_blocks, add, mine, NULL));
    printf("rank %d: cpus %u, primes %" PRIu64 "\n", mine->rank, cpus_of(pool), count);
    bobbin_pool_destroy(pool);

    MPI_Reduce(&count, &total, 1, MPI_UINT64_T, MPI_SUM, 0, MPI_COMM_WORLD);
    if (mine->rank == 0) printf("%" PRIu64 " primes below %" PRIu64 "\n", total, mine->limit);
}

int main(int argc, char **argv) {
    /* Only this thread calls MPI. */
    int level;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
    require("use threads with this MPI", level < MPI_THREAD_FUNNELED ? BOBBIN_NO_THREAD : 0);
    share mine = {0};
    MPI_Comm_rank(MPI_COMM_WORLD, &mine.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &mine.ranks);

    char *end = NULL;
    if (argc == 2) mine.limit = strtoull(argv[1], &end, 10);
    bool valid = end && !*end && mine.limit > 0 && mine.limit <= UINT32_MAX;
    if (valid)
        count_primes(&mine);
    else if (mine.rank == 0)
        fputs("usage: mpi_primes LIMIT (1 to 4294967295)\n", stderr);
    MPI_Finalize();
    return valid ? 0 : 2;
}
