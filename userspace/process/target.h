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

/* Appends the processes that descend from those in `pids`. */
void target_add_descendants(pid_list *pids);
