#include "userspace/unwind/held_closures.h"

enum {
    MAX_FRAMES = 12,
    ROOTS = CLOSURE_ROOT_REGISTERS + CLOSURE_ROOT_WORDS
};

struct root {
    bool live;
    uint32_t frame; /* an index into stack->frames */
};

/* Marks the live slots of the top frames, if these are the frames that start at word `at`. */
static bool mark_frames(const uint64_t *words, size_t count, size_t at, const struct stack *stack,
                        const struct code_lookup *lookup, struct root *roots)
{
    size_t end = MIN(stack->first_stg_frame + MAX_FRAMES, stack->frames.count);
    for (size_t frame = stack->first_stg_frame; frame < end && at < count; frame++) {
        frame_shape shape = stg_shape_of(lookup, words[at]);
        if (SHAPE_TYPE(shape) == CLOSURE_UNDERFLOW_FRAME)
            break;
        if (words[at] != stack->frames.items[frame])
            return false;
        if (!SHAPE_WORDS(shape) || SHAPE_TYPE(shape) == CLOSURE_STOP_FRAME)
            break;
        /* A handler says who will clean up, and not whose work it is. */
        bool is_handler = SHAPE_TYPE(shape) == CLOSURE_CATCH_FRAME || SHAPE_TYPE(shape) == CLOSURE_CATCH_STM_FRAME;
        uint32_t pointers = is_handler ? 0 : SHAPE_POINTERS(shape);
        for (size_t slot = 1; slot < SHAPE_WORDS(shape) && at + slot < count; slot++, pointers >>= 1)
            roots[at + slot] = (struct root){pointers & 1, (uint32_t)frame};
        at += SHAPE_WORDS(shape);
    }
    return true;
}

static bool mark_roots(const struct snapshot *snapshot, const struct stack *stack, const struct code_lookup *lookup,
                       struct root roots[ROOTS])
{
    const struct snapshot_thread *thread = stack->thread;
    if (!thread || thread->role != THREAD_RUNNING || !thread->slice_count || !stack->first_stg_frame)
        return false;
    const struct stg_slice *slice = &snapshot->slices.items[thread->first_slice];
    if (slice->address != snapshot->header->registers.rbp)
        return false;
    size_t count = MIN(slice->count, (size_t)CLOSURE_ROOT_WORDS), start = 0;
    for (; start < count; start++) {
        memset(roots, 0, ROOTS * sizeof(*roots));
        if (SHAPE_TYPE(stg_shape_of(lookup, slice->words[start])) &&
            mark_frames(slice->words, count, start, stack, lookup, roots + CLOSURE_ROOT_REGISTERS))
            break;
    }
    if (start == count)
        return false;
    /* C code puts its own values in the registers. */
    bool in_haskell = stack->frames.items[stack->first_stg_frame - 1] == snapshot->header->registers.rip;
    for (size_t i = 0; i < CLOSURE_ROOT_REGISTERS; i++)
        roots[i] = (struct root){in_haskell, (uint32_t)stack->first_stg_frame - 1};
    return true;
}

size_t held_closures_find(const struct snapshot *snapshot, const struct stack *stack, const struct code_lookup *lookup,
                          struct held_address found[MAX_HELD_CLOSURES])
{
    struct root roots[ROOTS];
    if (!snapshot->closure_count || !mark_roots(snapshot, stack, lookup, roots))
        return 0;
    size_t count = 0;
    for (size_t i = 0; i < snapshot->closure_count && count < MAX_HELD_CLOSURES; i++) {
        const struct closure_head *head = &snapshot->closures[i];
        if (head->root >= ROOTS || !roots[head->root].live)
            continue;
        const struct root *root = &roots[head->root];
        size_t same = 0;
        while (same < count && found[same].info != head->info)
            same++;
        if (same == count)
            found[count++] = (struct held_address){head->info, (uint32_t)stack->frames.count - 1 - root->frame};
    }
    return count;
}
