/* What to sample. */
#pragma once

#include "userspace/system/proc.h"

/* Children are always followed. With a command and nothing else, that command is what is sampled. */
struct target {
    pid_list pids;
    bool everything;    /* every GHC program on the machine */
    const char *cgroup; /* a directory, or a path as /proc/PID/cgroup gives it; or NULL */
    char **command;     /* NULL-terminated, or NULL */
};

/* Whether it is sampled on each CPU, and not by following some processes and their descendants. */
bool target_spans_cpus(const struct target *target);
/* Appends the processes that it has now. Unless it spans the CPUs, those include the descendants of any in `pids`. */
void target_list_processes(const struct target *target, pid_list *pids);
/* Appends the processes that descend from those in `pids`. */
void target_add_descendants(pid_list *pids);
