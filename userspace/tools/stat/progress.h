/* A bar in the status line that shows how many of the runs are done. */
#pragma once

#include "userspace/terminal/status_line.h"

#include <stdint.h>

struct progress {
    struct status_line status; /* without a terminal for no bar */
    size_t done, total;
    uint64_t start_ns, drawn_ns;
};

/* Shows nothing unless `out` is a capable terminal, and there is more than one step. */
void progress_init(struct progress *progress, FILE *out, size_t total);
/* Tells that the next step starts. */
void progress_step(struct progress *progress, const char *what);
void progress_deinit(struct progress *progress);
