#include "userspace/sources/wall/wall.h"

#include "userspace/system/units.h"

enum {
    /* Several CPU ticks would have come in this time. */
    OFF_CPU_MS = 10
};

void wall_watch_processes(struct recorder *recorder)
{
    PROCESSES_FOR_EACH (slot, &recorder->processes) {
        struct process *process = (struct process *)slot->value;
        if (process->wall.watched || process->exit_ns)
            continue;
        process_examine(process, false);
        const struct runtime *runtime = &process->runtime;
        if (!runtime->file || !runtime->file->info.rts.layout_confirmed ||
            !processes_keep(&recorder->processes, process))
            continue;
        process->wall.watched = true;
        if (!poller_watch(recorder->poller, process->pid, process->start_ns, &runtime->file->info, runtime->load_bias))
            warnings_add(recorder->warnings, "wall-clock time is sampled in only %d programs at once; record fewer",
                         POLLER_MAX_PROCESSES);
    }
}

static void add_marker(struct recorder *recorder, struct process *process, struct recording_sample sample,
                       uint64_t marker)
{
    uint64_t frames[] = {marker, MARKER_INCOMPLETE};
    size_t count = sample.walk_end == WALK_COMPLETE ? 1 : 2;
    recorder_add_sample(recorder, process, &(address_list){frames, count, count}, &sample);
}

static void give_up_debt(struct recorder *recorder, struct process *process, struct wall_debt *debt, const char *label,
                         enum marker marker)
{
    if (debt->weight_ns)
        add_marker(recorder, process,
                   (struct recording_sample){.time_ns = debt->time_ns,
                                             .weight = debt->weight_ns,
                                             .thread = debt->thread,
                                             .capability = debt->capability,
                                             .label = label,
                                             .closure = RECORDING_NONE,
                                             .event = EVENT_WALL,
                                             .activity = ACTIVITY_BLOCKED,
                                             .walk_end = WALK_UNREADABLE},
                   marker);
    debt->weight_ns = 0;
}

static struct wall_debt *debt_of(struct process *process, uint32_t capability)
{
    VEC_FOR_EACH (debt, &process->wall.list)
        if (debt->capability == capability)
            return debt;
    return NULL;
}

static void add_running(struct recorder *recorder, struct process *process, const struct polled_thread *thread,
                        uint64_t time_ns)
{
    const struct thread_copy *copy = &thread->copy;
    if (!debt_of(process, copy->capability) && process->wall.list.count < CENSUS_MAX_CAPABILITIES)
        VEC_PUSH(&process->wall.list, (struct wall_debt){.capability = copy->capability});
    struct wall_debt *debt = debt_of(process, copy->capability);
    if (!debt)
        return;
    /* It blocks in an unsafe call or a page fault, or the OS gives it no CPU. */
    if (debt->thread == copy->id && debt->allocated_bytes == copy->allocated_bytes &&
        time_ns >= debt->time_ns + OFF_CPU_MS * NS_PER_MS)
        give_up_debt(recorder, process, debt, copy->label, MARKER_OFF_CPU);
    *debt = (struct wall_debt){copy->capability, copy->id, copy->allocated_bytes, debt->weight_ns + thread->weight_ns,
                               debt->weight_ns ? debt->time_ns : time_ns};
}

static void add_thread(struct recorder *recorder, struct process *process, const struct poll *poll,
                       const struct polled_thread *thread)
{
    const struct thread_copy *copy = &thread->copy;
    struct recording_sample sample = {.time_ns = poll->time_ns,
                                      .weight = thread->weight_ns,
                                      .thread = copy->id,
                                      .capability = copy->capability,
                                      .label = copy->label,
                                      .closure = RECORDING_NONE,
                                      .event = EVENT_WALL,
                                      .activity = ACTIVITY_BLOCKED};
    if (copy->waiting.state == STATE_RUNNING && poll->after_collection) {
        sample.activity = ACTIVITY_GC;
        add_marker(recorder, process, sample, MARKER_GC);
    } else if (copy->waiting.state == STATE_RUNNING) {
        add_running(recorder, process, thread, poll->time_ns);
    } else if (copy->waiting.state != STATE_FINISHED) {
        address_list *frames = &recorder->stack.frames;
        struct code_lookup lookup = space_lookup(&process->space);
        frames->count = 0;
        VEC_PUSH(frames, state_words[copy->waiting.state].marker);
        sample.walk_end = thread_copy_walk(copy, &lookup, frames);
        recorder_add_sample(recorder, process, frames, &sample);
    }
}

void wall_add_poll(struct recorder *recorder, struct poll *poll)
{
    struct process *process = processes_find(&recorder->processes, poll->pid);
    if (process && process->start_ns == poll->process_start_ns) {
        recorder->haskell_samples += poll->threads.count;
        VEC_FOR_EACH (thread, &poll->threads)
            add_thread(recorder, process, poll, thread);
        struct wall_debt unseen = {
            .capability = RECORDING_NONE, .weight_ns = poll->unseen_ns, .time_ns = poll->time_ns};
        give_up_debt(recorder, process, &unseen, "", MARKER_UNSAMPLED);
    }
    poll_destroy(poll);
}

void wall_add_tick(struct recorder *recorder, struct process *process, const struct recording_sample *tick)
{
    const struct snapshot_thread *thread = recorder->stack.thread;
    struct wall_debt *debt = thread && thread->role == THREAD_RUNNING ? debt_of(process, tick->capability) : NULL;
    if (!debt || !debt->weight_ns)
        return;
    struct recording_sample sample = *tick;
    sample.event = EVENT_WALL;
    sample.weight = debt->weight_ns;
    sample.thread_allocated = debt->weight_ns = 0;
    recorder_add_sample(recorder, process, &recorder->stack.frames, &sample);
}

void wall_retire(struct recorder *recorder, struct process *process)
{
    if (process->wall.watched)
        poller_unwatch(recorder->poller, process->pid);
    VEC_FOR_EACH (debt, &process->wall.list)
        give_up_debt(recorder, process, debt, "", MARKER_UNSAMPLED);
}
