#include "userspace/sources/ptrace/ticks.h"

#include "base/text.h"
#include "userspace/sources/ptrace/setuid.h"
#include "userspace/system/pause.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

#include <errno.h>
#include <sched.h>

enum {
    /* A thread on another CPU stops sooner than the sampler would wake again. */
    SPIN_NS = 60000,
    /* One sample stands for no more than the larger of these. */
    HEAVIEST_MS = 50,
    HEAVIEST_PERIODS = 16,
    /* 'ghcprof dump' is a tracer for a moment too. */
    REFUSALS_BEFORE_WARNING = 8,
    MAX_WARNINGS = 8,
};

void ticks_deinit(struct ticks *ticks)
{
    VEC_DEINIT(&ticks->pending);
    strings_deinit(&ticks->warnings);
}

/* Rounding up makes good the time after a thread's last sample, which is half a period on average too. */
uint64_t ticks_weigh(struct traced_thread *thread, uint64_t period_ns, uint64_t *lost_ns)
{
    if (thread->clock.cpu_ns <= thread->placed_ns)
        return 0;
    uint64_t weight_ns = (thread->clock.cpu_ns - thread->placed_ns + period_ns - 1) / period_ns * period_ns;
    thread->placed_ns += weight_ns;
    if (weight_ns <= MAX(HEAVIEST_MS * NS_PER_MS, HEAVIEST_PERIODS * period_ns))
        return weight_ns;
    *lost_ns += weight_ns - period_ns;
    return period_ns;
}

static void warn(struct ticks *ticks, pid_t pid, const char *what)
{
    struct proc_status status;
    if (ticks->warnings.texts.count > MAX_WARNINGS || !proc_read_status(pid, &status))
        return;
    SCOPED_FREE char *text = xasprintf("%s %s", status.name, what);
    strings_intern(&ticks->warnings, text);
}

static void note_refusal(struct ticks *ticks, struct traced_process *process, struct traced_thread *thread)
{
    if (thread->clock.cpu_ns > thread->placed_ns) {
        process->unplaced_ns += thread->clock.cpu_ns - thread->placed_ns;
        thread->placed_ns = thread->clock.cpu_ns;
    }
    if (++process->refusals == REFUSALS_BEFORE_WARNING)
        warn(ticks, process->pid,
             pause_tracer_of(thread->tid)
                 ? "was not sampled while a debugger traced it; with sudo, ghcprof samples it all the same"
                 : "was not sampled, as you may not trace it: it may be setuid, or another user's; sudo can");
}

static enum program_news follow_program(struct ticks *ticks, struct traced_process *process,
                                        struct traced_thread *thread, struct program_look look,
                                        struct thread_stat *state)
{
    if (!thread_stat_read(&thread->files, process->pid, thread->tid, state)) {
        *state = (struct thread_stat){0};
        return PROGRAM_UNREADY;
    }
    /* Until its exec, a command is a copy of ghcprof. */
    if (process->pid == ticks->family->command && process->program.before_exec && state->before_exec &&
        thread->tid == process->pid) {
        thread->placed_ns = thread->clock.cpu_ns;
        state->hidden = false;
        return PROGRAM_UNREADY;
    }
    look.state = state;
    look.tid = thread->tid;
    look.cpu_ns = process->cpu_ns;
    look.queue = ticks->family->queue;
    enum program_news news = traced_program_follow(&process->program, &look);
    if (news == PROGRAM_NEW)
        traced_process_forget_program(process);
    return news;
}

/*
 * A thread that was waiting for a CPU is where it was woken or pushed aside, which is not where its time goes. On the
 * sampler's own CPU every thread waits, and only those that were woken can be told apart.
 */
static bool is_fair(const struct pending_sample *sample)
{
    if (sample->thread->clock.runs == sample->runs)
        return true;
    return sample->shares_cpu && !hold_is_after_wait(&sample->hold);
}

/* False if the hold goes on. */
static bool complete(struct ticks *ticks, struct pending_sample *sample)
{
    struct traced_process *process = sample->process;
    struct traced_thread *thread = sample->thread;
    struct hold *hold = &sample->hold;
    copier_prepare(&thread->copied, hold->tid);
    if (!hold_take_registers(hold))
        return false;
    if (hold_is_after_exec(hold)) {
        if (!setuid_restore(hold))
            warn(ticks, hold->pid, "started during a sample, and so ran without its setuid rights or capabilities");
        return hold_release(hold);
    }
    struct paused_thread paused = paused_thread_of(hold->tid, &hold->registers);
    struct copy_request request = {.program = &process->program.copied,
                                   .thread = &thread->copied,
                                   .tid = hold->tid,
                                   .thread_pointer = paused.thread_pointer,
                                   .time_ns = monotonic_ns(),
                                   .registers = paused.registers,
                                   .flags = (int64_t)hold->registers.orig_rax >= 0 ? RECORD_IN_KERNEL : 0};
    if (hold->tid == thread->tid && traced_process_read_clock(process, thread, request.time_ns) && is_fair(sample))
        request.weight = ticks_weigh(thread, ticks->period_ns, &process->unplaced_ns);
    if (request.weight)
        copier_read(&request);
    bool released = hold_release(hold);
    thread->is_due = false;
    if (!request.weight)
        return released;

    struct batch_queue *queue = ticks->family->queue;
    struct thread_stat state;
    struct program_look look = {.time_ns = request.time_ns, .must_scan = true};
    if (!code_cache_holds(&process->program.copied.code, request.registers.rip) &&
        follow_program(ticks, process, thread, look, &state) != PROGRAM_SCANNED)
        thread->placed_ns -= request.weight;
    else if (batch_queue_has_room(queue))
        copier_finish(&queue->filling->records);
    else
        ticks->dropped += request.weight / ticks->period_ns;
    return released;
}

void ticks_serve_pending(struct ticks *ticks)
{
    size_t kept = 0;
    VEC_FOR_EACH (sample, &ticks->pending) {
        enum hold_state state = hold_poll(&sample->hold);
        if (state == HOLD_PENDING || (state == HOLD_STOPPED && !complete(ticks, sample)))
            ticks->pending.items[kept++] = *sample;
        else
            sample->thread->is_held = false;
    }
    ticks->pending.count = kept;
}

static void request_sample(struct ticks *ticks, struct traced_process *process, struct traced_thread *thread, int cpu)
{
    struct pending_sample sample = {.hold = {.pid = process->pid, .tid = thread->tid},
                                    .process = process,
                                    .thread = thread,
                                    .shares_cpu = cpu == sched_getcpu(),
                                    .runs = thread->clock.runs};
    int errnum = hold_request(&sample.hold, ticks->pending.count);
    if (errnum == EPERM)
        note_refusal(ticks, process, thread);
    if (errnum)
        return;
    process->refusals = 0;
    thread->is_held = true;
    VEC_PUSH(&ticks->pending, sample);
    for (uint64_t until_ns = monotonic_ns() + SPIN_NS;
         !sample.shares_cpu && thread->is_held && monotonic_ns() < until_ns;)
        ticks_serve_pending(ticks);
}

/* Says whether it is running. */
static bool visit(struct ticks *ticks, struct traced_process *process, struct traced_thread *thread)
{
    if (thread->is_held || !thread->is_due)
        return thread->is_held;
    ticks_serve_pending(ticks);
    struct thread_stat state;
    enum program_news news =
        follow_program(ticks, process, thread, (struct program_look){.time_ns = monotonic_ns()}, &state);
    /* A stop would wake a thread that has gone to sleep meanwhile. */
    if (news != PROGRAM_SAME && news != PROGRAM_UNREADY)
        thread_stat_read(&thread->files, process->pid, thread->tid, &state);
    thread->is_due = state.letter == 'R';
    if (state.letter == 'Z')
        process->has_ended |= !proc_is_running(process->pid);
    else if (state.hidden && thread->is_due)
        note_refusal(ticks, process, thread);
    else if (news != PROGRAM_UNREADY && thread->is_due)
        request_sample(ticks, process, thread, state.cpu);
    return state.letter == 'R';
}

bool ticks_take(struct ticks *ticks)
{
    bool any_runs = false;
    family_update(ticks->family, monotonic_ns());
    VEC_FOR_EACH (member, &ticks->family->members)
        VEC_FOR_EACH (thread, &(*member)->watched)
            any_runs |= visit(ticks, *member, *thread);
    ticks_serve_pending(ticks);
    return any_runs;
}
