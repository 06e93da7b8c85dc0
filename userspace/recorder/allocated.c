#include "userspace/recorder/allocated.h"

enum {
    MAX_READINGS = 1 << 16,
    /* A reading can be a block or so ahead while the nursery block changes. A larger drop is setAllocationCounter. */
    MAX_WOBBLE_BYTES = 4 * RTS_BLOCK_BYTES,
};

/* No program allocates this much between two samples, so the counter was set or the memory was not a counter. */
#define MAX_STEP_BYTES ((int64_t)1 << 42)

static uint64_t take_reading(struct map *readings, uint64_t key, uint64_t reading, bool from_zero)
{
    bool added;
    uint64_t *previous = map_upsert(readings, key, &added);
    int64_t step = (int64_t)(reading - *previous);
    if (added || step > 0 || step < -MAX_WOBBLE_BYTES)
        *previous = reading;
    return step > 0 && step < MAX_STEP_BYTES && (from_zero || !added) ? (uint64_t)step : 0;
}

/* The allocation limit counts down, and lags by what Hp has covered of the current nursery block. */
static bool read_thread_counter(const struct snapshot *snapshot, const struct snapshot_thread *thread,
                                const struct rts_layout *layout, uint64_t *bytes)
{
    uint64_t limit, descriptor;
    if (!snapshot_tso_field(thread, layout->tso_alloc_limit, 8, &limit))
        return false;
    *bytes = -limit;
    if (thread->role != THREAD_RUNNING)
        return true;
    if (!(snapshot->header->flags & RECORD_REGISTERS_PROVEN) ||
        !snapshot_capability_field(snapshot, RTS_CAP_CURRENT_NURSERY, 8, &descriptor))
        return false;
    uint64_t block = rts_block_of(descriptor);
    uint64_t used = snapshot->header->registers.r12 + 8 - block;
    *bytes += used;
    return used <= RTS_BLOCK_BYTES;
}

void allocated_read_process(struct allocated *allocated, const struct snapshot *snapshot,
                            const struct rts_layout *layout, bool from_zero)
{
    uint64_t words;
    if (layout->cap_total_allocated && snapshot->capability_address && allocated->by_capability.count < MAX_READINGS &&
        snapshot_capability_field(snapshot, layout->cap_total_allocated, 8, &words))
        allocated->total_bytes +=
            take_reading(&allocated->by_capability, snapshot->capability_address, words * 8, from_zero);

    uint64_t collections = snapshot->header->weight;
    if (!(snapshot->header->flags & RECORD_HAS_COLLECTIONS) || collections < allocated->collections_reading)
        return;
    if (from_zero || allocated->has_collections_reading)
        allocated->unprobed_collections += collections - allocated->collections_reading;
    allocated->collections_reading = collections;
    allocated->has_collections_reading = true;
}

uint64_t allocated_read_thread(struct allocated *allocated, const struct snapshot *snapshot,
                               const struct snapshot_thread *thread, const struct rts_layout *layout, bool from_zero)
{
    if (allocated->by_thread.count >= MAX_READINGS) {
        map_clear(&allocated->by_thread);
        allocated->forgot_threads = true;
    }
    uint64_t bytes = 0, id, reading;
    if (thread && snapshot_tso_field(thread, layout->tso_id, 4, &id) &&
        read_thread_counter(snapshot, thread, layout, &reading))
        bytes = take_reading(&allocated->by_thread, id, reading, from_zero && !allocated->forgot_threads);
    /* Only the second choice: a capability's total also covers the threads that no sample met. */
    if (!layout->cap_total_allocated)
        allocated->total_bytes += bytes;
    return bytes;
}

void allocated_deinit(struct allocated *allocated)
{
    map_deinit(&allocated->by_capability);
    map_deinit(&allocated->by_thread);
}
