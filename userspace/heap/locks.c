#include "userspace/heap/locks.h"

#include "userspace/heap/pointer_search.h"

enum {
    /* bracket's handler holds the release action, which holds the MVar's box, which holds the MVar. */
    MAX_STEPS = 3,
    MAX_HANDLERS = 64,
};

static bool is_mvar(uint32_t type)
{
    return type == CLOSURE_MVAR_CLEAN || type == CLOSURE_MVAR_DIRTY;
}

static bool is_masked(struct remote *remote, const struct thread_copy *thread)
{
    uint32_t flags;
    return remote_read(remote, thread->address + remote->layout.tso_what_next + RTS_TSO_WHAT_NEXT_TO_FLAGS,
                       sizeof(flags), &flags) &&
           flags & RTS_TSO_MASKED;
}

/* A frame of one word on top of a stopped thread holds the MVar that it waits to take, or a value that it was given. */
static bool goes_on_to_use(struct remote *remote, const struct thread_copy *thread, uint64_t mvar, uint64_t *top)
{
    const struct stg_slice *slice = thread->slices.items;
    if (!thread->slices.count || slice->count < 3 || !is_masked(remote, thread))
        return false;
    struct info_fields first = closure_table_at(remote, slice->words[0]);
    *top = slice->words[1];
    return first.type == CLOSURE_RET_SMALL && info_small_frame_words(&first) == 1 &&
           pointer_search_frame(remote, slice->words + 2, slice->count - 2, mvar, MAX_STEPS - 1);
}

bool lock_is_awaited(struct remote *remote, const struct thread_copy *waiter, struct lock *lock)
{
    uint64_t top;
    if (waiter->waiting.state != STATE_MVAR || waiter->waiting.why_blocked != RTS_BLOCKED_ON_MVAR ||
        !goes_on_to_use(remote, waiter, waiter->waiting.objects[0], &top))
        return false;
    struct frame_place outermost = thread_copy_outermost_frame(waiter, remote, CLOSURE_CATCH_FRAME);
    *lock = (struct lock){waiter->waiting.objects[0], outermost.words ? *outermost.words : 0};
    return outermost.words;
}

/* What the end of a Chan guards is another MVar. */
static bool is_other_mvar(struct remote *remote, uint64_t pointer, uint64_t mvar)
{
    char name[CLOSURE_DESCRIPTION_BYTES];
    uint64_t inner, box = closure_constructor(remote, pointer, name);
    return box && strstr(name, ".MVar.MVar") && closure_field(remote, box, 0, &inner) && inner != mvar &&
           is_mvar(closure_type_of(remote, inner));
}

static enum lock_hold hold_by_handler(struct remote *remote, uint64_t handler, uint64_t mvar)
{
    struct closure closure;
    if (!pointer_search_closure(remote, handler, mvar, MAX_STEPS) || !closure_read(remote, handler, &closure))
        return LOCK_NOT_HELD;
    for (uint64_t i = 0, field; i < POINTER_SEARCH_MAX_FIELDS && closure_pointer(remote, &closure, i, &field); i++)
        if (is_other_mvar(remote, field, mvar))
            return LOCK_OF_CHANNEL;
    return LOCK_HELD;
}

enum lock_hold lock_find_hold(struct remote *remote, struct lock lock, const struct thread_copy *thread,
                              uint32_t *handlers)
{
    uint64_t value;
    *handlers = 0;
    if (thread->waiting.state == STATE_MVAR && thread->waiting.objects[0] == lock.mvar)
        return LOCK_NOT_HELD;
    if (thread->waiting.state == STATE_RUNNABLE && goes_on_to_use(remote, thread, lock.mvar, &value))
        return is_other_mvar(remote, value, lock.mvar) ? LOCK_OF_CHANNEL : LOCK_HELD;
    struct info_fields table = closure_table_at(remote, lock.catch_frame);
    size_t to_handler = info_small_frame_words(&table);
    for (size_t at = thread->slices.count; at--;) {
        const struct stg_slice *slice = &thread->slices.items[at];
        for (size_t i = slice->count - MIN(slice->count, to_handler); i-- && *handlers < MAX_HANDLERS;) {
            if (slice->words[i] != lock.catch_frame)
                continue;
            ++*handlers;
            enum lock_hold hold = hold_by_handler(remote, slice->words[i + to_handler], lock.mvar);
            if (hold != LOCK_NOT_HELD)
                return hold;
        }
    }
    return LOCK_NOT_HELD;
}
