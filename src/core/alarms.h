/* Deadlines in order: an intrusive pairing heap. Adding takes constant time and no memory; removing any one takes
 * logarithmic time, amortised. */
#ifndef BOBBIN_CORE_ALARMS_H
#define BOBBIN_CORE_ALARMS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct alarm_node {
    uint64_t due_ns;
    struct alarm_node *child, *next;
    struct alarm_node *back; /* the parent of a first child, else the sibling before; NULL outside the heap */
} alarm_node;

/* All zero is empty. The soonest alarm is the only child of `top`. */
typedef struct {
    alarm_node top;
} alarms;

static inline alarm_node *alarms_soonest(const alarms *self) {
    return self->top.child;
}

static inline bool alarm_is_set(const alarm_node *node) {
    return node->back != 0;
}

void bobbin__alarms_add(alarms *self, alarm_node *node);
void bobbin__alarms_remove(alarms *self, alarm_node *node);

static inline uint64_t time_after(uint64_t now_ns, uint64_t span_ns) {
    return span_ns > UINT64_MAX - now_ns ? UINT64_MAX : now_ns + span_ns;
}

/* The first beat of a period that is later than now, so that a late task skips the beats that it missed. */
static inline uint64_t next_beat(uint64_t last_due_ns, uint64_t period_ns, uint64_t now_ns) {
    uint64_t late_ns = now_ns > last_due_ns ? now_ns - last_due_ns : 0;
    return time_after(last_due_ns + late_ns / period_ns * period_ns, period_ns);
}

#endif
