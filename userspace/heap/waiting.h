/* What a Haskell thread is doing, or what it waits for. */
#pragma once

#include "userspace/heap/closure.h"
#include "userspace/unwind/lookup.h"

enum thread_state {
    STATE_RUNNING,
    STATE_RUNNABLE,
    STATE_BLACK_HOLE,
    STATE_THROW_TO,
    STATE_MVAR,
    STATE_STM,
    STATE_FOREIGN_CALL,
    STATE_IO,
    STATE_DELAY,
    STATE_OTHER,
    STATE_FINISHED,
    STATE_COUNT,
};

struct state_words {
    const char *key;    /* promised: it appears in JSON */
    const char *phrase; /* follows "3 threads" */
    const char *object; /* what its objects are, or NULL */
    enum marker marker; /* the leaf of its wall-clock samples */
};

extern const struct state_words state_words[STATE_COUNT];

enum {
    WAITING_MAX_OBJECTS = 8
};

struct waiting {
    enum thread_state state;
    uint16_t why_blocked;
    uint32_t other_thread; /* the id of the one that evaluates the thunk, holds the lock, or is thrown to; or 0 */
    int fd;                /* or -1 */
    uint32_t object_count;
    uint64_t objects[WAITING_MAX_OBJECTS]; /* the addresses of an MVar, a thunk or TVars */
};

MUST_CHECK bool waiting_read(struct remote *remote, uint64_t thread, struct waiting *waiting);
/* With threads, a delay and I/O are waits on an MVar. The top of the stack tells them from a program's own. */
void waiting_refine(struct remote *remote, const uint64_t *stack, size_t words, struct waiting *waiting);
/* Whether the stack is that of the timer manager or an I/O manager: only their loops hold the manager's state. */
bool waiting_is_manager(struct remote *remote, const uint64_t *stack, size_t words);
/* The newest chunk of a thread's log, and how many entries it has. False if the thread is in no transaction. */
bool waiting_transaction_chunk(struct remote *remote, uint64_t thread, uint64_t *chunk, uint64_t *count);
