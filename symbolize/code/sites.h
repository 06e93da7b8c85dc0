/* The instructions of a runtime at which allocation and collections are probed, found by their bytes alone. */
#pragma once

#include "symbolize/elf/image.h"

enum {
    SITES_MAX_COLLECTIONS = 4
};

/* Addresses in the file; 0 for what was not found. */
struct runtime_sites {
    uint64_t leave;      /* stg_gc_noregs is about to return to the scheduler */
    uint64_t next_block; /* stg_gc_noregs is about to take the nursery's next block */
    uint64_t large;      /* allocateMightFail has a large object's words in rsi, and its capability in rdi */
    uint64_t collection_calls[SITES_MAX_COLLECTIONS]; /* five-byte calls of GarbageCollect */
    uint64_t collection_ends[SITES_MAX_COLLECTIONS];  /* reached once each call has returned */
};

/* Searches around `return_to_sched_address`. `collect_address` is GarbageCollect, or 0. */
void sites_find(const struct image *image, uint64_t return_to_sched_address, uint64_t collect_address,
                struct runtime_sites *sites);
