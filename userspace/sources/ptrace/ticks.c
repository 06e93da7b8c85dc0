#include "userspace/sources/ptrace/ticks.h"

#include "userspace/system/pause.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <sched.h>

enum {
    /* A thread on another CPU stops sooner than the sampler would wake again. */
    SPIN_NS = 60000,
    /* 'ghcprof dump' is a tracer for a moment too. */
    REFUSALS_BEFORE_WARNING = 8,
};

static void note_refusal(struct stops *stops, struct traced_process *process, struct traced_thread *thread)
{
    if (thread->clock.cpu_ns > thread->placed_ns) {
        process->unplaced_ns += thread->clock.cpu_ns - thread->placed_ns;
        thread->placed_ns = thread->clock.cpu_ns;
    }
    if (++process->refusals == REFUSALS_BEFORE_WARNING)
        stops_warn(stops, process->pid,
                   pause_tracer_of(thread->tid)
                       ? "was not sampled while a debugger traced it; with sudo, BPF samples it all the same"
                       : "was not sampled, as you may not trace it: it may be setuid, or another user's; sudo can");
}

static struct held_thread *find_held(struct stops *stops, const struct traced_thread *thread)
{
    for (size_t i = 0; thread->is_held && i < stops->held.count; i++)
        if (stops->held.items[i].thread == thread)
            return &stops->held.items[i];
    return NULL;
}

static bool is_awaited(struct stops *stops, const struct traced_thread *thread)
{
    const struct held_thread *held = find_held(stops, thread);
    return held && held->is_awaited;
}

/* NULL if it will not stop. */
static struct held_thread *ask_to_stop(struct stops *stops, struct traced_process *process,
                                       struct traced_thread *thread)
{
    struct held_thread *held = find_held(stops, thread);
    if (held)
        return hold_interrupt(&held->hold) ? held : NULL;
    struct hold hold = {.pid = process->pid, .tid = thread->tid};
    int errnum = hold_request(&hold, stops->held.count);
    if (errnum == EPERM)
        note_refusal(stops, process, thread);
    if (errnum)
        return NULL;
    process->refusals = 0;
    thread->is_held = true;
    VEC_PUSH(&stops->held, (struct held_thread){.hold = hold, .process = process, .thread = thread});
    return &stops->held.items[stops->held.count - 1];
}

static void sample(struct stops *stops, struct traced_process *process, struct traced_thread *thread,
                   struct tick_request request)
{
    struct held_thread *held = ask_to_stop(stops, process, thread);
    if (!held)
        return;
    held->is_awaited = true;
    held->request = request;
    uint64_t until_ns = request.shares_cpu ? 0 : monotonic_ns() + SPIN_NS;
    while (is_awaited(stops, thread) && monotonic_ns() < until_ns)
        stops_serve(stops);
}

/* Until its exec, a command is a copy of ghcprof. */
static bool is_still_ghcprof(const struct stops *stops, const struct traced_process *process,
                             struct traced_thread *thread)
{
    struct thread_stat state;
    return process->pid == stops->family->command && process->program.before_exec && thread->tid == process->pid &&
           thread_stat_read(&thread->files, process->pid, thread->tid, &state) && state.before_exec;
}

/*
 * A thread that waits for a CPU gives no sample. It is better not asked to stop: if ghcprof were killed during that
 * wait, nothing would repair the call that the request had broken off.
 */
static bool is_only_waiting(struct traced_thread *thread, const struct tick_request *request,
                            const struct proc_status *status)
{
    bool was_preempted = status->preemptions > thread->preemptions;
    thread->preemptions = status->preemptions;
    bool has_no_cpu = request->shares_cpu || status->sleeps + status->preemptions == request->clock.runs;
    return has_no_cpu && !(was_preempted && weights_may_have_preempted(request)) &&
           weights_can_wait(request, thread->placed_ns, !was_preempted);
}

static void visit(struct stops *stops, struct traced_process *process, struct traced_thread *thread,
                  struct tick_request request)
{
    if (!thread->is_due || is_awaited(stops, thread) || is_still_ghcprof(stops, process, thread))
        return;
    if (stops->held.count) {
        hold_clear_news();
        stops_serve(stops);
    }
    struct thread_stat state;
    struct program_look look = {.time_ns = monotonic_ns(), .queue = stops->family->queue};
    enum program_news news = traced_process_follow_program(process, thread, look, &state);
    /* A busy thread is stopped at every tick: leaving out some of its stops skews its shares. */
    if (state.letter == 'S')
        thread->light_until_cpu_ns = thread->clock.cpu_ns + request.period_ns / 2;
    bool mostly_sleeps = thread->clock.cpu_ns < thread->light_until_cpu_ns;
    struct proc_status status;
    bool has_status = mostly_sleeps && state.letter == 'R' && proc_read_status(thread->tid, &status) &&
                      traced_process_read_clock(process, thread, look.time_ns);
    /* A stop would wake a thread that has gone to sleep meanwhile. */
    if (news == PROGRAM_SCANNED || news == PROGRAM_NEW || has_status)
        thread_stat_read(&thread->files, process->pid, thread->tid, &state);
    thread->is_due = state.letter == 'R';
    request.clock = thread->clock;
    request.system_ns = state.system_ns;
    request.cpu = state.cpu;
    request.shares_cpu = state.cpu == sched_getcpu();
    if (state.letter == 'Z')
        process->has_ended |= !proc_is_running(process->pid);
    else if (thread->is_due && state.hidden)
        note_refusal(stops, process, thread);
    else if (thread->is_due && news != PROGRAM_UNREADY && !(has_status && is_only_waiting(thread, &request, &status)))
        sample(stops, process, thread, request);
}

void ticks_take(struct stops *stops, uint64_t due_ns)
{
    struct tick_request request = {.period_ns = stops->period_ns, .due_ns = due_ns, .woken_ns = monotonic_ns()};
    family_update(stops->family, request.woken_ns);
    VEC_FOR_EACH (member, &stops->family->members)
        VEC_FOR_EACH (thread, &(*member)->watched)
            visit(stops, *member, *thread, request);
    stops_serve(stops);
}
