/* Turns one process's readings, which are cumulative, and its ticks into the intervals that a recording holds. */
#pragma once

#include "userspace/sources/vitals/rounds.h"

/* Zeroed is ready, and its first reading is only a baseline. */
struct intervals {
    uint64_t start_ns;              /* of the interval that is open; 0 before there is one */
    bool has_collector, has_sparks; /* those parts of `latest` are a baseline */
    struct gauge_reading latest;    /* each part as it was last read */
    uint64_t major_live_bytes;
    uint32_t cpu_count;
    uint64_t collector_ns;
    VEC(uint64_t) busy_ns, closed_busy_ns;
};

/* For a runtime that started at this time, with every counter at zero. */
void intervals_start_from_zero(struct intervals *intervals, uint64_t time_ns);
void intervals_deinit(struct intervals *intervals);
void intervals_add_busy(struct intervals *intervals, uint32_t capability, uint64_t ns);
/* Ends the open interval at the reading. False if there was none. `vitals` lasts until the next call. */
bool intervals_close(struct intervals *intervals, const struct timed_reading *reading, struct recording_vitals *vitals);
