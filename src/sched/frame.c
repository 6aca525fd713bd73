#include "sched/cancel.h"
#include "sched/staff.h"

BOBBIN_THREAD_LOCAL thread_state bobbin__self;
BOBBIN_THREAD_LOCAL bobbin_pool *bobbin_plain_joins;

void bobbin__frame_block(frame *self) {
    worker *runner = bobbin__self.worker;
    if (!runner) return;
    if (self->used & FRAME_IS_BLOCKING) {
        self->blocking_depth++;
        return;
    }
    worker_mode mode = worker_mode_of(runner);
    self->used |= FRAME_IS_BLOCKING;
    self->blocking_depth = 1;
    self->gave_permit = mode == MODE_ACTIVE || mode == MODE_LOOSE;
    if (self->gave_permit) bobbin__switch_mode(runner, MODE_BLOCKED);
}

void bobbin__frame_unblock(frame *self) {
    if (!(self->used & FRAME_IS_BLOCKING) || --self->blocking_depth) return;
    self->used &= ~(unsigned)FRAME_IS_BLOCKING;
    if (self->gave_permit && bobbin__self.worker) bobbin__switch_mode(bobbin__self.worker, MODE_ACTIVE);
}

void bobbin__frame_undo(frame *self) {
    bobbin__handler_clear(self);
    self->blocking_depth = 1;
    bobbin__frame_unblock(self);
    self->used = 0;
}

bool bobbin__is_inside(bobbin_pool *pool) {
    for (frame *each = bobbin__self.frame; each; each = each->outer)
        if (each->where.pool == pool || (each->where.origin && each->where.origin->where.pool == pool)) return true;
    for (unsigned i = 0; i < THREAD_VISITS_KEPT; i++)
        if (bobbin__self.visited[i] == pool) return true;
    return bobbin__self.serves == pool;
}
