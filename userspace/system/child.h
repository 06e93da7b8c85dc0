/* A COMMAND that ghcprof runs: forked early, held until its counters are attached, and run as the invoking user. */
#pragma once

#include "userspace/system/invoker.h"

#include <signal.h>
#include <sys/resource.h>

struct child {
    pid_t pid; /* 0 before the fork and after the wait */
    const char *name;
    int gate_fd;    /* a byte on it lets the child exec; closing it ends the child */
    int failure_fd; /* gives the errno of a failed exec */
};

/* Runs in the child, as the invoker, just before the exec. It returns 0, or an errno that stops the exec. */
struct child_hook {
    int (*run)(void *context);
    void *context;
};

/* Forks, with `signal_mask` as the command's mask. Call it before any thread starts. `argv` must outlive the child. */
MUST_CHECK struct error *child_fork(char *const *argv, const struct invoker *invoker, const sigset_t *signal_mask,
                                    struct child *child);
MUST_CHECK struct error *child_fork_with_hook(char *const *argv, const struct invoker *invoker,
                                              const sigset_t *signal_mask, struct child_hook hook, struct child *child);
/* Lets it exec. If that fails, the error has the errno, and child_wait then gives 126 or 127. */
MUST_CHECK struct error *child_release(struct child *child);
/* Whether it has ended, and not with status 0. It is left to be waited for. */
bool child_has_failed(const struct child *child);
/* Waits for those of the process's other children that have ended. `child` may have been waited for. */
void child_bury_others(const struct child *child);
/* Waits for its end, and gives its exit status, or 128+N for signal N. One that was never released ends unrun. */
int child_wait(struct child *child);
/* The same, and gives what it and the children that it waited for used. */
int child_wait_with_usage(struct child *child, struct rusage *usage);
