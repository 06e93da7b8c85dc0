/* Runs the pipeline into the store, with the server and the pusher beside it, until it is told to stop. */
#pragma once

#include "userspace/tools/daemon/config.h"

struct daemon_options {
    /* Fills in a config that was just initialised. It is called again for each SIGHUP. */
    struct error *(*configure)(void *context, struct config *config);
    void *context;
    const char *command_line;
    struct warnings log; /* called on any thread */
};

MUST_CHECK struct error *daemon_run(const struct daemon_options *options);
