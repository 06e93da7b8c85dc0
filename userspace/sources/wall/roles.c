#include "userspace/sources/wall/roles.h"

#include "userspace/heap/locks.h"

enum {
    MAX_LOCKS = 4,              /* of one look */
    MAX_THREADS_SEARCHED = 256, /* for a holder, beyond those that the look took */
    MAX_SITES = 4096,
};

static void mark_managers(struct role_finder *finder, struct remote *remote, struct poll *poll)
{
    VEC_FOR_EACH (thread, &poll->threads) {
        const struct stg_slice *top = thread->copy.slices.items;
        if (!remote->threaded || thread->copy.waiting.state != STATE_FOREIGN_CALL || !thread->copy.slices.count)
            continue;
        const uint64_t *known = map_find(&finder->manager_sites, top->words[0]);
        bool is_manager = known ? *known : waiting_is_manager(remote, top->words, top->count);
        /* A stack that changed under the copy must not decide for later looks. */
        if (!known && finder->manager_sites.count < MAX_SITES) {
            remote_forget(remote);
            if (thread_copy_is_current(&thread->copy, remote))
                *map_upsert(&finder->manager_sites, top->words[0], NULL) = is_manager;
        }
        if (is_manager)
            thread->role.kind = ROLE_MANAGER;
    }
}

static bool waits_on(const struct thread_copy *thread, struct lock lock)
{
    return thread->waiting.state == STATE_MVAR && thread->waiting.objects[0] == lock.mvar;
}

static struct polled_thread *polled(struct poll *poll, uint32_t id)
{
    VEC_FOR_EACH (thread, &poll->threads)
        if (thread->copy.id == id)
            return thread;
    return NULL;
}

struct holder_search {
    struct lock lock;
    enum lock_hold hold;
    uint32_t handlers;
};

static bool holds(struct remote *remote, const struct thread_copy *thread, struct holder_search *search)
{
    search->hold = lock_find_hold(remote, search->lock, thread, &search->handlers);
    return search->hold != LOCK_NOT_HELD;
}

/* The stacks of running threads come second, as their stale words may still show a lock that was handed on. */
static struct polled_thread *find_holder(struct census *census, uint32_t stack_bytes, struct poll *poll,
                                         struct holder_search *search)
{
    struct remote *remote = &census->remote;
    VEC_FOR_EACH (thread, &poll->threads)
        if (thread->copy.waiting.state != STATE_RUNNING && holds(remote, &thread->copy, search))
            return thread;
    VEC_FOR_EACH (thread, &poll->threads) {
        SCOPED(thread_copy_deinit) struct thread_copy copy = {0};
        if (thread->copy.waiting.state == STATE_RUNNING &&
            thread_copy_init(&copy, remote, thread->copy.address, stack_bytes) && holds(remote, &copy, search))
            return thread;
    }
    for (size_t i = 0; i < MIN(census_count(census), (size_t)MAX_THREADS_SEARCHED); i++) {
        struct census_entry entry = census_entry(census, i);
        struct polled_thread added = {.stands_for = 1};
        if (polled(poll, entry.id) || !thread_copy_init(&added.copy, remote, entry.address, 0) ||
            waits_on(&added.copy, search->lock))
            continue;
        if (thread_copy_init(&added.copy, remote, entry.address, stack_bytes) && holds(remote, &added.copy, search)) {
            VEC_PUSH(&poll->threads, added);
            return &poll->threads.items[poll->threads.count - 1];
        }
        thread_copy_deinit(&added.copy);
    }
    return NULL;
}

/* If the holder itself only waits for a result or for work, so do those behind it. */
static bool only_waits(struct remote *remote, const struct thread_copy *holder)
{
    return holder->waiting.state == STATE_STM ||
           (holder->waiting.state == STATE_MVAR && !lock_is_awaited(remote, holder, &(struct lock){0}));
}

static void mark_lock(struct census *census, uint32_t stack_bytes, struct poll *poll, struct lock lock)
{
    struct holder_search search = {.lock = lock};
    struct polled_thread *holder = find_holder(census, stack_bytes, poll, &search);
    if (!holder)
        return;
    /* Like a running thread, a holder is in every look, so it stands for no others. */
    holder->stands_for = 1;
    if (search.hold == LOCK_OF_CHANNEL || only_waits(&census->remote, &holder->copy))
        return;
    holder->role = (struct polled_role){ROLE_HOLDS_LOCK, lock.catch_frame, search.handlers};
    VEC_FOR_EACH (thread, &poll->threads)
        thread->waits_for_lock |= waits_on(&thread->copy, lock);
}

static void mark_locks(struct census *census, uint32_t stack_bytes, struct poll *poll)
{
    SCOPED_MAP struct map seen = {0};
    for (size_t i = 0; i < poll->threads.count && seen.count < MAX_LOCKS; i++) {
        const struct thread_copy *waiter = &poll->threads.items[i].copy;
        struct lock lock;
        if (map_find(&seen, waiter->waiting.objects[0]) || !lock_is_awaited(&census->remote, waiter, &lock))
            continue;
        map_upsert(&seen, lock.mvar, NULL);
        mark_lock(census, stack_bytes, poll, lock);
    }
}

static void mark_transactions(struct role_finder *finder, struct census *census, struct poll *poll)
{
    thread_transactions seen = {0};
    VEC_FOR_EACH (thread, &poll->threads) {
        struct thread_transaction now = {.thread = thread->copy.id}, earlier = {0};
        enum thread_state state = thread->copy.waiting.state;
        if ((state != STATE_RUNNING && state != STATE_RUNNABLE) ||
            !transaction_read(&census->remote, &thread->copy, &now.transaction))
            continue;
        VEC_FOR_EACH (each, &finder->transactions)
            earlier = each->thread == now.thread ? *each : earlier;
        transaction_follow(&now.transaction, &earlier.transaction);
        if (now.transaction.failed)
            thread->role = (struct polled_role){ROLE_RUNS_AGAIN, now.transaction.frame, 1};
        VEC_PUSH(&seen, now);
    }
    VEC_DEINIT(&finder->transactions);
    finder->transactions = seen;
}

void role_finder_mark(struct role_finder *finder, struct census *census, uint32_t stack_bytes, struct poll *poll)
{
    mark_locks(census, stack_bytes, poll);
    mark_managers(finder, &census->remote, poll);
    mark_transactions(finder, census, poll);
}

void role_finder_deinit(struct role_finder *finder)
{
    map_deinit(&finder->manager_sites);
    VEC_DEINIT(&finder->transactions);
}
