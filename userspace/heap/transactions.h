/*
 * Whether the transaction of a running thread has to run more than once. The runtime keeps no count of that, so this
 * goes by three signs, and misses what shows none. docs/ghc-runtime.md has them.
 */
#pragma once

#include "userspace/heap/thread_copy.h"

enum {
    TRANSACTION_MAX_VARIABLES = 8
};

/* One run of a transaction, as one look saw it. */
struct transaction {
    uint64_t frame; /* the runtime's info pointer for an atomically frame */
    uint64_t code;  /* the address of the action, or 0 if later transactions may use the same one */
    uint64_t code_info;
    uint64_t commits[TRANSACTION_MAX_VARIABLES]; /* to each of the first TVars that it used */
    uint32_t variable_count;
    bool failed; /* a commit of it has failed, or is sure to */
};

/* False if the thread is in no transaction, or left it meanwhile. It forgets what `remote` had read. */
bool transaction_read(struct remote *remote, const struct thread_copy *thread, struct transaction *transaction);
/* Sets `failed` if that follows from the previous look at the same thread. `earlier` may be zeroed. */
void transaction_follow(struct transaction *transaction, const struct transaction *earlier);
