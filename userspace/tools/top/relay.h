/*
 * Keeps a COMMAND off the terminal while the screen is up, and shows what it printed afterwards. Its output goes to a
 * file in memory, not a pipe, so that it neither blocks nor gets SIGPIPE whatever becomes of ghcprof.
 */
#pragma once

#include "base/error.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    RELAY_KEPT_BYTES = 1 << 20
};

/* A zeroed relay is unused, and every function but relay_divert then does nothing. */
struct relay {
    bool used;
    int fd;
    int saved_fds[3]; /* the standard streams that are diverted, or -1 */
    off_t position;   /* all before it was shown or dropped */
    off_t dropped_bytes;
    pthread_t thread;
    bool following;
    atomic_bool stopping;
};

/* Until relay_restore, those standard streams that are a terminal lead elsewhere. Fork the command in between. */
MUST_CHECK struct error *relay_divert(struct relay *relay);
void relay_restore(struct relay *relay);
/* Drops all but the last RELAY_KEPT_BYTES. */
void relay_trim(struct relay *relay);
/* Shows what was kept, and from then on what is added. */
void relay_follow(struct relay *relay);
/* Shows the rest. */
void relay_deinit(struct relay *relay);
