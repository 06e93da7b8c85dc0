#include "userspace/sources/ptrace/weights.h"

#include "base/memory.h"
#include "userspace/system/units.h"

enum {
    /* A sampler that wakes later than this got its CPU when the scheduler chose, and not at its timer's interrupt. */
    PROMPT_NS = 150000,
    /* How much must be owed before a thread that was waiting is sampled after all. */
    PERIODS_IN_ITS_OWN_CODE = 3,
    PERIODS_AFTER_A_CALL = 10,
    /* The scheduler likes to end a time slice at a call, so at any rate this must be several slices. */
    MS_AFTER_A_CALL = 30,
    /* A stop itself takes this much of a thread's time, so one that has used no more may not have left its last. */
    STOP_COST_NS = 50000,
    /* One sample stands for no more than the larger of these. */
    HEAVIEST_MS = 50,
    HEAVIEST_PERIODS = 16,
    /* How far the samples in calls may be behind the system time, or ahead of it. */
    SYSTEM_TIME_SLACK_MS = 50,
};

bool weights_may_have_preempted(const struct tick_request *request)
{
    return request->shares_cpu && request->woken_ns <= request->due_ns + PROMPT_NS;
}

bool weights_is_made_to_spin(const struct tick_request *request, bool after_yield, uint64_t *in_calls_ns)
{
    uint64_t system_ns = request->system_ns, slack_ns = SYSTEM_TIME_SLACK_MS * NS_PER_MS;
    *in_calls_ns = MIN(MAX(*in_calls_ns, system_ns - MIN(system_ns, slack_ns)), system_ns + slack_ns);
    return after_yield && *in_calls_ns > system_ns;
}

static bool was_running(const struct tick_request *request, const struct tick_stop *stop)
{
    if (stop->made_to_spin)
        return false;
    if (stop->clock.runs == request->clock.runs)
        return true;
    /* On the sampler's own CPU every thread waits, but the one that was running began to wait at the tick. */
    return weights_may_have_preempted(request) && !stop->after_wait &&
           stop->clock.cpu_ns > stop->previous_cpu_ns + STOP_COST_NS &&
           stop->clock.waited_ns - request->clock.waited_ns <= stop->time_ns - request->due_ns;
}

/* Rounding up makes good the time after a thread's last sample, which is half a period on average too. */
static uint64_t owed_periods(uint64_t cpu_ns, uint64_t placed_ns, uint64_t period_ns)
{
    return (cpu_ns - MIN(cpu_ns, placed_ns) + period_ns - 1) / period_ns;
}

static uint64_t patience_ns(uint64_t period_ns, bool after_call)
{
    return after_call ? MAX(PERIODS_AFTER_A_CALL * period_ns, MS_AFTER_A_CALL * NS_PER_MS)
                      : PERIODS_IN_ITS_OWN_CODE * period_ns;
}

bool weights_can_wait(const struct tick_request *request, uint64_t placed_ns, bool after_call)
{
    uint64_t period_ns = request->period_ns;
    return owed_periods(request->clock.cpu_ns, placed_ns, period_ns) * period_ns < patience_ns(period_ns, after_call);
}

uint64_t weights_take(const struct tick_request *request, const struct tick_stop *stop, uint64_t *placed_ns,
                      uint64_t *lost_ns)
{
    uint64_t period_ns = request->period_ns;
    uint64_t periods = owed_periods(stop->clock.cpu_ns, *placed_ns, period_ns), weight_ns = periods * period_ns;
    if (!was_running(request, stop) && weight_ns < patience_ns(period_ns, stop->after_call))
        return 0;
    *placed_ns += weight_ns;
    if (periods <= HEAVIEST_PERIODS || weight_ns <= HEAVIEST_MS * NS_PER_MS)
        return weight_ns;
    *lost_ns += weight_ns - period_ns;
    return period_ns;
}
