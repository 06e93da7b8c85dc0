/* A series of runs: warm-ups, then rounds in which each command runs once, saved as they go. */
#pragma once

#include "userspace/tools/stat/counters.h"
#include "userspace/tools/stat/print.h"
#include "userspace/tools/stat/result_saver.h"

enum {
    EXPERIMENT_MAX_COMMANDS = 64,
    EXPERIMENT_MAX_ROUNDS = 10000,
    /* They are slow, and their counts hardly vary. */
    EXPERIMENT_CACHEGRIND_ROUNDS = 3,
};

struct measured_command {
    char **argv;
    char *name;
    bool takes_rts_flags;
};

struct experiment {
    VEC(struct measured_command) commands;
    VEC(const char *) params; /* KEY=VALUE */
    counter_list counters;
    uint64_t rounds, warmup_rounds;
    bool until_precise; /* more rounds follow while the changes in wall time are uncertain */
    bool cachegrind, ignore_failure, no_rts;
    const char *stdin_path;
    struct result_saver saver; /* without a path, nothing is saved */
    FILE *progress_stream;
    const struct invoker *invoker;
    struct warnings warnings;

    /* Filled by experiment_run, also when it fails. */
    struct results results;
    VEC(struct absence) absences;
    int exit_status; /* of the run that stopped it or could not start, 128+N after signal N, or 0 */
};

/* Gives each command that lacks a name a distinct one, from its command. Fails if given names are unfit. */
MUST_CHECK struct error *experiment_name_commands(struct experiment *experiment);
MUST_CHECK struct error *experiment_run(struct experiment *experiment);
void experiment_deinit(struct experiment *experiment);
