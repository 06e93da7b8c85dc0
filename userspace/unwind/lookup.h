/* All that the walkers need to know about a process's code. Addresses are runtime addresses. */
#pragma once

#include "base/map.h"
#include "base/vec.h"
#include "symbolize/unwind_rule.h"

/*
 * A frame's closure type, its size in words, and a bit for each of its first slots that is a live pointer, in one word.
 * RET_FUN and RET_BCO frames have no fixed size.
 */
typedef uint64_t frame_shape;

#define SHAPE_NOT_A_FRAME ((frame_shape)0)
#define SHAPE_UNREADABLE ((frame_shape)1) /* the word points at code whose bytes are out of reach */
#define SHAPE(type, words) ((frame_shape)(type) << 32 | (uint32_t)(words))
#define SHAPE_TYPE(shape) ((uint32_t)((shape) >> 32) & 0xff)
#define SHAPE_POINTERS_SHIFT 40
#define SHAPE_POINTERS(shape) ((uint32_t)((shape) >> SHAPE_POINTERS_SHIFT))
#define SHAPE_WORDS(shape) ((uint32_t)(shape))

enum code_place {
    CODE_IN_FILE,
    CODE_ANONYMOUS, /* loaded by the runtime's own linker, or generated */
    CODE_UNKNOWN,   /* not mapped as far as we know, or its file could not be read */
};

struct code_lookup {
    const struct map *shapes; /* by info pointer; looked at before load_shape is called */
    frame_shape (*load_shape)(void *context, uint64_t info);
    enum code_place (*find_rule)(void *context, uint64_t address, struct unwind_rule *rule);
    void *context;
};

/* Code addresses, innermost first. A number below MARKER_COUNT is a marker. */
typedef VEC(uint64_t) address_list;

enum marker {
    MARKER_UNKNOWN,
    MARKER_GC,
    MARKER_RTS,
    MARKER_BYTECODE,
    MARKER_ELIDED,
    MARKER_INCOMPLETE,
    MARKER_ANONYMOUS,
    MARKER_UNSAMPLED,
    /* The leaves of wall-clock samples. */
    MARKER_OFF_CPU,
    MARKER_RUNNABLE,
    MARKER_FOREIGN_CALL,
    MARKER_WAIT_MVAR,
    MARKER_WAIT_LOCK,
    MARKER_WAIT_STM,
    MARKER_WAIT_BLACK_HOLE,
    MARKER_WAIT_DELAY,
    MARKER_WAIT_IO,
    MARKER_WAIT_THROW_TO,
    MARKER_WAIT_OTHER,
    MARKER_COUNT,
};
