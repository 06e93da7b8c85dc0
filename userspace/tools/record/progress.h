/* How a recording is getting on, in the status line. */
#pragma once

#include "userspace/session/pipeline.h"
#include "userspace/terminal/status_line.h"

/* Zeroed is ready. */
struct progress_line {
    struct status_line status;
    uint64_t drawn_ns;
};

/* Does nothing unless standard error is a terminal. */
void progress_line_draw(struct progress_line *line, struct pipeline_progress progress);
void progress_line_remove(struct progress_line *line);
