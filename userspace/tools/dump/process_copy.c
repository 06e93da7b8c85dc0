#include "userspace/tools/dump/process_copy.h"

#include "userspace/heap/annotation.h"
#include "userspace/heap/locks.h"
#include "userspace/system/sleeper.h"

/* The more threads there are, the less is copied of each, which bounds the pause. */
enum {
    ALL_STACKS_BYTES = 64 << 20,
    MOST_STACK_BYTES = 256 << 10,
    LEAST_STACK_BYTES = 2 << 10,
    ALL_C_STACKS_BYTES = 4 << 20,
    MOST_C_STACK_BYTES = 64 << 10,
    MAX_LOCKS = 16,
    MAX_THREADS_SEARCHED = 20000, /* for all their holders */
    PAGE_BYTES = 4096,
    RED_ZONE_BYTES = 128,
};

static void forget_copy(struct process_copy *copied)
{
    VEC_FOR_EACH (thread, &copied->threads) {
        thread_copy_deinit(&thread->copy);
        VEC_FOR_EACH (text, &thread->annotations)
            free(*text);
        VEC_DEINIT(&thread->annotations);
    }
    VEC_DEINIT(&copied->threads);
    VEC_FOR_EACH (thread, &copied->os_threads)
        buffer_deinit(&thread->stack);
    VEC_DEINIT(&copied->os_threads);
    map_deinit(&copied->hosts);
    copied->threads_pending = false;
}

void process_copy_deinit(struct process_copy *copied)
{
    forget_copy(copied);
    held_heap_deinit(&copied->held);
}

void process_copy_prepare(struct process_copy *copied)
{
    forget_copy(copied);
    /* In the pause, only the threads that are new or have moved since need listing. */
    if (census_take(copied->census) != CENSUS_NOT_FOUND)
        held_heap_prepare(&copied->held, copied->census);
}

static void copy_os_thread(struct process_copy *copied, const struct paused_thread *paused, size_t bytes)
{
    struct copied_os_thread thread = {.paused = *paused, .stack_address = paused->registers.rsp - RED_ZONE_BYTES};
    while (thread.stack.length < bytes) {
        uint64_t address = thread.stack_address + thread.stack.length;
        size_t piece = PAGE_BYTES - address % PAGE_BYTES;
        if (!proc_read_memory(copied->census->pid, address, piece, buffer_reserve(&thread.stack, piece)))
            break;
        thread.stack.length += piece;
    }
    VEC_PUSH(&copied->os_threads, thread);
}

/* A threaded runtime's Task starts with the thread pointer of its OS thread. The plain one has one Task, the main
 * thread's. */
static uint64_t os_thread_of(const struct process_copy *copied, uint64_t task)
{
    uint64_t pointer;
    if (!copied->census->remote.threaded)
        return (uint64_t)proc_live_thread(copied->census->pid);
    if (!remote_word(&copied->census->remote, task, &pointer) || !pointer)
        return 0;
    VEC_FOR_EACH (thread, &copied->os_threads)
        if (thread->paused.thread_pointer == pointer)
            return (uint64_t)thread->paused.tid;
    pid_t own_tid = sleeper_own_tid_at(copied->census->pid, pointer);
    VEC_FOR_EACH (thread, &copied->os_threads)
        if (own_tid && thread->paused.sleeper_tid == own_tid)
            return (uint64_t)thread->paused.tid;
    return 0;
}

/*
 * Finds the thread that each OS thread works for. With callbacks one has several calls under way, and its C frames are
 * those of the innermost, which no other call follows.
 */
static void find_hosts(const struct process_copy *copied, struct map *hosts)
{
    struct remote *remote = &copied->census->remote;
    SCOPED_MAP struct map outer_calls = {0}, calls = {0}, running = {0};
    VEC_FOR_EACH (capability, &copied->census->capabilities) {
        uint64_t thread, task, call, previous;
        if (remote_word(remote, *capability + RTS_CAP_CURRENT_TSO, &thread) && thread &&
            remote_word(remote, *capability + RTS_CAP_RUNNING_TASK, &task)) {
            *map_upsert(hosts, thread, NULL) = os_thread_of(copied, task);
            map_upsert(&running, task, NULL);
        }
        bool more = remote_word(remote, *capability + RTS_CAP_SUSPENDED_CALLS, &call);
        for (; more && call && !map_find(&calls, call) && calls.count < CENSUS_MAX_THREADS;
             more = remote_word(remote, call + RTS_INCALL_NEXT, &call)) {
            map_upsert(&calls, call, NULL);
            if (remote_word(remote, call + RTS_INCALL_PREVIOUS, &previous))
                map_upsert(&outer_calls, previous, NULL);
        }
    }
    MAP_FOR_EACH (call, &calls) {
        uint64_t thread, task;
        if (!map_find(&outer_calls, call->key) && remote_word(remote, call->key + RTS_INCALL_SUSPENDED_TSO, &thread) &&
            remote_word(remote, call->key + RTS_INCALL_TASK, &task) && !map_find(&running, task))
            *map_upsert(hosts, thread, NULL) = os_thread_of(copied, task);
    }
}

static void copy_annotations(const struct process_copy *copied, struct remote *remote, struct copied_thread *thread)
{
    /* The profiling way gives the frame an object's long header, with a cost centre where the annotation would be. */
    size_t header_words = remote->layout.header_bytes / sizeof(uint64_t);
    VEC_FOR_EACH (slice, &thread->copy.slices)
        for (size_t i = 0; i < slice->count; i++)
            if (slice->words[i] - copied->code_start < copied->code_end - copied->code_start &&
                closure_table_at(remote, slice->words[i]).type == CLOSURE_ANN_FRAME)
                VEC_PUSH(&thread->annotations, i + header_words < slice->count
                                                   ? annotation_text(remote, slice->words[i + header_words])
                                                   : NULL);
}

/* Threads that run come last, as their stale words may still show a lock that was handed on. */
static uint32_t holder_of(const struct process_copy *copied, struct remote *remote, struct lock lock, size_t *searched)
{
    for (int running = 0; running <= 1; running++) {
        VEC_FOR_EACH (thread, &copied->threads) {
            if ((thread->copy.waiting.state == STATE_RUNNING) != running)
                continue;
            if (++*searched > MAX_THREADS_SEARCHED)
                return 0;
            enum lock_hold hold = lock_find_hold(remote, lock, &thread->copy, &(uint32_t){0});
            if (hold != LOCK_NOT_HELD)
                return hold == LOCK_HELD ? thread->copy.id : 0;
        }
    }
    return 0;
}

static void find_holders(struct process_copy *copied, struct remote *remote)
{
    SCOPED_MAP struct map holders = {0};
    size_t searched = 0;
    VEC_FOR_EACH (thread, &copied->threads) {
        struct lock lock;
        if (holders.count < MAX_LOCKS && !map_find(&holders, thread->copy.waiting.objects[0]) &&
            lock_is_awaited(remote, &thread->copy, &lock))
            *map_upsert(&holders, lock.mvar, NULL) = holder_of(copied, remote, lock, &searched);
    }
    VEC_FOR_EACH (thread, &copied->threads) {
        struct waiting *waiting = &thread->copy.waiting;
        const uint64_t *holder = waiting->state == STATE_MVAR ? map_find(&holders, waiting->objects[0]) : NULL;
        if (holder)
            waiting->other_thread = (uint32_t)*holder;
    }
}

static void copy_threads(struct process_copy *copied, struct remote *remote)
{
    struct census *census = copied->census;
    size_t count = census_count(census);
    VEC_RESERVE(&copied->threads, count);
    for (size_t i = 0; i < count; i++) {
        struct copied_thread thread = {0};
        bool read = thread_copy_init(&thread.copy, remote, census_entry(census, i).address,
                                     MIN(MAX(ALL_STACKS_BYTES / count, LEAST_STACK_BYTES), MOST_STACK_BYTES));
        /* A thread that was listed before the pause may have moved to a capability that nothing was read of. */
        if (!read || !census_has_capability(census, thread.copy.capability_address)) {
            thread_copy_deinit(&thread.copy);
            census_forget_threads(census);
            copied->result = CENSUS_BUSY;
            return;
        }
        if (thread.copy.waiting.state == STATE_FINISHED)
            continue;
        const uint64_t *host = map_find(&copied->hosts, thread.copy.address);
        thread.os_thread = host ? (pid_t)*host : 0;
        copy_annotations(copied, remote, &thread);
        VEC_PUSH(&copied->threads, thread);
    }
    find_holders(copied, remote);
}

static void take_copy(void *context, const paused_threads *paused)
{
    struct process_copy *copied = context;
    forget_copy(copied);
    copied->collections = census_collections(copied->census);
    copied->result = census_take(copied->census);
    if (copied->result != CENSUS_TAKEN)
        return;
    VEC_FOR_EACH (thread, paused)
        copy_os_thread(copied, thread, MIN(MAX(ALL_C_STACKS_BYTES / paused->count, PAGE_BYTES), MOST_C_STACK_BYTES));
    find_hosts(copied, &copied->hosts);
    copied->threads_pending = held_heap_take(&copied->held, copied->census);
    if (!copied->threads_pending)
        copy_threads(copied, &copied->census->remote);
}

void process_copy_finish(struct process_copy *copied)
{
    if (copied->threads_pending)
        copy_threads(copied, &copied->held.remote);
    copied->threads_pending = false;
}

/* Keeps only the stacks that cannot have changed while they were copied. The rest show as incomplete. */
static void drop_what_ran(void *context, const paused_threads *paused)
{
    struct process_copy *copied = context;
    struct remote *remote = &copied->census->remote;
    process_copy_finish(copied);
    SCOPED_MAP struct map unmoved = {0};
    VEC_FOR_EACH (thread, paused)
        map_upsert(&unmoved, (uint64_t)thread->tid, NULL);
    remote_forget(remote);
    VEC_FOR_EACH (thread, &copied->threads) {
        if (map_find(&unmoved, (uint64_t)thread->os_thread))
            continue;
        thread->os_thread = 0;
        if (!thread_copy_is_current(&thread->copy, remote))
            thread->copy.slices.count = 0;
    }
    if (copied->result == CENSUS_TAKEN)
        copied->result = census_check(copied->census);
    if (copied->result == CENSUS_TAKEN && census_collections(copied->census) != copied->collections)
        copied->result = CENSUS_BUSY;
}

struct pause_observer process_copy_observer(struct process_copy *copied)
{
    return (struct pause_observer){.look = take_copy, .recheck = drop_what_ran, .context = copied};
}
