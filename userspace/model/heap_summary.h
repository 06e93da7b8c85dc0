/* What a recording says of a heap, beside its samples. The enums' numbers are stored: append, never renumber. */
#pragma once

#include <stdint.h>

/* What resident memory is used for. Less `absent_bytes`, the parts add up to it. */
enum memory_part {
    PART_LIVE,
    PART_GARBAGE, /* with the unused ends of blocks, and the collector's own tables */
    PART_NURSERY, /* without what is live in it */
    PART_PINNED_WASTE,
    PART_FREE,
    PART_FILES,
    PART_OUTSIDE,
    PART_COUNT,
};

struct recording_heap {
    uint64_t time_ns;
    uint32_t process;
    uint64_t live_objects;
    uint64_t unknown_objects; /* pointers that led to nothing that could be read, so what they hold is missing */
    uint64_t pause_ns;
    uint64_t resident_bytes;
    uint64_t absent_bytes; /* in blocks that are in use, but swapped out or never touched */
    uint64_t part_bytes[PART_COUNT];
    const char *pinned_by; /* the path to the objects that keep the most waste in pinned blocks, or "" */
};

/* A likely leak in the heap whose record came last. */
struct recording_suspect {
    const char *kind; /* promised: it appears in JSON */
    const char *text, *path, *advice;
    uint64_t bytes;
    uint64_t count; /* of what the kind is about: thunks, slices, threads and so on */
    uint64_t heap;  /* in a profile, its index among the heaps */
};
