/* `ghcprof top`: samples a target, and shows its latest seconds on a screen or as plain tables. */
#pragma once

#include "userspace/session/pipeline.h"
#include "userspace/system/invoker.h"
#include "userspace/tools/top/sheet.h"

struct top_options {
    struct pipeline_options pipeline; /* top sets the sink, and holds warnings back while the screen is up */
    const struct invoker *invoker;
    struct sheet_choice choice; /* what is shown first */
    uint64_t window_ns;
    uint64_t duration_ns; /* or 0 */
    uint64_t limit;       /* rows of a plain table, or 0 for all */
    const char *recording_path;
    bool plain;
};

/* Runs until the user, the time limit or, when plain, the target ends it; then waits for the command, if any. */
MUST_CHECK struct error *top_run(const struct top_options *options, int *command_status);
