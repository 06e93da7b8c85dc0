/* What a recording says of a runtime as a whole, beside its samples: its vital signs over time, and its pauses. */
#pragma once

#include <stdint.h>

enum {
    VITALS_MAX_GENERATIONS = 8, /* the last stands for any older ones too */
    VITALS_MAX_CAPABILITIES = 1024,
};

/* What the runtime counts of sparks, in its own order. The numbers are stored. */
enum spark_fate {
    SPARKS_CREATED,
    SPARKS_DUD,
    SPARKS_OVERFLOWED,
    SPARKS_CONVERTED,
    SPARKS_COLLECTED,
    SPARKS_FIZZLED,
    SPARK_FATE_COUNT,
};

/* One process, over the `interval_ns` that end at `time_ns`. Its intervals do not overlap. */
struct recording_vitals {
    uint64_t time_ns, interval_ns;
    uint32_t process;

    /* At the end of the interval. A size that is not known is 0. */
    uint64_t resident_bytes;
    uint64_t heap_bytes; /* that the runtime held after the latest collection, free blocks included */
    /* That survived the latest collection. After a minor one, the garbage of older generations is among them. */
    uint64_t live_bytes;
    uint64_t major_live_bytes; /* that survived the latest major collection, which leaves no garbage */
    uint64_t running_threads;  /* that have a capability, though perhaps no CPU */
    uint64_t runnable_threads; /* that wait for one */
    uint64_t sparks;
    uint32_t cpu_count; /* that its affinity allows; 0 if not known */

    /* During the interval. */
    uint32_t generation_count, capability_count; /* 0 if not known */
    uint64_t collections[VITALS_MAX_GENERATIONS];
    uint64_t peak_heap_bytes, peak_live_bytes; /* the most since the runtime started, if it came then; or 0 */
    uint64_t peak_resident_bytes;              /* likewise */
    uint64_t parallel_collections;
    uint64_t sparks_by_fate[SPARK_FATE_COUNT];
    uint64_t collector_ns;   /* CPU time of all threads in the collector, by the ticks */
    const uint64_t *busy_ns; /* for each capability, its CPU time outside the collector, by the ticks */
};

/* One collection, under -e pause. */
struct recording_pause {
    uint64_t time_ns;  /* when the program was asked to stop */
    uint64_t pause_ns; /* from then until the collection was over */
    uint64_t sync_ns;  /* the first part of that: the wait for the last thread to stop */
    uint32_t process;
    uint32_t os_thread;  /* that led it */
    uint32_t generation; /* the oldest that was collected; RECORDING_NONE if the recording ended during the wait */
};
