/*
 * When the threads are to be looked at. Time is cut into periods, and each has one instant, at a random point so that
 * no program keeps step. A period's time goes to the state at its own instant. That instant is fixed beforehand,
 * whereas the moment at which ghcprof gets a CPU depends on what the target does.
 */
#pragma once

#include "base/strings.h"

struct wall_schedule {
    uint64_t period_ns, seed;
};

/* Periods, by number. Those before `due` were left out to save CPU, and go with its instant. */
struct period_range {
    uint64_t first, due, end;
};

static inline uint64_t wall_instant_ns(const struct wall_schedule *schedule, uint64_t period)
{
    uint64_t key[] = {schedule->seed, period};
    return period * schedule->period_ns + strings_hash(key, sizeof(key)) % schedule->period_ns;
}

/* The first period whose instant is later than `time_ns`. */
static inline uint64_t wall_period_after(const struct wall_schedule *schedule, uint64_t time_ns)
{
    uint64_t period = time_ns / schedule->period_ns;
    return period + (wall_instant_ns(schedule, period) <= time_ns);
}

/*
 * The periods until the next look, which are `stride` on average. An instant is random only within its period, so
 * they must vary by a whole stride, or looks would keep step with a program whose rounds last about that long.
 */
static inline uint64_t wall_vary_stride(uint64_t stride, uint64_t random)
{
    return stride - stride / 2 + random % (stride | 1);
}
