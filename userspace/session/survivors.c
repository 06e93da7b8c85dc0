#include "userspace/session/survivors.h"

#include "userspace/system/proc.h"
#include "userspace/system/units.h"

enum {
    LONGEST_SECONDS = 60,
    IDLE_SECONDS = 5,
    /* Time enough for a script to start a GHC program. */
    IDLE_SECONDS_WITHOUT_HASKELL = 2,
    /* Less than this, in such a time, is a server's timers and not work. */
    WORK_MS = 50
};

void survivors_update(struct survivors *survivors, struct processes *processes, uint64_t now_ns)
{
    uint64_t cpu_ns = 0;
    survivors->count = 0;
    survivors->haskell = false;
    PROCESSES_FOR_EACH (slot, processes) {
        struct process *process = (struct process *)slot->value;
        struct proc_stat stat;
        if (process->exit_ns || !proc_is_running(process->pid) || !proc_read_stat(process->pid, &stat))
            continue;
        process_examine(process, false);
        cpu_ns += stat.cpu_ns;
        if (!survivors->count++ || (process->runtime.haskell && !survivors->haskell)) {
            survivors->pid = process->pid;
            survivors->haskell = process->runtime.haskell;
            snprintf(survivors->name, sizeof(survivors->name), "%s", process->name);
        }
    }
    /* The sum falls when one that has worked ends, and the next step of a script may be about to start. */
    if (!survivors->since_ns ||
        MAX(cpu_ns, survivors->cpu_ns) - MIN(cpu_ns, survivors->cpu_ns) >= WORK_MS * NS_PER_MS) {
        survivors->active_ns = now_ns;
        survivors->cpu_ns = cpu_ns;
    }
    survivors->since_ns = survivors->since_ns ?: now_ns;
}

char *survivors_describe(const struct survivors *survivors)
{
    if (!survivors->count)
        return xstrdup("a process");
    SCOPED_FREE char *others = survivors->count > 1 ? xasprintf(" and %zu more", survivors->count - 1) : xstrdup("");
    return xasprintf("%s (PID %d)%s", survivors->name, survivors->pid, others);
}

char *survivors_reason_to_stop(const struct survivors *survivors, bool unlimited, uint64_t now_ns)
{
    unsigned idle_seconds = survivors->haskell ? IDLE_SECONDS : IDLE_SECONDS_WITHOUT_HASKELL;
    bool idle = now_ns >= survivors->active_ns + idle_seconds * NS_PER_SECOND;
    if ((unlimited && survivors->haskell) || (!idle && now_ns < survivors->since_ns + LONGEST_SECONDS * NS_PER_SECOND))
        return NULL;
    SCOPED_FREE char *who = survivors_describe(survivors);
    return xasprintf("the target left %s running, and sampling stopped after %u s %s%s", who,
                     idle ? idle_seconds : LONGEST_SECONDS, idle ? "without work" : "more",
                     survivors->haskell ? "; to sample it for longer, pass -d DURATION, or attach with -p" : "");
}
