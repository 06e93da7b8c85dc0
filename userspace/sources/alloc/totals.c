#include "userspace/sources/alloc/totals.h"

#include "userspace/recorder/recorder.h"
#include "userspace/system/units.h"

enum {
    SAMPLES_AVERAGED = 64,
    WORD = 8
};

/* What one sample takes too much or too little, the next ones make good, so the sum stays the runtime's own. */
uint64_t alloc_totals_weigh(struct alloc_totals *totals, uint64_t interval_bytes, double worth)
{
    totals->owed_bytes += (int64_t)interval_bytes;
    double share = worth / (1 + totals->usual_excess);
    totals->usual_excess += (worth - 1 - totals->usual_excess) / SAMPLES_AVERAGED;
    int64_t weight = totals->owed_bytes > WORD ? (int64_t)(share * (double)totals->owed_bytes) : WORD;
    totals->owed_bytes -= weight;
    return (uint64_t)weight;
}

uint64_t alloc_totals_advance(uint64_t *reported, uint64_t total)
{
    uint64_t step = total - MIN(total, *reported);
    *reported += step;
    return step;
}

void alloc_totals_add_sample(struct recorder *recorder, struct process *process, enum event event, uint64_t weight,
                             uint64_t runtime_address)
{
    if (!weight)
        return;
    recorder_add_sample(recorder, process, &(address_list){&runtime_address, 1, 1},
                        &(struct recording_sample){.time_ns = MIN(process->exit_ns ?: UINT64_MAX, monotonic_ns()),
                                                   .weight = weight,
                                                   .os_thread = (uint32_t)process->pid,
                                                   .closure = RECORDING_NONE,
                                                   .event = event,
                                                   .activity = runtime_address == MARKER_UNSAMPLED ? ACTIVITY_UNSAMPLED
                                                                                                   : ACTIVITY_HASKELL});
}

void alloc_totals_write_bytes(struct event_source *source, struct process *process, uint64_t total_bytes, bool last)
{
    struct alloc_totals *totals = recorder_source_state(source, process);
    uint64_t new_bytes = alloc_totals_advance(&totals->reported_bytes, total_bytes);
    recorder_add_runtime(source->recorder, process, (struct recording_runtime){.allocated_bytes = new_bytes});
    if (last)
        alloc_totals_add_sample(source->recorder, process, EVENT_ALLOC,
                                alloc_totals_advance(&totals->sampled_bytes, total_bytes), MARKER_UNSAMPLED);
}
