/* Which of the waiting kinds of work a worker serves next. Each worker keeps its own state, so none is shared. */
#ifndef BOBBIN_CORE_FAIRNESS_H
#define BOBBIN_CORE_FAIRNESS_H

#include <stdbool.h>
#include <stdint.h>

/* ---- Priorities: the highest first, but lower ones that have been passed over for long get turns, in rotation ---- */

enum { AGEING_PASSES = 32, AGEING_NS = 5000000 };

/* All zero is fresh. */
typedef struct {
    unsigned passes, last_level;
    uint64_t since_ns;
} ageing;

/* `levels` has a bit for each level with work, and is not 0. The clock is read only when the answer depends on it. */
unsigned bobbin__ageing_choose(ageing *self, unsigned levels, uint64_t (*now_ns)(void));

/* ---- Lanes: immediate work first, which earns the batch lane credit; once that is a quantum, batch spends it all ----
 */

enum { SHARE_QUANTUM_NS = 5000000 };

/* All zero is fresh. */
typedef struct {
    int64_t credit;
    uint64_t since_ns;
    bool batch_turn;
} lane_share;

/* Called before each task while both lanes have work. Charges the time since the last call to the lane that it chose.
 */
bool bobbin__share_is_batch_turn(lane_share *self, unsigned batch_percent, uint64_t now_ns);

/* Called when one lane has no work: time that was not competed for is neither owed nor earned. */
static inline void share_reset(lane_share *self) {
    self->credit = 0;
    self->since_ns = 0;
    self->batch_turn = false;
}

#endif
