/*
 * Which of the closures that the sampler saw are really held by the running code or by one of the top frames. A dead
 * slot may point at anything, so only those that a frame's bitmap calls live count. A pure function.
 */
#pragma once

#include "userspace/unwind/stack.h"

struct held_address {
    uint64_t info;
    uint32_t frame; /* that holds it, counted from the root */
};

/* Gives how many it found, nearest first, each info pointer once. `stack` was built from `snapshot`. */
size_t held_closures_find(const struct snapshot *snapshot, const struct stack *stack, const struct code_lookup *lookup,
                          struct held_address found[MAX_HELD_CLOSURES]);
