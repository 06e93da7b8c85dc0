/* Runs one command once and measures it. While a runner exists, it takes the signals that would end ghcprof. */
#pragma once

#include "userspace/system/invoker.h"
#include "userspace/tools/stat/counters.h"
#include "userspace/tools/stat/figures.h"

#include <signal.h>

struct runner {
    const struct invoker *invoker;
    const char *stdin_path; /* or NULL for ghcprof's own input */
    off_t stdin_offset;     /* where ghcprof's own input starts for each run, or -1 if it cannot be rewound */
    char *folder;           /* private, for the files that a run writes; made when first needed */
    sigset_t original_mask, taken_signals;
    int stop_signal; /* the first that asked ghcprof to end, or 0 */
};

enum run_kind {
    RUN_PLAIN,
    RUN_WITH_RTS_FLAGS,
    RUN_UNDER_CACHEGRIND,
};

struct measured_run {
    int exit_status;
    figure_list system, perf, rts, cachegrind;
    struct error *rts_absence; /* why flags that were passed brought nothing */
};

void runner_init(struct runner *runner, const struct invoker *invoker, const char *stdin_path);
void runner_deinit(struct runner *runner);
/* Whether a signal has asked ghcprof to end. It was passed on to the command, if one was running. */
bool runner_must_stop(struct runner *runner);
/* If the command cannot be started, the run's exit status is 126 or 127. */
MUST_CHECK struct error *runner_run(struct runner *runner, char *const *argv, enum run_kind kind,
                                    counter_list *counters, struct measured_run *run);
void measured_run_deinit(struct measured_run *run);
