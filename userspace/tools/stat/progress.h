/* A progress bar on a terminal's last row. The rows above it scroll, so it never mixes with a command's own output. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct progress {
    FILE *terminal; /* NULL for no bar */
    size_t done, total;
    uint64_t start_ns, drawn_ns;
    int rows; /* 0 until the last row is taken */
};

/* Shows nothing unless `out` is a capable terminal, and there is more than one step. */
void progress_init(struct progress *progress, FILE *out, size_t total);
/* Tells that the next step starts. */
void progress_step(struct progress *progress, const char *what);
void progress_deinit(struct progress *progress);
