/* The vital signs and the pauses of each process, added up over what a query selects of times and processes. */
#pragma once

#include "userspace/profile/query.h"

enum {
    WORST_PAUSES = 5
};

/* Of the readings in which the size was known. All are 0 if there were none. */
struct size_range {
    uint64_t first_bytes, last_bytes, peak_bytes;
};

struct process_vitals {
    uint32_t process;
    uint64_t covered_ns; /* the sum of its intervals */
    struct size_range resident, heap, live, major_live;
    uint32_t generation_count, cpu_count;
    uint64_t collections[VITALS_MAX_GENERATIONS], parallel_collections;
    uint64_t sparks_by_fate[SPARK_FATE_COUNT];
    uint64_t collector_ns;
    VEC(uint64_t) busy_ns;                                  /* for each capability that it ever had */
    double capability_ns;                                   /* the time for which it had each, summed */
    double running_thread_ns, runnable_thread_ns, spark_ns; /* divided by `covered_ns`, these are means */
    uint64_t most_runnable_threads, most_sparks;
};

struct pause_totals {
    uint64_t count, pause_ns, sync_ns, longest_sync_ns;
    struct recording_pause worst[WORST_PAUSES]; /* longest first; so many as `count` allows */
    struct map lengths;                         /* private */
};

/* Zeroed is empty. */
struct vital_signs {
    VEC(struct process_vitals) processes; /* in the order of their first readings */
    struct pause_totals pauses;           /* of all processes */
    struct map index;                     /* private */
};

/* For profile->vitals and profile->pauses. `range` is from query_time_range. */
static inline bool vital_signs_selects(const struct profile *profile, const struct query *query,
                                       struct time_range range, uint32_t process, uint64_t time_ns)
{
    return time_range_holds(range, time_ns) && query_wants_process(query, &profile->processes.items[process]);
}

/* Adds all that the profile holds now. */
void vital_signs_update(struct vital_signs *signs, const struct profile *profile, const struct query *query);
void vital_signs_add(struct vital_signs *signs, const struct recording_vitals *vitals);
void vital_signs_add_pause(struct vital_signs *signs, const struct recording_pause *pause);
void vital_signs_deinit(struct vital_signs *signs);

/* NULL if it has no reading. */
const struct process_vitals *vital_signs_of(const struct vital_signs *signs, uint32_t process);
/* The process that used the most CPU time, or else the largest. NULL if there is none. */
const struct process_vitals *vital_signs_main(const struct vital_signs *signs);
uint64_t process_vitals_busy_ns(const struct process_vitals *vitals);
uint64_t process_vitals_collections(const struct process_vitals *vitals);
/* The length that this fraction of the pauses do not exceed, to three digits. 0 if there are none. */
uint64_t pause_totals_percentile_ns(const struct pause_totals *pauses, double fraction);
