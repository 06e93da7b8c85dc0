#include "userspace/heap/waiting.h"

const struct state_words state_words[STATE_COUNT] = {
    [STATE_RUNNING] = {"running", "running", NULL, MARKER_OFF_CPU},
    [STATE_RUNNABLE] = {"runnable", "ready to run", NULL, MARKER_RUNNABLE},
    [STATE_BLACK_HOLE] = {"black_hole", "waiting on a black hole", "thunk", MARKER_WAIT_BLACK_HOLE},
    [STATE_THROW_TO] = {"throw_to", "waiting in throwTo", NULL, MARKER_WAIT_THROW_TO},
    [STATE_MVAR] = {"mvar", "waiting on an MVar", "MVar", MARKER_WAIT_MVAR},
    [STATE_STM] = {"stm", "waiting in STM", "TVar", MARKER_WAIT_STM},
    [STATE_FOREIGN_CALL] = {"foreign_call", "in a foreign call", NULL, MARKER_FOREIGN_CALL},
    [STATE_IO] = {"io", "waiting for I/O", NULL, MARKER_WAIT_IO},
    [STATE_DELAY] = {"delay", "in a delay", NULL, MARKER_WAIT_DELAY},
    [STATE_OTHER] = {"other", "waiting for something else", NULL, MARKER_WAIT_OTHER},
    [STATE_FINISHED] = {"finished", "finished", NULL, MARKER_UNKNOWN},
};

enum {
    MAX_FREE_VARIABLES = 16,
    MAX_MANAGER_WORDS = 64,
};

static enum thread_state state_of(uint16_t why_blocked)
{
    switch (why_blocked) {
    case RTS_NOT_BLOCKED:
    case RTS_MIGRATING:
        return STATE_RUNNABLE;
    case RTS_BLOCKED_ON_MVAR:
    case RTS_BLOCKED_ON_MVAR_READ:
        return STATE_MVAR;
    case RTS_BLOCKED_ON_BLACK_HOLE:
        return STATE_BLACK_HOLE;
    case RTS_BLOCKED_ON_READ:
    case RTS_BLOCKED_ON_WRITE:
        return STATE_IO;
    case RTS_BLOCKED_ON_DELAY:
        return STATE_DELAY;
    case RTS_BLOCKED_ON_STM:
        return STATE_STM;
    case RTS_BLOCKED_ON_CALL:
    case RTS_BLOCKED_ON_INTERRUPTIBLE_CALL:
        return STATE_FOREIGN_CALL;
    case RTS_BLOCKED_ON_THROW_TO:
        return STATE_THROW_TO;
    default:
        return STATE_OTHER;
    }
}

static void set_other_thread(struct remote *remote, uint64_t thread, struct waiting *waiting)
{
    if (closure_type_of(remote, thread) != CLOSURE_TSO ||
        !remote_read(remote, thread + remote->layout.tso_id, sizeof(waiting->other_thread), &waiting->other_thread))
        waiting->other_thread = 0;
}

static void read_black_hole(struct remote *remote, uint64_t message, struct waiting *waiting)
{
    uint64_t thunk, owner;
    if (!closure_field(remote, message, RTS_BLACK_HOLE_MESSAGE_THUNK, &thunk) ||
        closure_type_of(remote, thunk) != CLOSURE_BLACKHOLE || !closure_field(remote, thunk, 0, &owner))
        return;
    waiting->objects[waiting->object_count++] = closure_untagged(thunk);
    if (closure_type_of(remote, owner) != CLOSURE_BLOCKING_QUEUE ||
        closure_field(remote, owner, RTS_BLOCKING_QUEUE_OWNER, &owner))
        set_other_thread(remote, owner, waiting);
}

bool waiting_transaction_chunk(struct remote *remote, uint64_t thread, uint64_t *chunk, uint64_t *count)
{
    uint64_t transaction;
    return remote_word(remote, thread + remote->layout.tso_cap + RTS_TSO_CAP_TO_TRANSACTION, &transaction) &&
           !closure_is_constructor(closure_type_of(remote, transaction)) &&
           closure_field(remote, transaction, RTS_TRANSACTION_CHUNK, chunk) &&
           closure_type_of(remote, *chunk) == CLOSURE_TREC_CHUNK &&
           closure_field(remote, *chunk, RTS_TREC_CHUNK_COUNT, count);
}

static void read_transaction(struct remote *remote, uint64_t thread, struct waiting *waiting)
{
    uint64_t chunk, count, word;
    if (!waiting_transaction_chunk(remote, thread, &chunk, &count))
        return;
    for (size_t i = 0; i < MIN(count, WAITING_MAX_OBJECTS); i++)
        if (closure_field(remote, chunk, RTS_TREC_CHUNK_ENTRIES + i * closure_transaction_entry_words(remote), &word) &&
            closure_type_of(remote, word) == CLOSURE_TVAR)
            waiting->objects[waiting->object_count++] = word;
}

bool waiting_read(struct remote *remote, uint64_t thread, struct waiting *waiting)
{
    const struct rts_layout *layout = &remote->layout;
    uint16_t what_next;
    uint64_t object, capability, current;
    *waiting = (struct waiting){.fd = -1};
    if (!remote_read(remote, thread + layout->tso_what_next, sizeof(what_next), &what_next) ||
        !remote_read(remote, thread + layout->tso_why_blocked, sizeof(waiting->why_blocked), &waiting->why_blocked) ||
        !remote_word(remote, thread + layout->tso_block_info, &object) ||
        !remote_word(remote, thread + layout->tso_cap, &capability) ||
        !remote_word(remote, capability + RTS_CAP_CURRENT_TSO, &current))
        return false;
    /* A thread says why it will block a few instructions before it has saved its stack. */
    waiting->state = what_next == RTS_NEXT_KILLED || what_next == RTS_NEXT_COMPLETE ? STATE_FINISHED
                     : current == thread                                            ? STATE_RUNNING
                                                                                    : state_of(waiting->why_blocked);
    if (waiting->state == STATE_MVAR)
        waiting->objects[waiting->object_count++] = object;
    else if (waiting->state == STATE_IO && object <= INT32_MAX)
        waiting->fd = (int)object;
    else if (waiting->state == STATE_BLACK_HOLE)
        read_black_hole(remote, object, waiting);
    else if (waiting->state == STATE_STM)
        read_transaction(remote, thread, waiting);
    else if (waiting->state == STATE_THROW_TO && closure_field(remote, object, RTS_THROW_MESSAGE_TARGET, &object))
        set_other_thread(remote, object, waiting);
    return true;
}

/* The handler directly under the frame that waits, or 0. */
static uint64_t adjacent_handler(struct remote *remote, const uint64_t *stack, size_t words)
{
    struct info_fields table = closure_table_at(remote, stack[0]);
    size_t at = 1 + info_small_frame_words(&table);
    table = at < words ? closure_table_at(remote, stack[at]) : (struct info_fields){0};
    at += info_small_frame_words(&table);
    return table.type == CLOSURE_CATCH_FRAME && at < words ? stack[at] : 0;
}

/* Whether it is a constructor of base's event managers, or a variable that holds one. */
static bool names_event_code(struct remote *remote, uint64_t pointer, char name[CLOSURE_DESCRIPTION_BYTES])
{
    uint32_t type = closure_type_of(remote, pointer);
    if ((type == CLOSURE_MUT_VAR_CLEAN || type == CLOSURE_MUT_VAR_DIRTY) &&
        !closure_field(remote, pointer, 0, &pointer))
        return false;
    return closure_constructor(remote, pointer, name) &&
           (strstr(name, ":GHC.Event.") || strstr(name, ":GHC.Internal.Event."));
}

/* threadDelay's handler holds the queue of timers, to leave it; threadWaitRead's holds the I/O manager's back end. */
static enum thread_state state_by_handler(struct remote *remote, uint64_t handler)
{
    struct closure closure;
    if (!closure_read(remote, handler, &closure) || !closure_is_function(closure.type) ||
        closure.type == CLOSURE_FUN_STATIC)
        return STATE_MVAR;
    enum thread_state state = STATE_MVAR;
    for (uint64_t i = 0, variable; i < MAX_FREE_VARIABLES && closure_pointer(remote, &closure, i, &variable); i++) {
        char name[CLOSURE_DESCRIPTION_BYTES];
        if (!names_event_code(remote, variable, name))
            continue;
        if (strstr(name, ".PSQ.") || strstr(name, ".TimerManager."))
            return STATE_DELAY;
        if (strstr(name, ".Backend") || strstr(name, "Poll") || strstr(name, ".EventManager"))
            state = STATE_IO;
    }
    return state;
}

void waiting_refine(struct remote *remote, const uint64_t *stack, size_t words, struct waiting *waiting)
{
    if (waiting->state != STATE_MVAR || !remote->threaded || !words)
        return;
    waiting->state = state_by_handler(remote, adjacent_handler(remote, stack, words));
    if (waiting->state != STATE_MVAR)
        waiting->object_count = 0;
}

bool waiting_is_manager(struct remote *remote, const uint64_t *stack, size_t words)
{
    char name[CLOSURE_DESCRIPTION_BYTES];
    for (size_t i = 0; i < MIN(words, (size_t)MAX_MANAGER_WORDS); i++)
        if (names_event_code(remote, stack[i], name) && strstr(name, "Manager.Running"))
            return true;
    return false;
}
