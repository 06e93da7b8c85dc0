/* The parent's handle on the symbolizer's process: starting it, one exchange of messages, and ending it. */
#pragma once

#include "symbolize/server/wire.h"

#include <sys/types.h>

struct child {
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

MUST_CHECK struct error *child_start(struct child *child);
/* Kills and reaps the process, if there is one. */
void child_stop(struct child *child);
/* `fd` is sent along, unless it is -1. After any outcome but an answer, the child must be stopped. */
enum child_outcome child_exchange(struct child *child, const struct request_header *header, const void *payload, int fd,
                                  uint32_t timeout_ms, struct child_reply *reply);
