/* What a file or a running process offers to a profile. */
#pragma once

#include "symbolize/symbolizer.h"

#include <sys/types.h>

/* Each prints its report, and sets `usable` to whether Haskell stacks can be recorded from the target. */
MUST_CHECK struct error *doctor_check_file(const char *path, const struct symbolizer_options *options, FILE *out,
                                           bool *usable);
MUST_CHECK struct error *doctor_check_process(pid_t pid, const struct symbolizer_options *options, FILE *out,
                                              bool *usable);
