/* A random program: a tree of nodes, each a task with a script of steps. Drivers, at the top, are outside threads.
 *
 * A script names only nodes that were spawned earlier by itself or by a script above it. So running each node at the
 * moment it is spawned is one valid schedule: that is the serial model, and it shows that no program can deadlock.
 *
 * generate.c makes the plan from a seed, run.c runs it on a pool and keeps a record, and model.c judges the record. */
#ifndef BOBBIN_TESTS_PROPERTY_PROGRAM_H
#define BOBBIN_TESTS_PROPERTY_PROGRAM_H

#include "task_support.h"

enum { MOST_NODES = 160, MOST_STEPS = 32, MOST_INPUTS = 3, DRIVERS = 3, PERIODIC_RUNS = 3 };
enum { NO_QUEUE, SERIAL_QUEUE, LIMITED_QUEUE, MANUAL_QUEUE, QUEUE_KINDS };
enum { LIMITED_SLOTS = 3 };

typedef enum { DRIVER, POSTED, SUBMITTED, GATHERER } node_kind;
typedef enum { SPAWN, WAIT, POLL, WAIT_ANY, CANCEL, CANCEL_GROUP, BLOCK, FORK, SHUT_DOWN } verb;

typedef struct program program;
typedef struct node node;

typedef struct {
    verb verb;
    node *target, *other;
} step;

struct node {
    /* ---- The plan ---- */
    program *program;
    node *spawner;
    node_kind kind;
    bobbin_task_options options; /* less the objects, which exist only during a run */
    node *inputs[MOST_INPUTS];
    node *member_of; /* the owner of the group that it joins */
    int queue;
    bool fails;
    bool has_handle;
    bool mirrored;               /* others see a promise that its cleanup resolves */
    bool self_contained;         /* a waiter can run all of it, with no other thread */
    bool targeted;               /* some step cancels it */
    bool owns_group, fails_fast; /* the script ends by waiting for its group */
    bool group_targeted;
    step steps[MOST_STEPS];
    int step_count;

    /* ---- The record. It is plain data, so ThreadSanitizer checks the ordering that the library promises ---- */
    bobbin_task *handle, *mirror;
    bobbin_group *group;
    bool accepted, saw_cancellation;
    int runs, ends, code, group_code;
    uint64_t submitted_at, started_at, returned_at, ended_at, group_ended_at; /* on the program's clock */
    atomic_int reports;
    atomic_bool prevented; /* a cancel returned true */
};

struct program {
    uint64_t seed;
    unsigned cpus;
    bool bounded;    /* max_threads = cpus */
    size_t capacity; /* of the pool and of the serial queue */
    bool disturbed;  /* has cancels, timeouts and groups that fail fast */
    bool uses_manual_queue;
    bobbin_shutdown_mode shutdown; /* by one of the drivers; 0 for none */
    node nodes[MOST_NODES];
    int node_count;

    bobbin_pool *pool;
    bobbin_queue *queues[QUEUE_KINDS];
    node *slot_users[QUEUE_KINDS][LIMITED_SLOTS];
    _Atomic uint64_t clock;
    atomic_int unfinished;
};

void generate_program(program *self, uint64_t seed, unsigned cpus);
bobbin_pool *pool_for_programs(bobbin_pool_options options);
/* Uses `resident`, if there is one and the program needs no pool of its own. */
void run_program(program *self, bobbin_pool *resident);
void check_against_model(const program *self);

/* From the environment. */
uint64_t setting(const char *name, uint64_t otherwise);
/* PROPERTY_SEED, or else a new seed each time. Prints it. */
uint64_t first_seed(void);
/* All three steps. Zero `cpus` leaves them to the seed. If it fails, it says how to try that program again. */
void try_program(uint64_t seed, unsigned cpus, bobbin_pool *resident);
/* Tries PROPERTY_PROGRAMS programs, or else `count`. */
void try_programs(uint64_t seed, uint64_t count, unsigned cpus);

#endif
