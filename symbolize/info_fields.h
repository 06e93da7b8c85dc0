/*
 * The one reader of GHC's info tables, over any memory. A table lies just before the code that an info pointer leads
 * to. Its fields are fixed bytes at fixed places, so this is no parser, and the privileged side may use it too.
 */
#pragma once

#include "base/memory_reader.h"
#include "symbolize/closure_type.h"

/* The part that every table has. */
struct info_fields {
    union {
        struct {
            uint32_t pointers, non_pointers; /* words of an object's payload */
        };
        uint64_t bitmap;           /* of a small frame */
        int32_t big_bitmap_offset; /* of a RET_BIG frame, from the info pointer */
        uint64_t selected_field;   /* of a selector thunk */
    };
    uint32_t type;       /* enum closure_type */
    uint32_t srt_or_tag; /* the offset of the code's static references, or a constructor's number */
};
_Static_assert(sizeof(struct info_fields) == -RTS_INFO_LAYOUT, "as GHC lays it out");

/* What a function's table has before that. */
struct info_arguments {
    uint32_t pattern, arity;
};

/* Any bytes give fields. info_type_is_known rules out most that are no table. */
static inline bool info_read(struct memory_reader memory, uint64_t info, struct info_fields *fields)
{
    return memory_reader_read(memory, info + RTS_INFO_LAYOUT, sizeof(*fields), fields);
}

static inline bool info_type_is_known(uint32_t type)
{
    return type - 1 < CLOSURE_ANN_FRAME;
}

/* `profiling_bytes` is RTS_PROFILING_BYTES in the profiling way, and otherwise 0. */
static inline uint64_t info_extra_address(uint64_t info, uint64_t profiling_bytes)
{
    return info + RTS_INFO_EXTRA - profiling_bytes;
}

static inline bool info_read_arguments(struct memory_reader memory, uint64_t info, uint64_t profiling_bytes,
                                       struct info_arguments *arguments)
{
    return memory_reader_read(memory, info_extra_address(info, profiling_bytes), sizeof(*arguments), arguments);
}

/* Follows the word at `address`, which a table uses to point at something: a 32-bit offset, and then padding. */
static inline bool info_read_offset(struct memory_reader memory, uint64_t info, uint64_t address, uint64_t *target)
{
    int32_t halves[2];
    if (!memory_reader_read(memory, address, sizeof(halves), halves) || !halves[0] || halves[1])
        return false;
    *target = info + (uint64_t)(int64_t)halves[0];
    return true;
}

/* Where a constructor's "package:Module.Name" is. */
static inline bool info_find_description(struct memory_reader memory, uint64_t info, uint64_t profiling_bytes,
                                         uint64_t *address)
{
    return info_read_offset(memory, info, info_extra_address(info, profiling_bytes), address);
}

/* A big bitmap is its number of bits, and then the bits. */
static inline uint64_t info_big_bitmap_address(uint64_t info, const struct info_fields *fields)
{
    return info + (uint64_t)(int64_t)fields->big_bitmap_offset;
}

/* The words after a small frame's info pointer. */
static inline uint32_t info_small_frame_words(const struct info_fields *fields)
{
    return fields->bitmap & RTS_SMALL_BITMAP_SIZE_MASK;
}

/* Of a constructor, function or thunk. 0 for the runtime's objects, many of which each have their own size. */
static inline uint32_t info_payload_words(const struct info_fields *fields)
{
    return fields->type < CLOSURE_THUNK_SELECTOR ? fields->pointers + fields->non_pointers
                                                 : fields->type == CLOSURE_THUNK_SELECTOR;
}
