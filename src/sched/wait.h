/* The one way that a thread waits. It helps with what it waits for, if it may; spins, if that has lately paid; and then
 * sleeps, while its permit goes to another thread. */
#ifndef BOBBIN_SCHED_WAIT_H
#define BOBBIN_SCHED_WAIT_H

#include "sched/worker.h"

typedef struct {
    wait_kind kind;
    /* With before_sleep, a false answer must ensure that a ticket's address is woken when it changes. */
    bool (*is_over)(void *arg, bool before_sleep);
    void *arg;
    lot_ticket *tickets;
    size_t ticket_count;
    bobbin_task *task; /* if a task is awaited */

    /* If the waiter may run what it waits for: */
    scope *helps;
    bobbin_pool *pool;
    uint32_t floor; /* on its own stack, it may dig down to here */
} wait_plan;

/* These return whether the wait is over, rather than out of time. */
bool bobbin__wait(wait_plan *plan, uint64_t timeout_ns);
bool bobbin__wait_at(bobbin_pool *pool, const void *address, wait_plan plan, uint64_t timeout_ns);
bool bobbin__wait_for_scope(bobbin_pool *pool, scope *awaited, wait_kind kind, bool help, uint64_t timeout_ns);

/* Could the scope finish only after the caller has returned? `task` is the scope's, if it is a task's. */
bool bobbin__waits_for_caller(const scope *awaited, bobbin_task *task);

/* ---- help.c: each returns whether it did some work ---- */
/* Decides whether the caller may help, and clears `helps` if not. */
void bobbin__help_prepare(wait_plan *plan);
/* What is cheap enough to try while spinning. */
bool bobbin__help_quickly(wait_plan *plan);
bool bobbin__help(wait_plan *plan);
/* Looks through all ready work. For when no other thread can be had. */
bool bobbin__help_as_last_resort(wait_plan *plan);

#endif
