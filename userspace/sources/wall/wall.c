#include "userspace/sources/wall/wall.h"

#include "userspace/recorder/recorder.h"
#include "userspace/sources/wall/kept_ticks.h"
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
    struct wall_schedule schedule;
    address_list frames;
    struct map ticked_ns; /* by thread: its time, in the periods at hand, that ticks have placed */
    uint64_t stop_ns;     /* or 0 */
    bool finishing;       /* the processes that retire now outlive the recording */
};

/* Time in a running thread, which waits for a CPU tick to say where it was. */
struct unplaced_time {
    uint32_t capability, thread;
    int64_t allocated_bytes; /* that thread's, when it was last seen running */
    uint64_t weight_ns, time_ns;
    struct polled_role role;
};

struct wall_process {
    bool watched;
    VEC(struct unplaced_time) unplaced; /* one for each capability */
    struct kept_ticks ticks;
    uint64_t first_period; /* that is not in the recording yet; 0 before its first poll */
    size_t thread_count;   /* at its latest poll, without the managers */
    struct map managers;   /* by id */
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
            !processes_keep(&recorder->processes, process) ||
            !processes_target_holds(&recorder->processes, process->pid))
            continue;
        state_of(wall, process)->watched = true;
        if (!poller_watch(wall->poller, process->pid, process->start_ns, &runtime->file->info, runtime->load_bias))
            warnings_add(recorder->warnings, "wall-clock time is sampled in only %d programs at once; record fewer",
                         POLLER_MAX_PROCESSES);
    }
}

/* Whose time a sample is. */
struct wall_thread {
    uint32_t id, capability;
    const char *label;
};

static struct recording_sample sample_of(struct wall_thread thread, uint64_t time_ns, uint64_t weight_ns)
{
    return (struct recording_sample){.time_ns = time_ns,
                                     .weight = weight_ns,
                                     .thread = thread.id,
                                     .tags = tags_of_thread(thread.capability, thread.label),
                                     .closure = RECORDING_NONE,
                                     .event = EVENT_WALL,
                                     .activity = ACTIVITY_BLOCKED};
}

static void add_role(struct recording_sample *sample, struct polled_role role)
{
    static const char *const words[] = {[ROLE_NONE] = "",
                                        [ROLE_MANAGER] = ROLE_OF_MANAGER,
                                        [ROLE_HOLDS_LOCK] = ROLE_OF_HOLDER,
                                        [ROLE_RUNS_AGAIN] = ROLE_OF_RERUN};
    tags_add(&sample->tags, TAG_ROLE, words[role.kind]);
}

/* A sample with no stack: MARKER_GC, MARKER_OFF_CPU or MARKER_UNSAMPLED. */
static void add_marker(struct wall *wall, struct process *process, struct recording_sample sample, uint64_t marker)
{
    uint64_t frames[] = {marker, MARKER_INCOMPLETE};
    size_t count = 1;
    if (marker == MARKER_OFF_CPU) {
        sample.walk_end = WALK_UNREADABLE;
        count++;
    } else {
        sample.activity = marker == MARKER_GC ? ACTIVITY_GC : ACTIVITY_UNSAMPLED;
    }
    if (sample.weight)
        recorder_add_sample(wall->source.recorder, process, &(address_list){frames, count, count}, &sample);
}

static void give_up_placing(struct wall *wall, struct process *process, struct unplaced_time *unplaced,
                            const char *label, enum marker marker)
{
    struct wall_thread thread = {unplaced->thread, unplaced->capability, label};
    struct recording_sample sample = sample_of(thread, unplaced->time_ns, unplaced->weight_ns);
    add_role(&sample, unplaced->role);
    add_marker(wall, process, sample, marker);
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
                        uint64_t time_ns, uint64_t weight_ns)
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
    *unplaced = (struct unplaced_time){copy->capability,
                                       copy->id,
                                       copy->allocated_bytes,
                                       unplaced->weight_ns + weight_ns,
                                       unplaced->weight_ns ? unplaced->time_ns : time_ns,
                                       thread->role};
}

/* Gives each instant to the threads that a tick met just before it, and fills in wall->ticked_ns. */
static void place_by_ticks(struct wall *wall, struct process *process, struct period_range periods, bool only_gc)
{
    SCOPED_MAP struct map placed = {0};
    VEC_FOR_EACH (tick, &state_of(wall, process)->ticks.list) {
        if (only_gc && tick->activity != ACTIVITY_GC)
            continue;
        uint64_t count = 0;
        for (uint64_t at = MAX(tick->first_period, periods.due); at < MIN(tick->end_period, periods.end); at++) {
            bool added;
            map_upsert(&placed, (at - periods.due) << 32 | tick->thread, &added);
            count += !added ? 0 : at == periods.due ? periods.due + 1 - periods.first : 1;
        }
        if (!count)
            continue;
        struct recording_sample sample = sample_of((struct wall_thread){tick->thread, tick->capability, tick->label},
                                                   tick->time_ns, count * wall->schedule.period_ns);
        sample.os_thread = tick->os_thread;
        sample.activity = tick->activity;
        sample.walk_end = tick->walk_end;
        *map_upsert(&wall->ticked_ns, tick->thread, NULL) += sample.weight;
        recorder_add_sample(wall->source.recorder, process, &tick->frames, &sample);
    }
}

static uint64_t unticked_ns(const struct wall *wall, struct period_range periods, uint32_t thread)
{
    const uint64_t *ticked_ns = map_find(&wall->ticked_ns, thread);
    return (periods.end - periods.first) * wall->schedule.period_ns - (ticked_ns ? *ticked_ns : 0);
}

/* Accounts for the periods up to `end` that no look stands for: those of a program's start, and of its end. */
static void add_unseen_periods(struct wall *wall, struct process *process, uint64_t end)
{
    struct wall_process *state = state_of(wall, process);
    uint64_t first = state->first_period
                         ?: wall_period_after(&wall->schedule, MAX(process->start_ns, wall->source.recorder->start_ns));
    if (first >= end)
        return;
    struct period_range periods = {first, first, end};
    map_clear(&wall->ticked_ns);
    place_by_ticks(wall, process, periods, false);
    uint64_t time_ns = wall_instant_ns(&wall->schedule, first), each_ns = (end - first) * wall->schedule.period_ns;
    uint64_t left_ns = each_ns * MAX(state->thread_count, 1);
    MAP_FOR_EACH (slot, &wall->ticked_ns)
        left_ns -= MIN(left_ns, slot->value);
    /* The first thread that ran is mostly the main one, and a report on it alone must show what it lacks. */
    if (state->ticks.list.count && state->ticks.list.items[0].first_period < end) {
        const struct kept_tick *tick = state->ticks.list.items;
        uint64_t own_ns = MIN(left_ns, unticked_ns(wall, periods, tick->thread));
        struct wall_thread thread = {tick->thread, tick->capability, tick->label};
        add_marker(wall, process, sample_of(thread, time_ns, own_ns), MARKER_UNSAMPLED);
        left_ns -= own_ns;
    }
    add_marker(wall, process, sample_of((struct wall_thread){0, RECORDING_NONE, ""}, time_ns, left_ns),
               MARKER_UNSAMPLED);
}

static void add_thread(struct wall *wall, struct process *process, const struct poll *poll,
                       const struct polled_thread *thread)
{
    const struct thread_copy *copy = &thread->copy;
    struct recording_sample sample =
        sample_of((struct wall_thread){copy->id, copy->capability, copy->label}, poll->time_ns,
                  unticked_ns(wall, poll->periods, copy->id) * thread->stands_for);
    if (!sample.weight || copy->waiting.state == STATE_FINISHED)
        return;
    bool running = copy->waiting.state == STATE_RUNNING;
    /* A manager is known by its call, and stays one between calls. */
    struct map *managers = &state_of(wall, process)->managers;
    if (thread->role.kind == ROLE_MANAGER && managers->count < 2 * (size_t)CENSUS_MAX_CAPABILITIES)
        map_upsert(managers, copy->id, NULL);
    add_role(&sample, map_find(managers, copy->id) ? (struct polled_role){.kind = ROLE_MANAGER} : thread->role);
    const uint64_t *collected_ns = map_find(&state_of(wall, process)->ticks.busy_threads, copy->id);
    bool moved_on = !thread->unchanged || (collected_ns && !running);
    /* The thread that began a collection may be waiting by the time that it is seen. */
    bool began_collection = collected_ns && *collected_ns >= wall_instant_ns(&wall->schedule, poll->periods.due);
    if (poll->timing == POLL_LATE && moved_on) {
        add_marker(wall, process, sample, MARKER_UNSAMPLED);
    } else if (poll->timing == POLL_HELD_UP && (began_collection || (running && poll->after_collection))) {
        add_marker(wall, process, sample, MARKER_GC);
    } else if (running) {
        add_running(wall, process, thread, poll->time_ns, sample.weight);
    } else {
        address_list *frames = &wall->frames;
        struct code_lookup lookup = space_lookup(&process->space);
        frames->count = 0;
        VEC_PUSH(frames, thread->waits_for_lock ? MARKER_WAIT_LOCK : state_words[copy->waiting.state].marker);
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
        add_unseen_periods(wall, process, poll->periods.first);
        map_clear(&wall->ticked_ns);
        if (poll->timing != POLL_ON_TIME)
            place_by_ticks(wall, process, poll->periods, poll->timing == POLL_HELD_UP);
        VEC_FOR_EACH (thread, &poll->threads)
            add_thread(wall, process, poll, thread);
        struct wall_process *state = state_of(wall, process);
        state->first_period = poll->periods.end;
        state->thread_count = poll->thread_count - MIN(poll->thread_count, state->managers.count);
        kept_ticks_drop_before(&state->ticks, state->first_period);
    }
    poll_destroy(poll);
}

static void catch_up(struct event_source *source, uint64_t time_ns)
{
    struct wall *wall = (struct wall *)source;
    wall->finishing = time_ns == UINT64_MAX;
    for (struct poll *poll; (poll = poller_take(wall->poller, time_ns));)
        add_poll(wall, poll);
}

/* The tick comes up to a millisecond after the look, when the lock may be free again or the transaction over. */
static bool keeps_role(const struct walked_snapshot *tick, const struct unplaced_time *unplaced)
{
    uint32_t count = 0;
    VEC_FOR_EACH (address, &tick->stack->frames)
        count += *address == unplaced->role.frame;
    return tick->sample.thread == unplaced->thread && count >= unplaced->role.frame_count;
}

static void see_tick(struct event_source *source, const struct walked_snapshot *tick)
{
    struct wall *wall = (struct wall *)source;
    kept_ticks_offer(&state_of(wall, tick->process)->ticks, &wall->schedule, tick);
    const struct snapshot_thread *thread = tick->stack->thread;
    struct unplaced_time *unplaced =
        thread && thread->role == THREAD_RUNNING ? unplaced_on(wall, tick->process, tick->capability) : NULL;
    if (!unplaced || !unplaced->weight_ns)
        return;
    struct recording_sample sample = tick->sample;
    sample.event = EVENT_WALL;
    sample.weight = unplaced->weight_ns;
    sample.thread_allocated = unplaced->weight_ns = 0;
    if (keeps_role(tick, unplaced))
        add_role(&sample, unplaced->role);
    recorder_add_sample(source->recorder, tick->process, &tick->stack->frames, &sample);
}

/* The period after a retiring process's last, or 0 if it has no Haskell threads to account for. */
static uint64_t end_period(struct wall *wall, struct process *process)
{
    const struct wall_process *state = state_of(wall, process);
    /* When it called exec is not known here, and a child of vfork never had threads. */
    if (!process->exit_ns && !wall->finishing)
        return state->ticks.list.count ? state->ticks.list.items[state->ticks.list.count - 1].end_period : 0;
    /* Nothing has shown it to be in the cgroup, and it is too late to ask. */
    if (wall->source.recorder->processes.cgroup && !state->watched && !state->ticks.list.count)
        return 0;
    process_examine(process, false);
    if (!process->runtime.file || !processes_keep(&wall->source.recorder->processes, process))
        return 0;
    return wall_period_after(&wall->schedule, MIN(process->exit_ns ?: UINT64_MAX, wall->stop_ns ?: monotonic_ns()));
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
    add_unseen_periods(wall, process, end_period(wall, process));
}

static void deinit_state(void *state)
{
    VEC_DEINIT(&((struct wall_process *)state)->unplaced);
    kept_ticks_deinit(&((struct wall_process *)state)->ticks);
    map_deinit(&((struct wall_process *)state)->managers);
}

static void stop(struct event_source *source)
{
    struct wall *wall = (struct wall *)source;
    wall->stop_ns = wall->stop_ns ?: monotonic_ns();
    poller_stop(wall->poller);
}

static void destroy(struct event_source *source)
{
    struct wall *wall = (struct wall *)source;
    poller_destroy(wall->poller);
    free(wall->frames.items);
    map_deinit(&wall->ticked_ns);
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
    struct wall_schedule schedule = {NS_PER_SECOND / options->sampling->wall_hz, monotonic_ns()};
    struct poller *poller;
    TRY(poller_start(schedule, sampling_stack_bytes(options->sampling), &poller));
    struct wall *wall = xmalloc(sizeof(*wall));
    *wall = (struct wall){.source = {.see_tick = see_tick,
                                     .catch_up = catch_up,
                                     .see_processes = see_processes,
                                     .write_totals = write_totals,
                                     .stop = stop,
                                     .destroy = destroy,
                                     .state_bytes = sizeof(struct wall_process),
                                     .deinit_state = deinit_state,
                                     .period[EVENT_WALL] = schedule.period_ns},
                          .schedule = schedule,
                          .poller = poller};
    *source = &wall->source;
    return NULL;
}

const struct source_kind wall_source = {
    .is_wanted = is_wanted, .privileges = privileges, .create = create, .samples_idle_programs = true};
