/*
 * -e alloc and --count: has processes probed, completes their samples, and reads the totals that the probes keep.
 * Starting it probes the target's processes, and its command before that runs, and fails for a function that cannot be
 * counted.
 */
#pragma once

#include "userspace/recorder/source.h"

extern const struct source_kind alloc_source;
