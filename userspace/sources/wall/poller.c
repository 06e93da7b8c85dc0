#include "userspace/sources/wall/poller.h"

#include "userspace/system/threads.h"
#include "userspace/system/units.h"

#include <stdatomic.h>
#include <sys/resource.h>

enum {
    /* It rests this many times as long as it worked. The polls that it leaves out add to the next one's weight. */
    REST_FACTOR = 19,
    POLLS_AVERAGED = 32,
    FIRST_RETRY_NS = 50000,
    LAST_POLL_MS = 100,
    MAX_COPY_TRIES = 3,
    MAX_QUEUED_THREADS = 4096,
};

struct watched {
    uint64_t start_ns;
    struct census census;
    uint64_t owed_ns;
    uint64_t collections_when_due;
    size_t threads_last_seen;
    bool tried, delayed;
};

struct poller {
    uint64_t period_ns;
    uint32_t stack_bytes;
    unsigned short random_state[3];
    pthread_t thread;
    bool running;

    pthread_mutex_t watch_lock; /* the thread holds it, except while it sleeps */
    pthread_cond_t stopped;
    bool stopping;
    VEC(struct watched *) watched;

    pthread_mutex_t queue_lock;
    struct poll *oldest, *newest;
    atomic_size_t queued_threads;
};

void poll_destroy(struct poll *poll)
{
    VEC_FOR_EACH (thread, &poll->threads)
        thread_copy_deinit(&thread->copy);
    VEC_DEINIT(&poll->threads);
    free(poll);
}

static void add_running_threads(struct watched *watched, struct poll *poll)
{
    struct remote *remote = &watched->census.remote;
    VEC_FOR_EACH (capability, &watched->census.capabilities) {
        struct polled_thread thread = {.weight_ns = watched->owed_ns};
        uint64_t address;
        if (remote_word(remote, *capability + RTS_CAP_CURRENT_TSO, &address) &&
            thread_copy_init(&thread.copy, remote, address, 0) && thread.copy.waiting.state == STATE_RUNNING)
            VEC_PUSH(&poll->threads, thread);
    }
}

/* False if the collector has moved one. */
static bool add_other_threads(struct poller *poller, struct watched *watched, struct poll *poll)
{
    struct census *census = &watched->census;
    size_t count = census_count(census), chosen = MIN(count, POLLER_THREADS_A_POLL), running = poll->threads.count;
    for (size_t i = 0; i < chosen; i++) {
        /* One from each of `chosen` equal stretches. */
        size_t first = i * count / chosen, stretch = (i + 1) * count / chosen - first;
        struct census_entry entry = census_entry(census, first + (size_t)nrand48(poller->random_state) % stretch);
        bool counted = false;
        for (size_t j = 0; j < running; j++)
            counted |= poll->threads.items[j].copy.id == entry.id;
        struct polled_thread thread = {.weight_ns = watched->owed_ns * stretch};
        if (counted)
            continue;
        bool same = thread_copy_init(&thread.copy, &census->remote, entry.address, poller->stack_bytes) &&
                    thread.copy.id == entry.id;
        VEC_PUSH(&poll->threads, thread);
        if (!same)
            return false;
    }
    return true;
}

/* The state stands as it was first seen. Only a stack that changed under the copy is given up. */
static void drop_changed_stacks(struct watched *watched, struct poll *poll)
{
    remote_forget(&watched->census.remote);
    VEC_FOR_EACH (thread, &poll->threads)
        if (thread->copy.slices.count && !thread_copy_is_current(&thread->copy, &watched->census.remote))
            thread_copy_deinit(&thread->copy);
}

static void send(struct poller *poller, struct poll *poll)
{
    pthread_mutex_lock(&poller->queue_lock);
    *(poller->newest ? &poller->newest->next : &poller->oldest) = poll;
    poller->newest = poll;
    poller->queued_threads += poll->threads.count;
    pthread_mutex_unlock(&poller->queue_lock);
}

static struct poll *create_poll(const struct watched *watched)
{
    struct poll *poll = xmalloc(sizeof(*poll));
    *poll = (struct poll){.pid = watched->census.pid, .process_start_ns = watched->start_ns, .time_ns = monotonic_ns()};
    return poll;
}

static enum census_result try_poll(struct poller *poller, struct watched *watched)
{
    enum census_result result = census_take(&watched->census);
    if (result != CENSUS_TAKEN)
        return result;
    struct poll *poll = create_poll(watched);
    poll->after_collection = watched->delayed && census_collections(&watched->census) != watched->collections_when_due;
    remote_forget(&watched->census.remote);
    add_running_threads(watched, poll);
    if (!add_other_threads(poller, watched, poll)) {
        poll_destroy(poll);
        return CENSUS_BUSY;
    }
    drop_changed_stacks(watched, poll);
    watched->threads_last_seen = census_count(&watched->census);
    send(poller, poll);
    return CENSUS_TAKEN;
}

/* Says whether any process is still owed a poll. */
static bool poll_all(struct poller *poller)
{
    bool any = false;
    VEC_FOR_EACH (each, &poller->watched) {
        struct watched *watched = *each;
        if (!watched->owed_ns || poller->queued_threads > MAX_QUEUED_THREADS)
            continue;
        if (!watched->tried) {
            watched->tried = true;
            watched->collections_when_due = census_collections(&watched->census);
            watched->delayed = census_check(&watched->census) == CENSUS_BUSY;
        }
        enum census_result result = CENSUS_BUSY;
        for (int i = 0; i < MAX_COPY_TRIES && result == CENSUS_BUSY; i++)
            result = try_poll(poller, watched);
        if (result != CENSUS_BUSY)
            watched->owed_ns = watched->tried = 0;
        any |= result == CENSUS_BUSY;
    }
    return any;
}

static void sleep_until(struct poller *poller, uint64_t time_ns)
{
    struct timespec until = {(time_t)(time_ns / NS_PER_SECOND), (long)(time_ns % NS_PER_SECOND)};
    while (!poller->stopping && !pthread_cond_clockwait(&poller->stopped, &poller->watch_lock, CLOCK_MONOTONIC, &until))
        continue;
}

static uint64_t own_cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

static uint64_t rest_end_ns(uint64_t begun_ns, uint64_t cost_ns)
{
    return begun_ns + (REST_FACTOR + 1) * cost_ns;
}

/* Polls once more for the time that is still owed, and counts what stays unseen. */
static void settle(struct poller *poller, uint64_t owed_since_ns)
{
    uint64_t end_ns = monotonic_ns();
    VEC_FOR_EACH (watched, &poller->watched) {
        uint64_t owed_ns = (*watched)->owed_ns + (end_ns - MIN(end_ns, owed_since_ns));
        (*watched)->owed_ns = owed_ns > poller->period_ns ? owed_ns : 0;
    }
    for (long wait_ns = FIRST_RETRY_NS; poll_all(poller) && monotonic_ns() < end_ns + LAST_POLL_MS * NS_PER_MS;
         wait_ns += wait_ns / 4)
        nanosleep(&(struct timespec){.tv_nsec = wait_ns}, NULL);
    VEC_FOR_EACH (watched, &poller->watched) {
        if (!(*watched)->owed_ns)
            continue;
        struct poll *poll = create_poll(*watched);
        poll->unseen_ns = (*watched)->owed_ns * MAX((*watched)->threads_last_seen, 1);
        send(poller, poll);
    }
}

/* Each poll falls at a random point of its period, so that no program keeps step with them. */
static void *run(void *context)
{
    struct poller *poller = context;
    const uint64_t period_ns = poller->period_ns;
    uint64_t mean_cost_ns = 0;
    /* If it waited for a CPU, it would look late just when the target is busy. */
    setpriority(PRIO_PROCESS, (id_t)gettid(), -20);
    pthread_mutex_lock(&poller->watch_lock);
    uint64_t first = monotonic_ns() / period_ns + 1;
    for (uint64_t next = first;;) {
        sleep_until(poller, next * period_ns + (uint64_t)nrand48(poller->random_state) % period_ns);
        if (poller->stopping)
            break;
        uint64_t begun_ns = monotonic_ns(), cpu_ns = own_cpu_ns();
        next = MAX(next, begun_ns / period_ns) + 1;
        VEC_FOR_EACH (watched, &poller->watched)
            (*watched)->owed_ns += (next - first) * period_ns;
        first = next;
        /* It retries through its rest, as a collection in that time would spoil the lists that it has read so far. */
        uint64_t give_up_ns = MAX(next, rest_end_ns(begun_ns, mean_cost_ns) / period_ns) * period_ns;
        for (uint64_t wait_ns = FIRST_RETRY_NS;
             !poller->stopping && poll_all(poller) && monotonic_ns() + wait_ns < give_up_ns; wait_ns += wait_ns / 2)
            sleep_until(poller, monotonic_ns() + wait_ns);
        /* A mean: a rest that depended on what this poll saw would move time from one state to the next. */
        mean_cost_ns = (mean_cost_ns * (POLLS_AVERAGED - 1) + own_cpu_ns() - cpu_ns) / POLLS_AVERAGED;
        next = MAX(next, rest_end_ns(begun_ns, mean_cost_ns) / period_ns);
    }
    settle(poller, first * period_ns);
    pthread_mutex_unlock(&poller->watch_lock);
    return NULL;
}

struct error *poller_start(uint64_t period_ns, uint32_t stack_bytes, struct poller **result)
{
    SCOPED_FREE struct poller *poller = xmalloc(sizeof(*poller));
    *poller = (struct poller){.period_ns = period_ns,
                              .stack_bytes = stack_bytes,
                              .watch_lock = PTHREAD_MUTEX_INITIALIZER,
                              .stopped = PTHREAD_COND_INITIALIZER,
                              .queue_lock = PTHREAD_MUTEX_INITIALIZER,
                              .running = true};
    memcpy(poller->random_state, &(uint64_t){monotonic_ns()}, sizeof(poller->random_state));
    int errnum = thread_start(&poller->thread, run, poller);
    if (errnum)
        return error_from_errno(errnum, "cannot start the thread that samples wall-clock time");
    *result = TAKE_POINTER(poller);
    return NULL;
}

void poller_stop(struct poller *poller)
{
    if (!poller || !poller->running)
        return;
    pthread_mutex_lock(&poller->watch_lock);
    poller->stopping = true;
    pthread_cond_signal(&poller->stopped);
    pthread_mutex_unlock(&poller->watch_lock);
    pthread_join(poller->thread, NULL);
    poller->running = false;
}

void poller_destroy(struct poller *poller)
{
    if (!poller)
        return;
    poller_stop(poller);
    while (poller->watched.count)
        poller_unwatch(poller, poller->watched.items[0]->census.pid);
    VEC_DEINIT(&poller->watched);
    for (struct poll *poll; (poll = poller_take(poller, UINT64_MAX));)
        poll_destroy(poll);
    free(poller);
}

void poller_unwatch(struct poller *poller, pid_t pid)
{
    pthread_mutex_lock(&poller->watch_lock);
    for (size_t i = poller->watched.count; i--;) {
        struct watched *watched = poller->watched.items[i];
        if (watched->census.pid != pid)
            continue;
        poller->watched.items[i] = poller->watched.items[--poller->watched.count];
        census_deinit(&watched->census);
        free(watched);
    }
    pthread_mutex_unlock(&poller->watch_lock);
}

bool poller_watch(struct poller *poller, pid_t pid, uint64_t process_start_ns, const struct file_info *runtime,
                  uint64_t load_bias)
{
    poller_unwatch(poller, pid);
    if (poller->watched.count >= POLLER_MAX_PROCESSES)
        return false;
    struct watched *watched = xcalloc(1, sizeof(*watched));
    watched->start_ns = process_start_ns;
    census_init(&watched->census, pid, runtime, load_bias);
    pthread_mutex_lock(&poller->watch_lock);
    VEC_PUSH(&poller->watched, watched);
    pthread_mutex_unlock(&poller->watch_lock);
    return true;
}

struct poll *poller_take(struct poller *poller, uint64_t time_ns)
{
    pthread_mutex_lock(&poller->queue_lock);
    struct poll *poll = poller->oldest && poller->oldest->time_ns <= time_ns ? poller->oldest : NULL;
    if (poll) {
        poller->oldest = TAKE_POINTER(poll->next);
        poller->newest = poller->oldest ? poller->newest : NULL;
        poller->queued_threads -= poll->threads.count;
    }
    pthread_mutex_unlock(&poller->queue_lock);
    return poll;
}
