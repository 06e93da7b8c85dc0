/*
 * Whether a stop makes a sample, and its weight: the CPU time that the thread has used since its previous one, in whole
 * periods. A thread that was waiting for a CPU is where it was woken or pushed aside, mostly in a system call, and that
 * is not where its time goes. So its time is kept for a stop that finds it running, as long as one may still come.
 */
#pragma once

#include "userspace/sources/ptrace/thread_stat.h"

struct tick_request {
    uint64_t period_ns;
    uint64_t due_ns, woken_ns; /* of the tick */
    bool shares_cpu;           /* the thread was last on the sampler's CPU */
    int cpu;                   /* that it was last on */
    struct thread_clock clock; /* the thread's, before it was asked to stop */
    uint64_t system_ns;        /* likewise, by the kernel's count */
};

struct tick_stop {
    uint64_t time_ns;
    struct thread_clock clock;
    uint64_t previous_cpu_ns; /* its CPU time at its previous stop */
    bool after_call;          /* it is on its way out of a system call */
    bool after_wait;          /* one in which threads sleep */
    bool made_to_spin;        /* see weights_is_made_to_spin */
};

/*
 * A thread that the sampler holds up makes the others spin at their next collection, and that is where their stops find
 * them. So a stop after sched_yield is believed only while the thread's samples in calls, `in_calls_ns`, keep within
 * the kernel's count of its system time. This also makes `in_calls_ns` forget what is long past.
 */
bool weights_is_made_to_spin(const struct tick_request *request, bool after_yield, uint64_t *in_calls_ns);
/* Whether it was the tick that took the thread's CPU from it, if it had one. */
bool weights_may_have_preempted(const struct tick_request *request);
/* Whether a stop would give no sample if it found that the thread was waiting. */
bool weights_can_wait(const struct tick_request *request, uint64_t placed_ns, bool after_call);
/*
 * Gives 0 for no sample. `placed_ns` is the part of the thread's CPU time that is accounted for. What is too old to be
 * placed by this sample is added to `lost_ns`.
 */
uint64_t weights_take(const struct tick_request *request, const struct tick_stop *stop, uint64_t *placed_ns,
                      uint64_t *lost_ns);
