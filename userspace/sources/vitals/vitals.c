#include "userspace/sources/vitals/vitals.h"

#include "userspace/recorder/recorder.h"
#include "userspace/sources/vitals/intervals.h"
#include "userspace/system/units.h"

enum {
    INTERVAL_MS = 100,
    MACHINE_INTERVAL_MS = 1000, /* there may be hundreds of programs, and a daemon keeps their readings for days */
};

struct vitals {
    struct event_source source;
    struct rounds *rounds;
    uint64_t youngest_gauged_ns;
};

struct vitals_process {
    bool watched, gauged;
    struct intervals intervals;
};

static struct vitals_process *state_of(struct event_source *source, struct process *process)
{
    return recorder_source_state(source, process);
}

static bool is_watched(struct event_source *source, struct process *process)
{
    return process->recorded && state_of(source, process)->watched;
}

static bool has_readable_runtime(const struct process *process)
{
    return process->runtime.file && process->runtime.file->info.rts.layout_confirmed;
}

/* A first reading searches the runtime's variables. A program that ends before it still gets BPF's last counts. */
static void gauge_if_old_enough(struct event_source *source, struct process *process)
{
    const struct vitals *vitals = (struct vitals *)source;
    struct vitals_process *state = state_of(source, process);
    if (state->gauged || !has_readable_runtime(process) ||
        (process->from_exec && vitals->youngest_gauged_ns &&
         source->recorder->processed_ns < process->start_ns + vitals->youngest_gauged_ns))
        return;
    state->gauged = true;
    rounds_watch(vitals->rounds, process->pid, process->start_ns, &process->runtime.file->info,
                 process->runtime.load_bias);
}

static void see_process(struct event_source *source, struct process *process)
{
    if (is_watched(source, process) || !has_readable_runtime(process))
        return;
    struct vitals_process *state = state_of(source, process);
    state->watched = true;
    if (process->from_exec)
        intervals_start_from_zero(&state->intervals, MAX(process->start_ns, source->recorder->start_ns));
    gauge_if_old_enough(source, process);
}

/* An idle program gives no tick. Of a whole machine, only those that the recorder has met are looked at. */
static void see_processes(struct event_source *source)
{
    struct processes *processes = &source->recorder->processes;
    PROCESSES_FOR_EACH (slot, processes) {
        struct process *process = (struct process *)slot->value;
        if (!process->exit_ns && is_watched(source, process))
            gauge_if_old_enough(source, process);
        if (process->exit_ns || is_watched(source, process) || (processes->only_haskell && !process->recorded))
            continue;
        process_examine(process, false);
        if (has_readable_runtime(process) && processes_keep(processes, process) &&
            processes_target_holds(processes, process->pid))
            see_process(source, process);
    }
}

static void see_tick(struct event_source *source, const struct walked_snapshot *tick)
{
    if (!is_watched(source, tick->process))
        return;
    struct intervals *intervals = &state_of(source, tick->process)->intervals;
    if (tick->sample.activity == ACTIVITY_GC)
        intervals->collector_ns += tick->sample.weight;
    else if (tick->snapshot->thread_count && tick->snapshot->threads[0].role == THREAD_RUNNING)
        intervals_add_busy(intervals, tick->capability, tick->sample.weight);
}

static bool has_collected(const struct recording_vitals *vitals)
{
    uint64_t any = 0;
    for (uint32_t i = 0; i < vitals->generation_count; i++)
        any |= vitals->collections[i];
    return any;
}

static void add_reading(struct event_source *source, struct process *process, const struct timed_reading *reading)
{
    struct recording_vitals vitals;
    /* A child that only forks and execs has no signs of its own. */
    if (intervals_close(&state_of(source, process)->intervals, reading, &vitals) &&
        (vitals.resident_bytes || vitals.cpu_count || has_collected(&vitals)))
        recorder_add_vitals(source->recorder, process, vitals);
}

static void see_totals(struct event_source *source, struct process *process, const struct snapshot *snapshot)
{
    if (snapshot->collector && is_watched(source, process))
        add_reading(
            source, process,
            &(struct timed_reading){.time_ns = snapshot->header->time_ns, .gauge.collector = *snapshot->collector});
}

static void catch_up(struct event_source *source, uint64_t time_ns)
{
    struct processes *processes = &source->recorder->processes;
    for (struct timed_reading reading; rounds_take(((struct vitals *)source)->rounds, time_ns, &reading);) {
        struct process *process = processes_find(processes, reading.pid);
        if (process && process->start_ns == reading.process_start_ns && !process->exit_ns &&
            !recorder_execs_by(source->recorder, process, reading.time_ns) &&
            processes_target_holds(processes, process->pid))
            add_reading(source, process, &reading);
    }
}

static void write_totals(struct event_source *source, struct process *process, bool last)
{
    if (last && is_watched(source, process) && state_of(source, process)->gauged)
        rounds_unwatch(((struct vitals *)source)->rounds, process->pid);
}

static void stop(struct event_source *source)
{
    rounds_stop(((struct vitals *)source)->rounds);
}

static void destroy(struct event_source *source)
{
    rounds_destroy(((struct vitals *)source)->rounds);
    free(source);
}

static void deinit_state(void *state)
{
    intervals_deinit(&((struct vitals_process *)state)->intervals);
}

static bool is_wanted(__attribute__((unused)) const struct sampling *sampling)
{
    return true;
}

static struct error *create(const struct source_options *options, struct event_source **source)
{
    struct rounds *rounds;
    bool spans_cpus = target_spans_cpus(options->target);
    TRY(rounds_start((spans_cpus ? MACHINE_INTERVAL_MS : INTERVAL_MS) * NS_PER_MS, &rounds));
    struct vitals *vitals = xmalloc(sizeof(*vitals));
    *vitals = (struct vitals){.source = {.see_process = see_process,
                                         .see_tick = see_tick,
                                         .see_totals = see_totals,
                                         .catch_up = catch_up,
                                         .see_processes = see_processes,
                                         .write_totals = write_totals,
                                         .stop = stop,
                                         .destroy = destroy,
                                         .state_bytes = sizeof(struct vitals_process),
                                         .deinit_state = deinit_state},
                              .rounds = rounds,
                              .youngest_gauged_ns = spans_cpus ? INTERVAL_MS * NS_PER_MS : 0};
    *source = &vitals->source;
    return NULL;
}

const struct source_kind vitals_source = {.is_wanted = is_wanted, .create = create};
