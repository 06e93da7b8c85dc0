/* Analyses a copy in a child without privileges, as a heap is whatever its program wrote there. */
#pragma once

#include "userspace/heap/analysis.h"
#include "userspace/terminal/status_line.h"
#include "userspace/tools/heap/subject.h"

/* What it gives has passed heap_analysis_is_sound. */
MUST_CHECK struct error *tracing_run(const struct heap_copy *copy, struct status_line *progress,
                                     struct heap_analysis **analysis);
void tracing_destroy(struct heap_analysis *analysis);
DEFINE_SCOPED(struct heap_analysis, tracing_destroy)
