#include "userspace/heap/transactions.h"

#include "userspace/heap/pointer_search.h"

enum {
    STACK_BYTES = 16 << 10,
    STEPS_TO_A_KEPT_ACTION = 3,
    WORDS_THAT_MAY_KEEP_IT = 32,
};

struct entry {
    uint64_t variable, expected, written;
};

/* The first entries of a thread's log. */
struct log {
    uint64_t count;
    struct entry entries[TRANSACTION_MAX_VARIABLES];
};

static bool read_log(struct remote *remote, uint64_t thread, struct log *log)
{
    uint64_t chunk;
    *log = (struct log){0};
    if (!waiting_transaction_chunk(remote, thread, &chunk, &log->count))
        return false;
    log->count = MIN(log->count, (uint64_t)TRANSACTION_MAX_VARIABLES);
    for (size_t i = 0; i < log->count; i++) {
        uint64_t index = RTS_TREC_CHUNK_ENTRIES + i * closure_transaction_entry_words(remote);
        if (!remote_read(remote, closure_field_address(remote, chunk, index), sizeof(struct entry), &log->entries[i]))
            return false;
    }
    return true;
}

/* While a commit is under way, a TVar holds the log of the thread that makes it. */
static bool was_overwritten(struct remote *remote, const struct entry *entry, uint64_t value)
{
    return value != entry->expected && value != entry->written && closure_type_of(remote, value) != CLOSURE_MUT_PRIM;
}

/* The thread runs on, so the TVars are read between two readings of its log, and count only if those agree. */
static bool read_variables(struct remote *remote, uint64_t thread, struct transaction *transaction)
{
    struct log before, after;
    uint64_t values[TRANSACTION_MAX_VARIABLES];
    if (!read_log(remote, thread, &before))
        return false;
    remote_forget(remote);
    for (size_t i = 0; i < before.count; i++)
        if (closure_type_of(remote, before.entries[i].variable) != CLOSURE_TVAR ||
            !closure_field(remote, before.entries[i].variable, RTS_TVAR_VALUE, &values[i]) ||
            !closure_field(remote, before.entries[i].variable, RTS_TVAR_COMMITS, &transaction->commits[i]))
            return false;
    remote_forget(remote);
    if (!read_log(remote, thread, &after))
        return false;
    for (size_t i = 0; i < MIN(before.count, after.count); i++) {
        if (before.entries[i].variable != after.entries[i].variable ||
            before.entries[i].expected != after.entries[i].expected)
            break;
        transaction->failed |= was_overwritten(remote, &after.entries[i], values[i]);
        transaction->variable_count++;
    }
    return true;
}

/* The frame starts with the runtime's own constructor for "no transaction". A commit that fails leaves its result. */
static bool is_result(struct remote *remote, uint64_t pointer)
{
    char name[CLOSURE_DESCRIPTION_BYTES];
    uint32_t type = closure_type_of(remote, pointer);
    if (!closure_is_constructor(type))
        return closure_is_function(type) || closure_is_thunk(type);
    return closure_constructor(remote, pointer, name) && strchr(name, ':');
}

/* A loop that runs one action over and over must hold on to it. */
static bool is_kept(struct remote *remote, struct frame_place caller, uint64_t action)
{
    struct closure closure;
    if (!closure_read(remote, action, &closure) || closure.type == CLOSURE_FUN_STATIC ||
        closure.type == CLOSURE_IND_STATIC)
        return true;
    for (size_t i = 0; i < MIN(caller.count, (size_t)WORDS_THAT_MAY_KEEP_IT); i++)
        if (pointer_search_closure(remote, caller.words[i], action, STEPS_TO_A_KEPT_ACTION))
            return true;
    return false;
}

bool transaction_read(struct remote *remote, const struct thread_copy *thread, struct transaction *transaction)
{
    uint64_t chunk, count;
    *transaction = (struct transaction){0};
    SCOPED(thread_copy_deinit) struct thread_copy copy = {0};
    if (!waiting_transaction_chunk(remote, thread->address, &chunk, &count) ||
        !thread_copy_init(&copy, remote, thread->address, STACK_BYTES))
        return false;
    struct frame_place frame = thread_copy_outermost_frame(&copy, remote, CLOSURE_ATOMICALLY_FRAME);
    size_t fields = remote->layout.header_bytes / sizeof(uint64_t), end = fields + RTS_ATOMICALLY_RESULT + 1;
    if (frame.count < end)
        return false;
    uint64_t action = frame.words[fields + RTS_ATOMICALLY_CODE];
    transaction->frame = frame.words[0];
    transaction->failed = is_result(remote, frame.words[fields + RTS_ATOMICALLY_RESULT]);
    if (!is_kept(remote, (struct frame_place){frame.words + end, frame.count - end}, action) &&
        remote_word(remote, closure_untagged(action), &transaction->code_info))
        transaction->code = action;
    return read_variables(remote, thread->address, transaction);
}

void transaction_follow(struct transaction *transaction, const struct transaction *earlier)
{
    if (!transaction->code || transaction->code != earlier->code || transaction->code_info != earlier->code_info)
        return;
    transaction->failed |= earlier->failed;
    for (size_t i = 0; i < MIN(transaction->variable_count, earlier->variable_count); i++)
        transaction->failed |= transaction->commits[i] != earlier->commits[i];
}
