/* A rank is a lane and a priority in one byte; 0 is the default. A level is a rank's place in the order of service. */
#ifndef BOBBIN_CORE_RANK_H
#define BOBBIN_CORE_RANK_H

#include "bobbin.h"

enum { PRIORITY_LOWEST = -8, PRIORITY_HIGHEST = 7, PRIORITY_COUNT = 16, LANE_COUNT = 4 };

typedef uint8_t rank;

static inline rank rank_of(bobbin_lane lane, int priority) {
    return (rank)((unsigned)lane * PRIORITY_COUNT + ((unsigned)priority % PRIORITY_COUNT));
}

static inline bobbin_lane rank_lane(rank self) {
    return (bobbin_lane)(self / PRIORITY_COUNT);
}

/* 0 for the lowest priority, and 15 for the highest. */
static inline unsigned rank_level(rank self) {
    return (self + (unsigned)-PRIORITY_LOWEST) % PRIORITY_COUNT;
}

static inline int rank_priority(rank self) {
    return (int)rank_level(self) + PRIORITY_LOWEST;
}

enum { LEVEL_USUAL = -PRIORITY_LOWEST };

/* Usual work goes through the lock-free queues; the rest through the ranked lists. */
static inline bool rank_is_usual(rank self) {
    return self == rank_of(BOBBIN_LANE_AUTO, 0) || self == rank_of(BOBBIN_LANE_IMMEDIATE, 0);
}

#endif
