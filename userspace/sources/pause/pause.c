#include "userspace/sources/pause/pause.h"

#include "userspace/recorder/recorder.h"
#include "userspace/sources/pause/waits.h"
#include "userspace/system/units.h"

struct pauses {
    struct event_source source;
    uint64_t tick_ns;
    uint64_t stop_ns; /* or 0 */
};

/* Whose samples are being written. */
struct paused_process {
    struct recorder *recorder;
    struct process *process;
    uint64_t time_ns;
};

static bool runs_a_thread(const struct walked_snapshot *walked)
{
    return walked->snapshot->thread_count && walked->snapshot->threads[0].role == THREAD_RUNNING &&
           walked->sample.activity != ACTIVITY_GC;
}

static struct sighting sighting_of(const struct event_source *source, const struct walked_snapshot *walked)
{
    const struct recording_sample *sample = &walked->sample;
    const char *label = "";
    for (uint32_t i = 0; i < sample->tags.count; i++)
        if (!strcmp(sample->tags.items[i].key, TAG_LABEL))
            label = tag_value(&sample->tags.items[i]);
    struct sighting sighting = {.time_ns = sample->time_ns,
                                .weight_ns = sample->weight,
                                .thread = sample->thread,
                                .os_thread = sample->os_thread,
                                .capability = walked->capability,
                                .activity = sample->activity,
                                .walk_end = sample->walk_end,
                                .label = xstrdup(label),
                                .held_count = sample->held_count,
                                .segment = source->recorder->segment};
    VEC_FOR_EACH (address, &walked->stack->frames)
        VEC_PUSH(&sighting.frames, *address);
    for (uint32_t i = 0; i < sample->held_count; i++)
        sighting.held[i] = sample->held[i];
    return sighting;
}

static void see_tick(struct event_source *source, const struct walked_snapshot *tick)
{
    struct waits *waits = recorder_source_state(source, tick->process);
    if (waits->requested_ns && runs_a_thread(tick))
        waits_add_tick(waits, sighting_of(source, tick));
}

/* A sleep becomes a sample only if a collection waits for it. */
static bool complete_record(struct event_source *source, struct walked_snapshot *record)
{
    if (record->snapshot->pause_step == PAUSE_ASLEEP && runs_a_thread(record))
        waits_add_sleep(recorder_source_state(source, record->process), sighting_of(source, record));
    return false;
}

static void add_marker(const struct paused_process *paused, struct recording_sample sample, uint64_t marker)
{
    sample.closure = RECORDING_NONE;
    sample.event = EVENT_PAUSE;
    sample.activity = marker == MARKER_GC ? ACTIVITY_GC : ACTIVITY_UNSAMPLED;
    sample.os_thread = sample.os_thread ?: (uint32_t)paused->process->pid;
    if (sample.weight)
        recorder_add_sample(paused->recorder, paused->process, &(address_list){&marker, 1, 1}, &sample);
}

static void charge(void *context, const struct sighting *sighting, uint64_t ns)
{
    const struct paused_process *paused = context;
    if (!sighting) {
        add_marker(paused, (struct recording_sample){.time_ns = paused->time_ns, .weight = ns}, MARKER_UNSAMPLED);
        return;
    }
    bool same_segment = sighting->segment == paused->recorder->segment;
    recorder_add_sample(paused->recorder, paused->process, &sighting->frames,
                        &(struct recording_sample){.time_ns = paused->time_ns,
                                                   .weight = ns,
                                                   .os_thread = sighting->os_thread,
                                                   .thread = sighting->thread,
                                                   .closure = RECORDING_NONE,
                                                   .event = EVENT_PAUSE,
                                                   .activity = sighting->activity,
                                                   .walk_end = sighting->walk_end,
                                                   .tags = tags_of_thread(sighting->capability, sighting->label),
                                                   .held = sighting->held,
                                                   .held_count = same_segment ? sighting->held_count : 0});
}

/* All its samples have its own time, so that --since and --until take or leave a pause whole. */
static void add_pause(struct pauses *pauses, struct process *process, struct recording_pause pause)
{
    struct paused_process paused = {pauses->source.recorder, process, pause.time_ns};
    recorder_add_pause(paused.recorder, process, pause);
    waits_settle(recorder_source_state(&pauses->source, process), pause.time_ns, pause.time_ns + pause.sync_ns,
                 pauses->tick_ns, (struct wait_visitor){charge, &paused});
    struct recording_sample collection = {
        .time_ns = pause.time_ns, .weight = pause.pause_ns - pause.sync_ns, .os_thread = pause.os_thread};
    char generation[16];
    snprintf(generation, sizeof(generation), "%u", pause.generation);
    tags_add(&collection.tags, TAG_GENERATION, generation);
    add_marker(&paused, collection, MARKER_GC);
}

static void see_totals(struct event_source *source, struct process *process, const struct snapshot *snapshot)
{
    if (!snapshot->pause_times)
        return;
    const struct record_header *header = snapshot->header;
    const struct pause_times *times = snapshot->pause_times;
    uint64_t start_ns = times->requested_ns ?: times->collecting_ns;
    if (snapshot->pause_step == PAUSE_REQUESTED)
        waits_request(recorder_source_state(source, process), start_ns);
    else if (snapshot->pause_step == PAUSE_AWAKE)
        waits_wake(recorder_source_state(source, process), header->tid, header->time_ns);
    else if (start_ns <= times->collecting_ns && times->collecting_ns <= header->time_ns)
        add_pause((struct pauses *)source, process,
                  (struct recording_pause){.time_ns = start_ns,
                                           .pause_ns = header->time_ns - start_ns,
                                           .sync_ns = times->collecting_ns - start_ns,
                                           .os_thread = header->tid,
                                           .generation = times->generation});
}

/* A program that hangs in such a wait is the worst case of all, and no collection ever reports it. */
static void write_totals(struct event_source *source, struct process *process, bool last)
{
    if (!last || !process->recorded)
        return;
    struct pauses *pauses = (struct pauses *)source;
    struct waits *waits = recorder_source_state(source, process);
    uint64_t end_ns = process->exit_ns ?: pauses->stop_ns ?: source->recorder->processed_ns;
    if (waits_goes_on(waits, end_ns, pauses->tick_ns)) {
        for (size_t i = 0; i < waits->threads.count; i++)
            waits_wake(waits, waits->threads.items[i].os_thread, end_ns);
        uint64_t wait_ns = end_ns - waits->requested_ns;
        add_pause(
            pauses, process,
            (struct recording_pause){
                .time_ns = waits->requested_ns, .pause_ns = wait_ns, .sync_ns = wait_ns, .generation = RECORDING_NONE});
    }
    charge(&(struct paused_process){source->recorder, process, end_ns}, NULL, waits->pooled_ns);
    waits->pooled_ns = 0;
}

static void stop(struct event_source *source)
{
    ((struct pauses *)source)->stop_ns = monotonic_ns();
}

static void destroy(struct event_source *source)
{
    free(source);
}

static void deinit_state(void *state)
{
    waits_deinit(state);
}

static bool is_wanted(const struct sampling *sampling)
{
    return sampling_wants(sampling, EVENT_PAUSE);
}

static const char *needs_bpf(__attribute__((unused)) const struct sampling *sampling)
{
    return "-e pause";
}

static struct error *create(const struct source_options *options, struct event_source **source)
{
    struct pauses *pauses = xmalloc(sizeof(*pauses));
    uint64_t tick_ns = sampling_period_ns(options->sampling);
    *pauses = (struct pauses){.source = {.see_tick = see_tick,
                                         .complete_record = complete_record,
                                         .see_totals = see_totals,
                                         .write_totals = write_totals,
                                         .stop = stop,
                                         .destroy = destroy,
                                         .state_bytes = sizeof(struct waits),
                                         .deinit_state = deinit_state,
                                         .period[EVENT_PAUSE] = tick_ns},
                              .tick_ns = tick_ns};
    *source = &pauses->source;
    return NULL;
}

const struct source_kind pause_source = {.is_wanted = is_wanted, .needs_bpf = needs_bpf, .create = create};
