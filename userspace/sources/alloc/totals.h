/* One process's bytes and counts, as far as they are in the recording. Zeroed is ready. */
#pragma once

#include "bpf/alloc_protocol.h"
#include "userspace/recorder/source.h"

#include <stdbool.h>
#include <stdint.h>

struct alloc_totals {
    uint32_t offered_changes; /* space.changes + 1 when its files were given to the prober */
    uint64_t reported_bytes, sampled_bytes;
    uint64_t collections, unprobed_collections, pause_ns, longest_pause_ns;
    uint64_t entries[ALLOC_MAX_COUNTED];
    int64_t owed_bytes;  /* measured, but in no sample yet; negative if the samples are ahead */
    double usual_excess; /* the running mean of `worth` less one */
};

/*
 * The weight of a sample that comes `interval_bytes` after the previous one and is `worth` times as rare as most. A
 * thunk has a word that is never written, so watchpoints find thunks less often than their size deserves.
 */
uint64_t alloc_totals_weigh(struct alloc_totals *totals, uint64_t interval_bytes, double worth);
/* Brings `reported` up to `total`, and gives the step. */
uint64_t alloc_totals_advance(uint64_t *reported, uint64_t total);
/* Writes a sample that stands for what was only counted, with one frame. */
void alloc_totals_add_sample(struct recorder *recorder, struct process *process, enum event event, uint64_t weight,
                             uint64_t runtime_address);
/* Writes a process's new bytes, for a source whose state this is. With `last`, those in no sample are [unsampled]. */
void alloc_totals_write_bytes(struct event_source *source, struct process *process, uint64_t total_bytes, bool last);
