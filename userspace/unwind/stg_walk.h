/* Walks copied slices of an STG stack. A pure function of the bytes and a lookup. */
#pragma once

#include "userspace/model/model.h"
#include "userspace/unwind/lookup.h"

struct stg_slice {
    uint64_t address;  /* of the first word */
    uint64_t saved_sp; /* the chunk's own sp field */
    const uint64_t *words;
    size_t count;
    bool cut;       /* it stops short of the chunk's end */
    bool after_gap; /* frames before it were left out, and it may start inside a frame */
};

enum {
    /* A thread that is not running has a frame header at Sp. */
    STG_SKIP_STOPPED = 0,
    /* Running code may have a frame half built. The bound matters: a lone stop frame is a valid chain. */
    STG_SKIP_RUNNING = 48,
    /* The interpreter keeps Sp to itself, and has written over what lies above the one that it saved. */
    STG_SKIP_INTERPRETED = 1024,
};

/* The shape that an info table describes. `big_bitmap_words` is read only for RET_BIG. */
frame_shape stg_frame_shape(uint32_t type, uint64_t layout, uint64_t big_bitmap_words);

static inline frame_shape stg_shape_of(const struct code_lookup *lookup, uint64_t word)
{
    const uint64_t *known = map_find(lookup->shapes, word);
    if (known)
        return *known;
    return word % 8 || word < MARKER_COUNT ? SHAPE_NOT_A_FRAME : lookup->load_shape(lookup->context, word);
}

/*
 * Appends the info pointer of each frame from `sp`, which lies in the first slice, to the root, and MARKER_ELIDED for
 * a gap. The first frame is the first word, within `max_skip_words`, from which a chain of frames ends exactly at the
 * chunk's end; or a word further on, if only values lie before it. Only such confirmed chains are appended.
 * WALK_UNREADABLE means that the slices ran out.
 */
enum walk_end stg_walk(const struct stg_slice *slices, size_t slice_count, uint64_t sp, size_t max_skip_words,
                       const struct code_lookup *lookup, address_list *frames);
