#include "userspace/sources/wall/wall.h"

#include "userspace/recorder/recorder.h"
#include "userspace/sources/wall/poller.h"
#include "userspace/system/privileges.h"
#include "userspace/system/units.h"

enum {
    /* Several CPU ticks would have come in this time. */
    OFF_CPU_MS = 10
};

struct wall {
    struct event_source source;
    struct poller *poller;
    address_list frames;
};

/* Time in a running thread, which waits for a CPU tick to say where it was. */
struct unplaced_time {
    uint32_t capability, thread;
    int64_t allocated_bytes; /* that thread's, when it was last seen running */
    uint64_t weight_ns, time_ns;
};

struct wall_process {
    bool watched;
    VEC(struct unplaced_time) unplaced; /* one for each capability */
};

static struct wall_process *state_of(struct wall *wall, struct process *process)
{
    return recorder_source_state(&wall->source, process);
}

/* Has each GHC program that is kept watched, idle or not. */
static void see_processes(struct event_source *source)
{
    struct wall *wall = (struct wall *)source;
    struct recorder *recorder = source->recorder;
    PROCESSES_FOR_EACH (slot, &recorder->processes) {
        struct process *process = (struct process *)slot->value;
        if (process->exit_ns || (process->recorded && state_of(wall, process)->watched))
            continue;
        process_examine(process, false);
        const struct runtime *runtime = &process->runtime;
        if (!runtime->file || !runtime->file->info.rts.layout_confirmed ||
            !processes_keep(&recorder->processes, process))
            continue;
        state_of(wall, process)->watched = true;
        if (!poller_watch(wall->poller, process->pid, process->start_ns, &runtime->file->info, runtime->load_bias))
            warnings_add(recorder->warnings, "wall-clock time is sampled in only %d programs at once; record fewer",
                         POLLER_MAX_PROCESSES);
    }
}

static void add_marker(struct wall *wall, struct process *process, struct recording_sample sample, uint64_t marker)
{
    uint64_t frames[] = {marker, MARKER_INCOMPLETE};
    size_t count = sample.walk_end == WALK_COMPLETE ? 1 : 2;
    recorder_add_sample(wall->source.recorder, process, &(address_list){frames, count, count}, &sample);
}

static void give_up_placing(struct wall *wall, struct process *process, struct unplaced_time *unplaced,
                            const char *label, enum marker marker)
{
    if (unplaced->weight_ns)
        add_marker(wall, process,
                   (struct recording_sample){.time_ns = unplaced->time_ns,
                                             .weight = unplaced->weight_ns,
                                             .thread = unplaced->thread,
                                             .tags = tags_of_thread(unplaced->capability, label),
                                             .closure = RECORDING_NONE,
                                             .event = EVENT_WALL,
                                             .activity = ACTIVITY_BLOCKED,
                                             .walk_end = WALK_UNREADABLE},
                   marker);
    unplaced->weight_ns = 0;
}

static struct unplaced_time *unplaced_on(struct wall *wall, struct process *process, uint32_t capability)
{
    VEC_FOR_EACH (unplaced, &state_of(wall, process)->unplaced)
        if (unplaced->capability == capability)
            return unplaced;
    return NULL;
}

static void add_running(struct wall *wall, struct process *process, const struct polled_thread *thread,
                        uint64_t time_ns)
{
    const struct thread_copy *copy = &thread->copy;
    if (!unplaced_on(wall, process, copy->capability) &&
        state_of(wall, process)->unplaced.count < CENSUS_MAX_CAPABILITIES)
        VEC_PUSH(&state_of(wall, process)->unplaced, (struct unplaced_time){.capability = copy->capability});
    struct unplaced_time *unplaced = unplaced_on(wall, process, copy->capability);
    if (!unplaced)
        return;
    /* It blocks in an unsafe call or a page fault, or the OS gives it no CPU. */
    if (unplaced->thread == copy->id && unplaced->allocated_bytes == copy->allocated_bytes &&
        time_ns >= unplaced->time_ns + OFF_CPU_MS * NS_PER_MS)
        give_up_placing(wall, process, unplaced, copy->label, MARKER_OFF_CPU);
    *unplaced = (struct unplaced_time){copy->capability, copy->id, copy->allocated_bytes,
                                       unplaced->weight_ns + thread->weight_ns,
                                       unplaced->weight_ns ? unplaced->time_ns : time_ns};
}

static void add_thread(struct wall *wall, struct process *process, const struct poll *poll,
                       const struct polled_thread *thread)
{
    const struct thread_copy *copy = &thread->copy;
    struct recording_sample sample = {.time_ns = poll->time_ns,
                                      .weight = thread->weight_ns,
                                      .thread = copy->id,
                                      .tags = tags_of_thread(copy->capability, copy->label),
                                      .closure = RECORDING_NONE,
                                      .event = EVENT_WALL,
                                      .activity = ACTIVITY_BLOCKED};
    if (copy->waiting.state == STATE_RUNNING && poll->after_collection) {
        sample.activity = ACTIVITY_GC;
        add_marker(wall, process, sample, MARKER_GC);
    } else if (copy->waiting.state == STATE_RUNNING) {
        add_running(wall, process, thread, poll->time_ns);
    } else if (copy->waiting.state != STATE_FINISHED) {
        address_list *frames = &wall->frames;
        struct code_lookup lookup = space_lookup(&process->space);
        frames->count = 0;
        VEC_PUSH(frames, state_words[copy->waiting.state].marker);
        sample.walk_end = thread_copy_walk(copy, &lookup, frames);
        recorder_add_sample(wall->source.recorder, process, frames, &sample);
    }
}

static void add_poll(struct wall *wall, struct poll *poll)
{
    struct recorder *recorder = wall->source.recorder;
    struct process *process = processes_find(&recorder->processes, poll->pid);
    if (process && process->start_ns == poll->process_start_ns) {
        recorder->haskell_samples += poll->threads.count;
        VEC_FOR_EACH (thread, &poll->threads)
            add_thread(wall, process, poll, thread);
        struct unplaced_time unseen = {
            .capability = RECORDING_NONE, .weight_ns = poll->unseen_ns, .time_ns = poll->time_ns};
        give_up_placing(wall, process, &unseen, "", MARKER_UNSAMPLED);
    }
    poll_destroy(poll);
}

static void catch_up(struct event_source *source, uint64_t time_ns)
{
    struct wall *wall = (struct wall *)source;
    for (struct poll *poll; (poll = poller_take(wall->poller, time_ns));)
        add_poll(wall, poll);
}

static void see_tick(struct event_source *source, const struct walked_snapshot *tick)
{
    const struct snapshot_thread *thread = tick->stack->thread;
    struct unplaced_time *unplaced = thread && thread->role == THREAD_RUNNING
                                         ? unplaced_on((struct wall *)source, tick->process, tick->capability)
                                         : NULL;
    if (!unplaced || !unplaced->weight_ns)
        return;
    struct recording_sample sample = tick->sample;
    sample.event = EVENT_WALL;
    sample.weight = unplaced->weight_ns;
    sample.thread_allocated = unplaced->weight_ns = 0;
    recorder_add_sample(source->recorder, tick->process, &tick->stack->frames, &sample);
}

static void write_totals(struct event_source *source, struct process *process, bool last)
{
    struct wall *wall = (struct wall *)source;
    if (!last)
        return;
    struct wall_process *state = state_of(wall, process);
    if (state->watched)
        poller_unwatch(wall->poller, process->pid);
    VEC_FOR_EACH (unplaced, &state->unplaced)
        give_up_placing(wall, process, unplaced, "", MARKER_UNSAMPLED);
}

static void deinit_state(void *state)
{
    VEC_DEINIT(&((struct wall_process *)state)->unplaced);
}

static void stop(struct event_source *source)
{
    poller_stop(((struct wall *)source)->poller);
}

static void destroy(struct event_source *source)
{
    struct wall *wall = (struct wall *)source;
    poller_destroy(wall->poller);
    free(wall->frames.items);
    free(wall);
}

static bool is_wanted(const struct sampling *sampling)
{
    return sampling_wants(sampling, EVENT_WALL);
}

static uint64_t privileges(const struct sampling *sampling)
{
    (void)sampling;
    return PRIVILEGE(CAP_SYS_NICE);
}

static struct error *create(const struct source_options *options, struct event_source **source)
{
    uint64_t period_ns = NS_PER_SECOND / options->sampling->wall_hz;
    struct poller *poller;
    TRY(poller_start(period_ns, sampling_stack_bytes(options->sampling), &poller));
    struct wall *wall = xmalloc(sizeof(*wall));
    *wall = (struct wall){.source = {.see_tick = see_tick,
                                     .catch_up = catch_up,
                                     .see_processes = see_processes,
                                     .write_totals = write_totals,
                                     .stop = stop,
                                     .destroy = destroy,
                                     .state_bytes = sizeof(struct wall_process),
                                     .deinit_state = deinit_state,
                                     .period[EVENT_WALL] = period_ns},
                          .poller = poller};
    *source = &wall->source;
    return NULL;
}

const struct source_kind wall_source = {
    .is_wanted = is_wanted, .privileges = privileges, .create = create, .samples_idle_programs = true};
