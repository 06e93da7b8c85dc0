/* TARGET and the sampling options, for every command that samples. */
#pragma once

#include "userspace/session/pipeline.h"

#include <argp.h>

/*
 * -p, -a, --cgroup and the COMMAND, as an argp child whose input is a `struct target *`. Parse with ARGP_IN_ORDER, so
 * that the command keeps its own options. It insists on a target. The caller frees target->pids.
 */
extern const struct argp target_argp;
/* -F, --stack-bytes and --allow-unsafe-kernel; its input is a `struct sampling *`. */
extern const struct argp sampling_argp;

/* The words of a command line, joined by spaces and cleaned. The caller frees it. */
char *target_options_join(int argc, char *const *argv);
