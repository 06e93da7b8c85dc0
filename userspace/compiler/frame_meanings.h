/* What each of a compiler's frames means. Tags are written with the sample, so its frames are named ahead of the flush.
 */
#pragma once

#include "userspace/compiler/phases.h"
#include "userspace/process/space.h"

/* Zeroed is empty. It serves every process, as each run of ghc has the same frames. */
struct frame_meanings {
    struct map by_place; /* by file and address */
    struct strings plugins;
    VEC(struct frame_meaning) of_stack; /* one for each frame of the stack that was looked up last */
};

void frame_meanings_look_up(struct frame_meanings *meanings, struct space *space, const address_list *frames);
void frame_meanings_deinit(struct frame_meanings *meanings);
