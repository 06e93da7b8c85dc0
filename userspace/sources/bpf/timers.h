/* The CPU clocks whose ticks run the sampler, on each thread of the target or on each CPU. */
#pragma once

#include "userspace/process/target.h"
#include "userspace/sources/bpf/sideband.h"

struct timers {
    VEC(int) fds;
    uint64_t period_ns;
    int program_fd;
    bool per_cpu;
};

/*
 * Starts the timers, and has `sideband` watch the same tasks. `held_child` is the target's command, which is sampled
 * from its exec on. Changes that were read meanwhile are appended to `changes`.
 */
MUST_CHECK struct error *timers_attach(struct timers *timers, const struct target *target, pid_t held_child,
                                       struct sideband *sideband, change_list *changes);
void timers_stop(const struct timers *timers);
void timers_deinit(struct timers *timers);
/* How long the timers have run, all together. For threads and cgroups that is their CPU time. */
uint64_t timers_running_ns(const struct timers *timers);
