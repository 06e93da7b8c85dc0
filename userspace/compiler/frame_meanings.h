/* What each of a compiler's frames means. Tags are written with the sample, so this cannot wait for the flush's names.
 */
#pragma once

#include "userspace/compiler/phases.h"
#include "userspace/process/space.h"

/* A stretch of one file whose frames all mean the same. A place is a file and an address in one number. */
struct meaning_range {
    uint64_t start_place, end_place;
    struct frame_meaning meaning;
};

/* Zeroed is empty. It serves every process, as each run of ghc has the same frames. */
struct frame_meanings {
    VEC(struct meaning_range) ranges; /* sorted */
    struct strings plugins;
};

/* The latest stack of one process. The next mostly has the same root, which need not be looked up again. */
struct stack_meanings {
    address_list frames;
    VEC(struct frame_meaning) of_frame;
    uint32_t space_changes;
};

/* Makes `stack` that of `frames`. */
void frame_meanings_look_up(struct frame_meanings *meanings, struct space *space, const address_list *frames,
                            struct stack_meanings *stack);
void frame_meanings_deinit(struct frame_meanings *meanings);
void stack_meanings_deinit(struct stack_meanings *stack);
