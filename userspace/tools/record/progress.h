/* The live line at the bottom of the terminal. A command's own output scrolls above it, undisturbed. */
#pragma once

#include "userspace/session/pipeline.h"

/* Zeroed is ready. */
struct progress_line {
    unsigned rows; /* of the terminal when the line was reserved; 0 while it is not */
    uint64_t drawn_ns;
};

/* Does nothing unless standard error is a terminal. */
void progress_line_draw(struct progress_line *line, struct pipeline_progress progress);
void progress_line_remove(struct progress_line *line);
