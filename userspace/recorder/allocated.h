/* How much a process and its Haskell threads allocated, from the runtime's counters in each sample. */
#pragma once

#include "userspace/unwind/snapshot.h"

/* Zeroed is ready. */
struct allocated {
    struct map by_capability, by_thread; /* the latest readings */
    uint64_t unreported_bytes;           /* of the whole process */
    bool forgot_threads;
};

/*
 * Takes the readings in a snapshot, and gives what `thread` (which may be NULL) allocated since its previous one. With
 * `from_zero` a first reading counts in full; otherwise it is only the baseline.
 */
uint64_t allocated_update(struct allocated *allocated, const struct snapshot *snapshot,
                          const struct snapshot_thread *thread, const struct rts_layout *layout, bool from_zero);
void allocated_deinit(struct allocated *allocated);
