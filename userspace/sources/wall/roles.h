/* What a look shows beyond each thread's state: who is in whose way, and which threads are the runtime's own. */
#pragma once

#include "userspace/heap/transactions.h"
#include "userspace/sources/wall/poller.h"

struct thread_transaction {
    uint32_t thread;
    struct transaction transaction;
};

typedef VEC(struct thread_transaction) thread_transactions;

/* What is remembered of one process from look to look. Zeroed is empty. */
struct role_finder {
    struct map manager_sites; /* by the return address of a foreign call: whether it is a manager that makes it */
    thread_transactions transactions;
};

/* Gives the poll's threads their roles. It may add the holder of a lock to them. */
void role_finder_mark(struct role_finder *finder, struct census *census, uint32_t stack_bytes, struct poll *poll);
void role_finder_deinit(struct role_finder *finder);
