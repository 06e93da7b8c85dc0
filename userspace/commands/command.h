/* The command layer: the only code that prints errors or chooses an exit status. */
#pragma once

#include "base/error.h"

#include <argp.h>

enum exit_status {
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_ABOVE_THRESHOLD = 3,
    EXIT_CANNOT_TELL = 4, /* above the threshold, but within drift */
    /* For the commands that run a COMMAND, whose own statuses pass through. */
    EXIT_OWN_FAILURE = 125,
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128,
};

struct command {
    const char *name, *summary;
    int (*run)(int argc, char **argv); /* argv[0] is "ghcprof NAME" */
};

/* Prints and destroys `error`, and gives its exit status: 0 for NULL. */
int command_finish(struct error *error);
/* Prints each warning on standard error. */
extern const struct warnings command_warnings;
/* For option parsers: if there is an error, prints it as wrong usage and exits. */
void command_check_option(struct argp_state *state, struct error *error);
