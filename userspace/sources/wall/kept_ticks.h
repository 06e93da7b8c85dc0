/*
 * The CPU ticks of one process that came just before an instant of the schedule. The kernel takes ticks whether or not
 * ghcprof has a CPU, so they say who was running at an instant for which no look came in time.
 */
#pragma once

#include "userspace/recorder/source.h"
#include "userspace/sources/wall/schedule.h"

struct kept_tick {
    uint64_t first_period, end_period; /* those whose instants follow it by less than a tick */
    uint64_t time_ns;
    uint32_t os_thread, thread, capability;
    char label[LABEL_MAX_BYTES + 1];
    enum activity activity;
    enum walk_end walk_end;
    address_list frames; /* in a collection, only [gc] */
};

/* Zeroed is empty. */
struct kept_ticks {
    VEC(struct kept_tick) list; /* oldest first */
    struct map busy_threads;    /* by id, all that any tick met: the time of its latest in a collection, or 0 */
};

/* Keeps the tick if it is near an instant, and is of a Haskell thread that runs or has begun a collection. */
void kept_ticks_offer(struct kept_ticks *ticks, const struct wall_schedule *schedule,
                      const struct walked_snapshot *tick);
/* After a look: forgets the ticks that say nothing of this period or a later one, and who was busy in them. */
void kept_ticks_drop_before(struct kept_ticks *ticks, uint64_t period);
void kept_ticks_deinit(struct kept_ticks *ticks);
