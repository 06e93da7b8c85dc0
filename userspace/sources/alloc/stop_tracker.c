#include "userspace/sources/alloc/stop_tracker.h"

#include "userspace/recorder/recorder.h"
#include "userspace/sources/alloc/attribution.h"
#include "userspace/sources/alloc/stop_placer.h"
#include "userspace/sources/alloc/watchpoint.h"

struct stop_tracker {
    struct event_source source;
    struct stop_placer *placer;
    struct attribution attribution;
};

static bool complete_record(struct event_source *source, struct walked_snapshot *record)
{
    return attribution_complete_record(&((struct stop_tracker *)source)->attribution, source, record);
}

static void write_totals(struct event_source *source, struct process *process, bool last)
{
    if (process->recorded)
        alloc_totals_write_bytes(source, process, recorder_allocated(process)->total_bytes, last);
}

static void before_flush(struct event_source *source, bool last)
{
    if (last && stop_placer_fell_behind(((struct stop_tracker *)source)->placer))
        warnings_add(source->recorder->warnings,
                     "allocation was too fast to follow with ptrace within the budget, so the shares are rough, and "
                     "[unsampled] may be large; record with sudo, or with --alloc-budget 100");
}

static void destroy(struct event_source *source)
{
    struct stop_tracker *tracker = (struct stop_tracker *)source;
    stop_placer_destroy(tracker->placer);
    attribution_deinit(&tracker->attribution);
    free(tracker);
}

struct event_source *stop_tracker_create(const struct source_options *options)
{
    uint64_t interval_bytes = alloc_interval_bytes(&options->sampling->alloc);
    struct budget_terms terms = {.options = &options->sampling->alloc, .trap_ns = watchpoint_trap_ns()};
    struct stop_tracker *tracker = xmalloc(sizeof(*tracker));
    *tracker = (struct stop_tracker){.source = {.complete_record = complete_record,
                                                .write_totals = write_totals,
                                                .before_flush = before_flush,
                                                .destroy = destroy,
                                                .state_bytes = sizeof(struct alloc_totals),
                                                .period[EVENT_ALLOC] = interval_bytes},
                                     .placer = stop_placer_create(terms)};
    struct sampler *sampler = options->recorder->sampler;
    sampler->watch_stops(sampler, stop_placer_watcher(tracker->placer));
    return &tracker->source;
}
