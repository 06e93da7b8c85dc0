/* The runtime's way back to its scheduler after a failed heap check. It saves a thread, so it shows the layout. */
#pragma once

#include "symbolize/elf/fde_index.h"

/* What saving a thread's state shows. An offset that was not seen is 0. */
struct saved_state {
    int64_t stackobj, stack_sp, alloc_limit;
    bool reads_nursery, returns_to_c;
};

/* Zeroed if it was not found. */
struct scheduler_return {
    uint64_t address; /* of stg_returnToSched */
    struct saved_state saved;
    uint16_t cap_total_allocated; /* 0 if unknown */
};

/* Searches `range` for the path, which must end in the function `stg_run`. */
struct scheduler_return scheduler_return_find(const struct image *image, struct address_range range,
                                              struct address_range stg_run);
