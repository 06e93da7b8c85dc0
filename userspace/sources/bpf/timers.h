/* The CPU clocks whose ticks run the sampler, on each thread of the target or on each CPU. */
#pragma once

#include "userspace/process/target.h"
#include "userspace/sources/bpf/sideband.h"

#include <pthread.h>

struct timer_totals {
    uint64_t running_ns; /* of all together; for threads and cgroups that is their CPU time */
    uint64_t absent_ns;  /* for which CPUs may have been online without a timer */
    uint64_t started;    /* timers, without the inherited ones */
};

/* The events of one CPU. The kernel ends them for good when it goes offline, which a suspend does too. */
struct cpu_events {
    const struct sideband_ring *ring;
    int watcher_fd, timer_fd;        /* both -1 while it is offline */
    uint64_t enabled_ns, checked_ns; /* the watcher's clock at the latest check, and the time of that */
};

struct timers {
    uint64_t period_ns;
    int program_fd;
    VEC(int) fds; /* on threads */
    VEC(struct cpu_events) cpus;
    int cgroup_fd; /* or -1 */

    pthread_mutex_t lock; /* for `cpus` and what follows, as one thread renews them while another reads */
    bool stopped;
    struct timer_totals totals; /* without the time of the timers that are open */
};

void timers_init(struct timers *timers, uint64_t period_ns, int program_fd);
/*
 * Starts the timers, and has `sideband` watch the same tasks. `held_child` is the target's command, which is sampled
 * from its exec on. Changes that were read meanwhile are appended to `changes`.
 */
MUST_CHECK struct error *timers_attach(struct timers *timers, const struct target *target, pid_t held_child,
                                       struct sideband *sideband, change_list *changes);
/* Gives timers to the CPUs that have come online. What happened on them meanwhile is appended as a loss. */
void timers_follow_cpus(struct timers *timers, change_list *changes);
void timers_stop(struct timers *timers);
void timers_deinit(struct timers *timers);
struct timer_totals timers_count(struct timers *timers);
