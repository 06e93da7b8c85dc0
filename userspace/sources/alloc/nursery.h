/* Looks ahead in a running capability's nursery, to find the block that it will fill after so many more bytes. */
#pragma once

#include "base/map.h"
#include "bpf/alloc_protocol.h"
#include "userspace/heap/remote.h"

/* Zero it to start. */
struct nursery_path {
    uint64_t nursery;      /* the runtime's struct for the one in use */
    struct map successors; /* a large nursery comes in chunks: which one followed each, the last time */
    uint64_t lap_bytes;    /* as the latest walk all the way round found it, or 0 */
    unsigned skips;        /* searches beyond a lap that were not made */
};

struct nursery_place {
    uint64_t word_address;
    uint64_t next_descriptor; /* of the block after that word's, or 0 */
};

/* Notes which nursery, or chunk of one, the capability has now. */
void nursery_path_observe(struct nursery_path *path, uint64_t nursery);
/*
 * The place `ahead_bytes` after the start of the block with the descriptor `current`. False if it lies beyond a whole
 * lap of the nursery or beyond the next chunk, or if the list changed as it was read.
 */
bool nursery_path_find(struct nursery_path *path, struct remote *remote, uint64_t current, uint64_t ahead_bytes,
                       struct nursery_place *place);
void nursery_path_deinit(struct nursery_path *path);
