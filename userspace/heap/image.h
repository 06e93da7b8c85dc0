/*
 * A copy of what a tracer needs of a process: the blocks of its heap that are in use, its static data, and its code.
 * Making it takes only the descriptors of blocks on trust, and checks those against the heap's bounds.
 */
#pragma once

#include "userspace/heap/remote.h"

enum block_kind {
    BLOCK_FREE, /* or not copied for another reason */
    BLOCK_NURSERY,
    BLOCK_OBJECTS,
    BLOCK_PINNED, /* one block, which small objects that cannot move may share */
    BLOCK_LARGE,
    BLOCK_COMPACT,
    BLOCK_KIND_COUNT,
};

struct image_region {
    uint64_t start, end;
    uint8_t *bytes; /* mapped, and unmapped with the image */
    bool changes;   /* static data, and not code */
};

struct block_group {
    uint64_t start;
};

struct heap_image {
    struct rts_layout layout;
    bool threaded;
    uint64_t start, bytes, room_bytes; /* of the heap's addresses, in whole megablocks */
    uint8_t *heap;                     /* as large as those, and touched only where they are in use */
    uint8_t *block_kinds;
    uint64_t kind_bytes[BLOCK_KIND_COUNT]; /* of those in use */
    VEC(struct block_group) compacts;      /* sorted */
    VEC(struct image_region) regions;      /* sorted */
    struct memory_reader elsewhere;        /* for tables and names that are in no region; `read` may be NULL */
};

/* Leaves room for the heap to reach `room_bytes`. Set the layout first, and zero the rest. */
MUST_CHECK struct error *heap_image_reserve(struct heap_image *image, uint64_t start, uint64_t room_bytes);
void heap_image_deinit(struct heap_image *image);
/* Adds a region that lies at `offset` in a file, or with an `fd` of -1, one that heap_image_copy fills. */
MUST_CHECK struct error *heap_image_add_region(struct heap_image *image, uint64_t start, uint64_t end, int fd,
                                               uint64_t offset);

/* Reads the descriptors of the heap's first `bytes`, which gives `kind_bytes`. */
void heap_image_survey(struct heap_image *image, struct memory_reader memory, uint64_t bytes);
/* The same, and copies the blocks and the static data. False if some could not be read. */
MUST_CHECK bool heap_image_copy(struct heap_image *image, struct memory_reader memory, uint64_t bytes);

const struct image_region *heap_image_region(const struct heap_image *image, uint64_t address);
/* For the closure reader. The caller deinitialises it. */
struct remote heap_image_remote(const struct heap_image *image);
uint64_t heap_image_used_bytes(const struct heap_image *image);

static inline bool heap_image_spans(const struct heap_image *image, uint64_t address)
{
    return address - image->start < image->bytes;
}

static inline enum block_kind heap_image_kind(const struct heap_image *image, uint64_t address)
{
    return heap_image_spans(image, address) ? image->block_kinds[(address - image->start) / RTS_BLOCK_BYTES]
                                            : BLOCK_FREE;
}

/* The image must span the address, which is aligned. A page of zeros follows the heap. */
static inline const uint64_t *heap_image_words(const struct heap_image *image, uint64_t address)
{
    return (const uint64_t *)(image->heap + (address - image->start));
}

/* A field of the descriptor of a block that the image spans. */
static inline const void *heap_image_descriptor(const struct heap_image *image, uint64_t address, size_t field)
{
    return image->heap + (rts_descriptor_of(address) - image->start) + field;
}
