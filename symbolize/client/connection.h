/* The parent's handle on the symbolizer's process: starting it, one exchange of messages, and ending it. */
#pragma once

#include "symbolize/server/wire.h"

#include <sys/types.h>

struct connection {
    pid_t pid; /* 0 while there is none */
    int socket_fd, lifeline_fd;
    struct buffer received;
};

/* These point into the child's buffer until the next exchange. */
struct child_reply {
    bool failed;
    struct cursor warnings, payload;
};

enum child_outcome {
    CHILD_ANSWERED,
    CHILD_WAS_GONE, /* it had ended before the request */
    CHILD_CRASHED,
    CHILD_TIMED_OUT,
    CHILD_TALKED_NONSENSE,
};

MUST_CHECK struct error *connection_start(struct connection *connection);
/* Kills and reaps the process, if there is one. */
void connection_stop(struct connection *connection);
/* `fd` is sent along, unless it is -1. After any outcome but an answer, the child must be stopped. */
enum child_outcome connection_exchange(struct connection *connection, const struct request_header *header,
                                       const void *payload, int fd, uint32_t timeout_ms, struct child_reply *reply);
