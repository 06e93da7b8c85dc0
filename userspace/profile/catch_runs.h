/*
 * Every request of a server and every compile starts under a dozen frames of `catch`, `bracket` and `mask`, which say
 * nothing of where the time went. Views show each run of them as one frame.
 */
#pragma once

#include "symbolize/name.h"

#include <stddef.h>

enum catch_part {
    CATCH_NONE,
    CATCH_WRAPPER, /* a library function that only installs a handler or masks exceptions */
    CATCH_MARKER,  /* [catch] */
};

enum catch_part catch_part_of(const struct name *name);

/*
 * Folds a stack, root first, in place, and gives its new depth. `parts` has the enum catch_part of each location; a
 * location from `part_count` on is no part of a run. A run becomes its [catch], or else its first frame. One between
 * two frames of the same function goes, and those become one. The leaf always stays.
 */
size_t catch_runs_fold(uint32_t *frames, uint32_t *locations, size_t depth, const uint8_t *parts, size_t part_count);
