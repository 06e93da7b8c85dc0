#include "userspace/sources/wall/poller.h"

#include "userspace/sources/wall/roles.h"
#include "userspace/system/threads.h"
#include "userspace/system/units.h"

#include <stdatomic.h>
#include <sys/resource.h>

enum {
    /* It rests this many times as long as it worked. The polls that it leaves out add to the next one's weight. */
    REST_FACTOR = 19,
    POLLS_AVERAGED = 32,
    /* A look that is kept from its instant for longer does not stand for it. Waking a thread takes up to half this. */
    MAX_LATENESS_NS = 500000,
    FIRST_RETRY_NS = 50000,
    USUAL_RETRY_NS = 300000,
    RETRIES_IN_A_LONG_WAIT = 64, /* each time that its length doubles, roughly */
    LAST_POLL_MS = 100,
    MAX_COPY_TRIES = 3,
    MAX_QUEUED_THREADS = 4096,
};

/* A look that is due, and has not succeeded yet. */
struct pending_look {
    uint64_t due_period;            /* 0 if there is none */
    uint64_t end_period;            /* after the latest that has fallen due since */
    uint64_t busy_end_period;       /* end_period when the runtime was last seen busy */
    uint64_t expected_ns, cpu_ns;   /* when the poller should have come, and its own CPU time then */
    uint64_t collections;           /* when it was first tried */
    unsigned rounds, spoilt_rounds; /* of tries; the latter lost a race with the program */
    bool held_up_at_once, held_up;
};

struct watched {
    uint64_t start_ns;
    struct census census;
    uint64_t first_period; /* that no poll stands for yet */
    struct pending_look pending;
    struct map fingerprints; /* by the id of each thread in the previous look */
    struct map since_ns;     /* likewise: when its fingerprint was first seen */
    struct role_finder roles;
};

struct poller {
    struct wall_schedule schedule;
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

/* Nearly every thread that runs allocates, if only to wait again. Ticks give away the others. */
static uint64_t fingerprint_of(const struct thread_copy *copy)
{
    uint64_t parts[] = {(uint64_t)copy->allocated_bytes, copy->waiting.why_blocked,
                        copy->waiting.state == STATE_RUNNING};
    return strings_hash(parts, sizeof(parts));
}

static void add_running_threads(struct watched *watched, struct poll *poll)
{
    struct remote *remote = &watched->census.remote;
    VEC_FOR_EACH (capability, &watched->census.capabilities) {
        struct polled_thread thread = {.stands_for = 1};
        uint64_t address;
        if (remote_word(remote, *capability + RTS_CAP_CURRENT_TSO, &address) &&
            thread_copy_init(&thread.copy, remote, address, 0) && thread.copy.waiting.state == STATE_RUNNING)
            VEC_PUSH(&poll->threads, thread);
    }
}

static size_t stretch_count(const struct census *census)
{
    return MIN(census_count(census), POLLER_THREADS_A_POLL);
}

/* Picks a thread from one of the equal stretches of the census: one in `preferred`, or else any. */
static struct census_entry pick_thread(struct poller *poller, const struct census *census, size_t stretch,
                                       const struct map *preferred, size_t *length)
{
    size_t count = census_count(census), first = stretch * count / stretch_count(census);
    *length = (stretch + 1) * count / stretch_count(census) - first;
    for (size_t i = first; preferred && i < first + *length; i++)
        if (map_find(preferred, census_entry(census, i).id))
            return census_entry(census, i);
    return census_entry(census, first + (size_t)nrand48(poller->random_state) % *length);
}

/* False if the collector has moved one. A late look can vouch only for threads that it has seen before. */
static bool add_other_threads(struct poller *poller, struct watched *watched, bool late, struct poll *poll)
{
    struct census *census = &watched->census;
    size_t running = poll->threads.count;
    for (size_t i = 0; i < stretch_count(census); i++) {
        struct polled_thread thread = {0};
        struct census_entry entry =
            pick_thread(poller, census, i, late ? &watched->fingerprints : NULL, &thread.stands_for);
        bool counted = false;
        for (size_t j = 0; j < running; j++)
            counted |= poll->threads.items[j].copy.id == entry.id;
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

static void forget_threads(struct watched *watched)
{
    map_clear(&watched->fingerprints);
    map_clear(&watched->since_ns);
}

static void remember_thread(struct watched *watched, const struct thread_copy *copy, uint64_t since_ns)
{
    *map_upsert(&watched->fingerprints, copy->id, NULL) = fingerprint_of(copy);
    *map_upsert(&watched->since_ns, copy->id, NULL) = since_ns;
}

/*
 * Marks the threads that are unchanged since before `due_ns`, and remembers these for the next look. To match the
 * previous look is not enough: if ghcprof was held up in the middle of that one, both came after the instant.
 */
static void compare_threads(struct watched *watched, struct poll *poll, uint64_t due_ns)
{
    uint64_t now_ns = monotonic_ns();
    SCOPED_FREE uint64_t *since_ns = xcalloc(poll->threads.count + 1, sizeof(*since_ns));
    for (size_t i = 0; i < poll->threads.count; i++) {
        struct polled_thread *thread = &poll->threads.items[i];
        const uint64_t *before = map_find(&watched->fingerprints, thread->copy.id);
        bool same = before && *before == fingerprint_of(&thread->copy);
        since_ns[i] = same ? *map_upsert(&watched->since_ns, thread->copy.id, NULL) : now_ns;
        thread->unchanged = same && since_ns[i] <= due_ns;
    }
    forget_threads(watched);
    for (size_t i = 0; i < poll->threads.count; i++)
        remember_thread(watched, &poll->threads.items[i].copy, since_ns[i]);
}

/* Without this, one late look after another would see the same few threads of a crowd. */
static void remember_other_threads(struct poller *poller, struct watched *watched)
{
    struct census *census = &watched->census;
    forget_threads(watched);
    for (size_t i = 0, length; i < stretch_count(census); i++) {
        SCOPED(thread_copy_deinit) struct thread_copy copy;
        if (thread_copy_init(&copy, &census->remote, pick_thread(poller, census, i, NULL, &length).address, 0))
            remember_thread(watched, &copy, monotonic_ns());
    }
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

/* The poller's own work is no lateness: it takes as long whatever the threads do meanwhile. */
static bool is_late(const struct pending_look *look)
{
    uint64_t now_ns = monotonic_ns();
    return look->spoilt_rounds > 1 || now_ns > look->expected_ns + (thread_cpu_ns() - look->cpu_ns) + MAX_LATENESS_NS;
}

static enum census_result try_poll(struct poller *poller, struct watched *watched)
{
    const struct pending_look *look = &watched->pending;
    struct census *census = &watched->census;
    enum census_result result = census_take(census);
    if (result != CENSUS_TAKEN)
        return result;
    struct poll *poll = xmalloc(sizeof(*poll));
    *poll = (struct poll){.pid = census->pid,
                          .process_start_ns = watched->start_ns,
                          .time_ns = monotonic_ns(),
                          .thread_count = census_count(census)};
    bool collected = look->held_up_at_once && census_collections(census) != look->collections;
    remote_forget(&census->remote);
    add_running_threads(watched, poll);
    if (!add_other_threads(poller, watched, is_late(look), poll)) {
        poll_destroy(poll);
        return CENSUS_BUSY;
    }
    poll->timing = is_late(look) ? POLL_LATE : look->held_up ? POLL_HELD_UP : POLL_ON_TIME;
    poll->after_collection = collected && poll->timing == POLL_HELD_UP;
    /* An instant that came after the collection was last seen may have come after its end. */
    uint64_t end_period = poll->after_collection ? look->busy_end_period : look->end_period;
    poll->periods = (struct period_range){watched->first_period, look->due_period, end_period};
    watched->pending.end_period = end_period;
    role_finder_mark(&watched->roles, census, poller->stack_bytes, poll);
    compare_threads(watched, poll, wall_instant_ns(&poller->schedule, look->due_period));
    if (poll->timing == POLL_LATE && poll->thread_count > POLLER_THREADS_A_POLL)
        remember_other_threads(poller, watched);
    drop_changed_stacks(watched, poll);
    send(poller, poll);
    return CENSUS_TAKEN;
}

/* No thread moves while the runtime is busy, so a look that follows at once is as good as one at the instant. */
static void excuse_delay(struct pending_look *look, struct census *census)
{
    look->held_up = true;
    look->busy_end_period = look->end_period;
    if (is_late(look) && !(look->held_up_at_once && census_collections(census) == look->collections))
        return;
    look->held_up_at_once |= look->rounds == 1;
    look->expected_ns = monotonic_ns() + USUAL_RETRY_NS;
    look->cpu_ns = thread_cpu_ns();
}

static void try_pending_look(struct poller *poller, struct watched *watched)
{
    struct pending_look *look = &watched->pending;
    if (!look->rounds++)
        look->collections = census_collections(&watched->census);
    if (census_check(&watched->census) == CENSUS_BUSY) {
        excuse_delay(look, &watched->census);
        return;
    }
    enum census_result result = CENSUS_BUSY;
    for (int i = 0; i < MAX_COPY_TRIES && result == CENSUS_BUSY; i++)
        result = try_poll(poller, watched);
    look->spoilt_rounds += result == CENSUS_BUSY;
    if (result == CENSUS_BUSY)
        return;
    /* If no poll was sent, its periods become [unsampled]. */
    watched->first_period = look->end_period;
    *look = (struct pending_look){0};
}

/* Gives how long to wait before trying again, or 0 if no look is pending. */
static uint64_t try_pending_looks(struct poller *poller)
{
    uint64_t latest_period = 0;
    VEC_FOR_EACH (each, &poller->watched) {
        if ((*each)->pending.due_period && poller->queued_threads <= MAX_QUEUED_THREADS)
            try_pending_look(poller, *each);
        latest_period = MAX(latest_period, (*each)->pending.due_period);
    }
    if (!latest_period)
        return 0;
    uint64_t waited_ns = monotonic_ns() - wall_instant_ns(&poller->schedule, latest_period);
    uint64_t longest_ns = MAX(waited_ns / RETRIES_IN_A_LONG_WAIT, (uint64_t)USUAL_RETRY_NS);
    return MIN(MAX(waited_ns / 2, (uint64_t)FIRST_RETRY_NS), longest_ns);
}

/* Makes a look due at each process, for the periods before `end`. It was meant to come at the instant of `period`. */
static void make_looks_due(struct poller *poller, uint64_t period, uint64_t end)
{
    uint64_t cpu_ns = thread_cpu_ns();
    VEC_FOR_EACH (each, &poller->watched) {
        struct watched *watched = *each;
        uint64_t due = MAX(period, watched->first_period);
        if (watched->first_period >= end)
            continue;
        if (!watched->pending.due_period)
            watched->pending = (struct pending_look){.due_period = MIN(due, end - 1),
                                                     .expected_ns = wall_instant_ns(&poller->schedule, due),
                                                     .cpu_ns = cpu_ns};
        watched->pending.end_period = end;
    }
}

static void sleep_until(struct poller *poller, uint64_t time_ns)
{
    struct timespec until = {(time_t)(time_ns / NS_PER_SECOND), (long)(time_ns % NS_PER_SECOND)};
    while (!poller->stopping && !pthread_cond_clockwait(&poller->stopped, &poller->watch_lock, CLOCK_MONOTONIC, &until))
        continue;
}

/* Looks once more, for the periods since the last look. */
static void finish(struct poller *poller, uint64_t period)
{
    uint64_t give_up_ns = monotonic_ns() + LAST_POLL_MS * NS_PER_MS;
    make_looks_due(poller, period, wall_period_after(&poller->schedule, monotonic_ns()));
    for (uint64_t wait_ns; (wait_ns = try_pending_looks(poller)) && monotonic_ns() + wait_ns < give_up_ns;)
        nanosleep(&(struct timespec){.tv_nsec = (long)wait_ns}, NULL);
}

/* Late looks lose time to [unsampled]. The rests keep a real-time thread from taking much. */
static void ask_to_wake_promptly(void)
{
    /* Under this limit, one long look would get ghcprof killed. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_RTTIME, &limit) || limit.rlim_cur != RLIM_INFINITY ||
        pthread_setschedparam(pthread_self(), SCHED_FIFO, &(struct sched_param){.sched_priority = 1}))
        setpriority(PRIO_PROCESS, (id_t)gettid(), -20);
    thread_ask_to_wake_on_time();
}

static void *run(void *context)
{
    struct poller *poller = context;
    uint64_t mean_cost_ns = 0, period = wall_period_after(&poller->schedule, monotonic_ns());
    ask_to_wake_promptly();
    pthread_mutex_lock(&poller->watch_lock);
    for (;;) {
        sleep_until(poller, wall_instant_ns(&poller->schedule, period));
        if (poller->stopping)
            break;
        uint64_t cpu_ns = thread_cpu_ns(), missed = wall_period_after(&poller->schedule, monotonic_ns()) - 1 - period;
        /* Strides go on from where they were. Starting one when a delay ends would tie the looks to its cause. */
        uint64_t stride = 1 + (REST_FACTOR + 1) * mean_cost_ns / poller->schedule.period_ns;
        uint64_t latest = period + missed / stride * stride;
        make_looks_due(poller, period, latest + 1);
        period = latest + wall_vary_stride(stride, (uint64_t)nrand48(poller->random_state));
        /* It retries through its rest, as a collection in that time would spoil the lists that it has read so far. */
        uint64_t give_up_ns = wall_instant_ns(&poller->schedule, period), wait_ns;
        while (!poller->stopping && (wait_ns = try_pending_looks(poller)) && monotonic_ns() + wait_ns < give_up_ns)
            sleep_until(poller, monotonic_ns() + wait_ns);
        /* A mean: a rest that depended on what this poll saw would move time from one state to the next. */
        mean_cost_ns = (mean_cost_ns * (POLLS_AVERAGED - 1) + thread_cpu_ns() - cpu_ns) / POLLS_AVERAGED;
    }
    finish(poller, period);
    pthread_mutex_unlock(&poller->watch_lock);
    return NULL;
}

struct error *poller_start(struct wall_schedule schedule, uint32_t stack_bytes, struct poller **result)
{
    SCOPED_FREE struct poller *poller = xmalloc(sizeof(*poller));
    *poller = (struct poller){.schedule = schedule,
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
    thread_stop(poller->thread, &poller->watch_lock, &poller->stopped, &poller->stopping);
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
        map_deinit(&watched->fingerprints);
        map_deinit(&watched->since_ns);
        role_finder_deinit(&watched->roles);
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
    watched->first_period = wall_period_after(&poller->schedule, monotonic_ns());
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
