/*
 * An MVar has no owner. But withMVar, modifyMVar, bracket and a Handle take one with exceptions masked, and then run
 * under a handler that would put it back. So stacks show who waits for a lock, and who holds it.
 */
#pragma once

#include "userspace/heap/thread_copy.h"

struct lock {
    uint64_t mvar;
    uint64_t catch_frame; /* the runtime's info pointer for those */
};

/* Whether the thread waits to take an MVar that it means to put back. It is a lock only if another holds it. */
bool lock_is_awaited(struct remote *remote, const struct thread_copy *waiter, struct lock *lock);

enum lock_hold {
    LOCK_NOT_HELD,
    LOCK_HELD,
    LOCK_OF_CHANNEL, /* it holds the end of a Chan, where the others only wait for something to read */
};

/*
 * Whether this thread holds it. `handlers` is how many catch frames it has from its root up to the lock's own, or 0 if
 * it has been handed the lock and has not run yet.
 */
enum lock_hold lock_find_hold(struct remote *remote, struct lock lock, const struct thread_copy *thread,
                              uint32_t *handlers);
