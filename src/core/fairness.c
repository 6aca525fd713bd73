#include "core/fairness.h"

static unsigned highest_level(unsigned levels) {
    return 31U - (unsigned)__builtin_clz(levels);
}

unsigned bobbin__ageing_choose(ageing *self, unsigned levels, uint64_t (*now_ns)(void)) {
    unsigned top = highest_level(levels);
    unsigned lower = levels ^ 1U << top;
    if (!lower) {
        self->passes = 0;
        return top;
    }
    if (self->passes++ % AGEING_PASSES != 0) return top;
    uint64_t now = now_ns();
    if (self->passes == 1) self->since_ns = now;
    if (now - self->since_ns < AGEING_NS) return top;
    unsigned below_last = lower & ((1U << self->last_level) - 1);
    self->passes = 0;
    self->last_level = highest_level(below_last ? below_last : lower);
    return self->last_level;
}

bool bobbin__share_is_batch_turn(lane_share *self, unsigned batch_percent, uint64_t now_ns) {
    int64_t percent = batch_percent;
    int64_t spent = self->since_ns ? (int64_t)(now_ns - self->since_ns) : 0;
    self->since_ns = now_ns;
    self->credit += spent * (self->batch_turn ? percent - 100 : percent);
    self->batch_turn = self->credit > (self->batch_turn ? 0 : SHARE_QUANTUM_NS * percent);
    return self->batch_turn;
}
