/* How much a process and its Haskell threads allocated, from the runtime's counters in each record. */
#pragma once

#include "userspace/unwind/snapshot.h"

/* Zeroed is ready. */
struct allocated {
    struct map by_capability, by_thread; /* the latest readings */
    uint64_t total_bytes;                /* of the whole process */
    uint64_t unprobed_collections;       /* those that no probe saw */
    uint64_t collections_reading;
    bool has_collections_reading, forgot_threads;
};

/*
 * In both, with `from_zero` a counter's first reading counts in full. Otherwise it is only the baseline, which keeps a
 * forked child from being charged its parent's bytes.
 */
void allocated_read_process(struct allocated *allocated, const struct snapshot *snapshot,
                            const struct rts_layout *layout, bool from_zero);
/* Gives what `thread` (which may be NULL) allocated since its previous reading. */
uint64_t allocated_read_thread(struct allocated *allocated, const struct snapshot *snapshot,
                               const struct snapshot_thread *thread, const struct rts_layout *layout, bool from_zero);
void allocated_deinit(struct allocated *allocated);
