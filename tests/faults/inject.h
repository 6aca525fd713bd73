/* Refuses the library's requests for resources, and counts what it holds. */
#ifndef BOBBIN_TESTS_FAULTS_INJECT_H
#define BOBBIN_TESTS_FAULTS_INJECT_H

#include <stdbool.h>

typedef enum { MEMORY, THREADS, DESCRIPTORS } resource;

typedef struct {
    resource scarce;
    int nth;      /* the request to refuse, from 1 */
    bool lasting; /* refuse every later one too */
} fault;

/* Call it before any thread starts. */
void inject(fault plan);
bool fault_has_struck(void);
bool fault_is_lasting(void);
/* Grants every request from now on. */
void end_fault(void);

/* Fails unless every block, mapping, thread and descriptor has been given back. */
void check_nothing_is_held(void);
/* Runs `body` on a thread that is never refused. What the library keeps for a thread goes when this one ends. */
void run_on_own_thread(void (*body)(void));

#endif
