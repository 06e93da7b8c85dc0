#include "userspace/unwind/stg_walk.h"

#include "bpf/layout.h"

enum {
    MAX_FRAME_WORDS = 1 << 24,
    MAX_SKIP_AFTER_GAP = 128,
    /* Code that rebuilds a large record pops its frame's header first, and leaves the fields at Sp until it is done. */
    MAX_SKIP_OF_VALUES = 256,
    MIN_FRAMES_AFTER_VALUES = 2,
    /* A chain that runs into a cut cannot end exactly anywhere, so its length has to vouch for a guessed start. */
    MIN_FRAMES_BEFORE_CUT = 4,
    /* Hostile bytes could make every start run long and then fail. */
    MAX_LONG_FAILURES = 8,
    LONG_CHAIN_FRAMES = 16,
};

enum chain_end {
    CHAIN_BROKEN,
    CHAIN_NO_FILE,
    CHAIN_AT_STOP,
    CHAIN_AT_UNDERFLOW,
    CHAIN_AT_CUT
};

frame_shape stg_frame_shape(uint32_t type, uint64_t layout, uint64_t big_bitmap_words)
{
    switch (type) {
    case CLOSURE_RET_BCO:
    case CLOSURE_RET_FUN:
        return SHAPE(type, 0);
    case CLOSURE_RET_BIG:
        return big_bitmap_words < MAX_FRAME_WORDS ? SHAPE(type, 1 + big_bitmap_words) : SHAPE_NOT_A_FRAME;
    case CLOSURE_RET_SMALL:
    case CLOSURE_UPDATE_FRAME:
    case CLOSURE_CATCH_FRAME:
    case CLOSURE_UNDERFLOW_FRAME:
    case CLOSURE_STOP_FRAME:
    case CLOSURE_ATOMICALLY_FRAME:
    case CLOSURE_CATCH_RETRY_FRAME:
    case CLOSURE_CATCH_STM_FRAME:
    case CLOSURE_ANN_FRAME:
        return SHAPE(type, 1 + (layout & RTS_SMALL_BITMAP_SIZE_MASK)) | (~layout >> RTS_SMALL_BITMAP_SHIFT)
                                                                            << SHAPE_POINTERS_SHIFT;
    default:
        return SHAPE_NOT_A_FRAME;
    }
}

/*
 * A bytecode frame's size is in its BCO, in the heap, which has moved on since the sample. Its payload holds only
 * values, so it ends at the next frame header; the chain's end then confirms the choice.
 */
static size_t bytecode_frame_words(const struct stg_slice *slice, size_t at, const struct code_lookup *lookup)
{
    size_t next = at + RTS_BYTECODE_FRAME_OBJECT + 1;
    while (next < slice->count && !SHAPE_TYPE(stg_shape_of(lookup, slice->words[next])))
        next++;
    return next - at;
}

static enum chain_end follow_chain(const struct stg_slice *slice, size_t at, const struct code_lookup *lookup,
                                   address_list *frames)
{
    VEC_RESERVE(frames, frames->count + slice->count - at);
    while (at < slice->count) {
        uint64_t info = slice->words[at];
        frame_shape shape = stg_shape_of(lookup, info);
        size_t words = SHAPE_WORDS(shape);
        switch (SHAPE_TYPE(shape)) {
        case 0:
            return shape == SHAPE_UNREADABLE ? CHAIN_NO_FILE : CHAIN_BROKEN;
        case CLOSURE_RET_FUN:
            words = RTS_FUNCTION_FRAME_FUNCTION + 1 +
                    (at + RTS_FUNCTION_FRAME_SIZE < slice->count
                         ? MIN(slice->words[at + RTS_FUNCTION_FRAME_SIZE], (uint64_t)MAX_FRAME_WORDS)
                         : 0);
            break;
        case CLOSURE_RET_BCO:
            words = bytecode_frame_words(slice, at, lookup);
            break;
        case CLOSURE_UNDERFLOW_FRAME:
            return at + words == slice->count && !slice->cut ? CHAIN_AT_UNDERFLOW : CHAIN_BROKEN;
        case CLOSURE_STOP_FRAME:
            frames->items[frames->count++] = info;
            return at + words == slice->count && !slice->cut ? CHAIN_AT_STOP : CHAIN_BROKEN;
        default:
            break;
        }
        frames->items[frames->count++] = info;
        at += words;
    }
    return slice->cut ? CHAIN_AT_CUT : CHAIN_BROKEN;
}

static enum chain_end find_chain(const struct stg_slice *slice, size_t start, size_t max_skip,
                                 const struct code_lookup *lookup, address_list *frames)
{
    const size_t first = frames->count;
    int long_failures = 0;
    bool only_values = max_skip > 0;
    for (size_t at = start; at <= slice->count && long_failures < MAX_LONG_FAILURES; at++) {
        /* Skipping further is safe only while no skipped word is a frame's header, as no caller can then be lost. */
        bool far = at - start > max_skip;
        if (far && (!only_values || at - start > MAX_SKIP_OF_VALUES))
            break;
        enum chain_end end = follow_chain(slice, at, lookup, frames);
        only_values = only_values && frames->count == first;
        if (far && end != CHAIN_NO_FILE && frames->count - first < MIN_FRAMES_AFTER_VALUES)
            end = CHAIN_BROKEN;
        if (end == CHAIN_AT_CUT && max_skip && frames->count - first < MIN_FRAMES_BEFORE_CUT)
            end = CHAIN_BROKEN;
        if (end != CHAIN_BROKEN && end != CHAIN_NO_FILE)
            return end;
        long_failures += frames->count - first >= LONG_CHAIN_FRAMES;
        frames->count = first;
        /* That word may well be a frame, and skipping it would drop a caller unnoticed. */
        if (end == CHAIN_NO_FILE)
            return end;
    }
    return CHAIN_BROKEN;
}

enum walk_end stg_walk(const struct stg_slice *slices, size_t slice_count, uint64_t sp, size_t max_skip_words,
                       const struct code_lookup *lookup, address_list *frames)
{
    if (!slice_count)
        return WALK_UNREADABLE;
    if (sp < slices[0].address || sp % 8 || (sp - slices[0].address) / 8 >= slices[0].count)
        return WALK_NO_FIRST_FRAME;
    bool after_cut = false;
    for (size_t i = 0; i < slice_count; i++) {
        const struct stg_slice *slice = &slices[i];
        if (after_cut && !slice->after_gap)
            return WALK_BAD_FRAME;
        size_t before = frames->count;
        if (slice->after_gap)
            VEC_PUSH(frames, MARKER_ELIDED);
        size_t start = i ? 0 : (sp - slice->address) / 8;
        size_t max_skip = slice->after_gap ? MAX_SKIP_AFTER_GAP : i ? 0 : max_skip_words;
        enum chain_end end = find_chain(slice, start, max_skip, lookup, frames);
        if (end == CHAIN_AT_STOP)
            return WALK_COMPLETE;
        if (end == CHAIN_BROKEN || end == CHAIN_NO_FILE) {
            frames->count = before;
            return end == CHAIN_NO_FILE ? WALK_NO_FILE : i ? WALK_BAD_FRAME : WALK_NO_FIRST_FRAME;
        }
        after_cut = end == CHAIN_AT_CUT;
    }
    return WALK_UNREADABLE;
}
