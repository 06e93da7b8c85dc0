/* An analysis as a recording: a sample of the event `live` for each path, the totals, and the suspects. */
#pragma once

#include "userspace/heap/analysis.h"
#include "userspace/recording/writer.h"
#include "userspace/tools/heap/subject.h"

MUST_CHECK struct error *heap_recording_write(const struct heap_copy *copy, const struct heap_analysis *analysis,
                                              const char *command_line, struct recording_sink sink);
