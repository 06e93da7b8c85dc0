#include "userspace/sources/ptrace/stops.h"

#include "userspace/sources/ptrace/setuid.h"
#include "userspace/system/pause.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

enum {
    MAX_WARNINGS = 8,
};

void stops_deinit(struct stops *stops)
{
    VEC_DEINIT(&stops->held);
    strings_deinit(&stops->warnings);
}

void stops_warn(struct stops *stops, pid_t pid, const char *rest)
{
    struct proc_status status;
    if (stops->warnings.texts.count > MAX_WARNINGS || !proc_read_status(pid, &status))
        return;
    SCOPED_FREE char *text = xasprintf("%s %s", status.name, rest);
    strings_intern(&stops->warnings, text);
}

static struct watched_stop stop_for_watcher(struct held_thread *held, const struct copy_request *request)
{
    return (struct watched_stop){&request->program->key, &request->program->hint.layout, &request->registers,
                                 request->tid, &held->watcher_state};
}

static void note_spinner(struct stops *stops, const struct held_thread *held)
{
    const struct traced_thread *thread = held->thread;
    uint64_t owed_ns = thread->clock.cpu_ns - MIN(thread->clock.cpu_ns, thread->placed_ns);
    if (held->request.shares_cpu || owed_ns <= stops->spinner.owed_ns)
        return;
    stops->spinner.owed_ns = owed_ns;
    stops->spinner.cpu = held->request.cpu;
}

static void copy_for_tick(struct stops *stops, struct held_thread *held, struct copy_request *request)
{
    held->thread->is_due = false;
    if (!traced_process_read_clock(held->process, held->thread, request->time_ns))
        return;
    struct tick_stop stopped = {.time_ns = request->time_ns,
                                .clock = held->thread->clock,
                                .previous_cpu_ns = held->thread->stopped_cpu_ns,
                                .after_call = (int64_t)held->hold.registers.orig_rax >= 0,
                                .after_wait = hold_is_after_wait(&held->hold)};
    stopped.made_to_spin =
        weights_is_made_to_spin(&held->request, hold_is_after_yield(&held->hold), &held->thread->in_calls_ns);
    held->thread->stopped_cpu_ns = stopped.clock.cpu_ns;
    request->weight = weights_take(&held->request, &stopped, &held->thread->placed_ns, &held->process->unplaced_ns);
    held->thread->in_calls_ns += stopped.after_call ? request->weight : 0;
    if (stopped.made_to_spin)
        note_spinner(stops, held);
    request->flags = stopped.after_call ? RECORD_IN_KERNEL : 0;
    uint64_t capability = request->weight ? copier_read(request) : 0;
    struct watched_stop stop = stop_for_watcher(held, request);
    if (capability && stops->watcher.see_tick && request->program->hint.has_layout)
        stops->watcher.see_tick(stops->watcher.context, &stop, capability);
}

/* False unless the watcher's signal stopped it. A tick that came too is let pass, as it waited for this very spot. */
static bool copy_for_watcher(struct stops *stops, struct held_thread *held, struct copy_request *request,
                             struct watched_allocation *allocation)
{
    struct watched_stop stop = stop_for_watcher(held, request);
    int fd = held->watcher_state ? hold_signalling_fd(&held->hold, STOP_WATCHER_SIGNAL) : -1;
    if (fd < 0 || !stops->watcher.see_signal(stops->watcher.context, &stop, fd, allocation))
        return false;
    held->hold.signal = 0;
    request->allocation = allocation;
    request->weight = allocation->weight;
    if (request->weight)
        copier_read(request);
    return true;
}

static void forget_watcher_state(struct stops *stops, struct held_thread *held)
{
    if (held->watcher_state)
        stops->watcher.forget(stops->watcher.context, TAKE_POINTER(held->watcher_state));
}

/* Its mappings must be known first. If it turns out to be of a program that has gone, it is dropped. */
static void queue_record(struct stops *stops, const struct held_thread *held, const struct copy_request *request)
{
    struct batch_queue *queue = stops->family->queue;
    struct traced_program *program = &held->process->program;
    struct program_look look = {.time_ns = request->time_ns, .must_scan = true, .queue = queue};
    struct thread_stat state;
    if (!code_cache_holds(&program->copied.code, request->registers.rip) &&
        traced_process_follow_program(held->process, held->thread, look, &state) != PROGRAM_SCANNED) {
        held->thread->placed_ns -= request->allocation ? 0 : request->weight;
        return;
    }
    if (batch_queue_has_room(queue))
        copier_finish(&queue->filling->records);
    else
        stops->dropped++;
    stops->met_new_program |= !program->was_sampled;
    program->was_sampled = true;
}

/* False if it is still traced. */
static bool serve(struct stops *stops, struct held_thread *held)
{
    struct hold *hold = &held->hold;
    bool was_awaited = held->is_awaited;
    if (was_awaited)
        copier_prepare(&held->thread->copied, hold->tid);
    else
        copier_prepare(&(struct copier_thread){0}, hold->tid);
    if (!hold_take_registers(hold))
        return false;
    if (hold_is_in_exec(hold)) {
        held->is_awaited = hold_interrupt(hold) && hold_resume(hold);
        return false;
    }
    if (hold_is_after_exec(hold)) {
        if (!setuid_restore(hold))
            stops_warn(stops, hold->pid, "started during a sample, and so ran without its setuid rights");
        return hold_release(hold);
    }
    held->is_awaited = false;
    struct paused_thread paused = paused_thread_of(hold->tid, &hold->registers);
    struct watched_allocation allocation = {0};
    struct copy_request request = {.program = &held->process->program.copied,
                                   .thread = &held->thread->copied,
                                   .tid = hold->tid,
                                   .thread_pointer = paused.thread_pointer,
                                   .time_ns = monotonic_ns(),
                                   .registers = paused.registers};
    if (hold->tid == held->thread->tid && !copy_for_watcher(stops, held, &request, &allocation) && was_awaited)
        copy_for_tick(stops, held, &request);
    if (hold_is_job_stopped(hold))
        forget_watcher_state(stops, held);
    bool released = !held->watcher_state && hold_release(hold);
    if (held->watcher_state)
        hold_resume(hold);
    if (request.weight)
        queue_record(stops, held, &request);
    return released;
}

static void end_hold(struct stops *stops, struct held_thread *held)
{
    forget_watcher_state(stops, held);
    held->thread->is_held = false;
}

void stops_serve(struct stops *stops)
{
    size_t kept = 0;
    VEC_FOR_EACH (held, &stops->held) {
        enum hold_state state = hold_poll(&held->hold);
        if (state == HOLD_PENDING || (state == HOLD_STOPPED && !serve(stops, held)))
            stops->held.items[kept++] = *held;
        else
            end_hold(stops, held);
    }
    stops->held.count = kept;
}

bool stops_are_awaited(const struct stops *stops)
{
    VEC_FOR_EACH (held, &stops->held)
        if (held->is_awaited)
            return true;
    return false;
}

void stops_abandon(struct stops *stops)
{
    VEC_FOR_EACH (held, &stops->held)
        end_hold(stops, held);
    stops->held.count = 0;
}
