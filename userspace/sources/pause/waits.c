#include "userspace/sources/pause/waits.h"

enum {
    SURE_TICKS = 2,    /* a thread that runs for this many periods is met by a tick */
    RECENT_TICKS = 50, /* a thread that has had none for longer has stopped, even on a busy machine */
};

static void sighting_deinit(struct sighting *sighting)
{
    VEC_DEINIT(&sighting->frames);
    free(sighting->label);
}

static void forget_sightings(struct late_thread *thread)
{
    VEC_FOR_EACH (sighting, &thread->sightings)
        sighting_deinit(sighting);
    VEC_DEINIT(&thread->sightings);
    thread->until_ns = 0;
}

void waits_deinit(struct waits *waits)
{
    VEC_FOR_EACH (thread, &waits->threads) {
        forget_sightings(thread);
        if (thread->asleep)
            sighting_deinit(&thread->sleep);
    }
    VEC_DEINIT(&waits->threads);
}

void waits_request(struct waits *waits, uint64_t time_ns)
{
    waits->requested_ns = waits->requested_ns ?: time_ns;
}

static struct late_thread *find_thread(struct waits *waits, uint32_t os_thread)
{
    VEC_FOR_EACH (thread, &waits->threads)
        if (thread->os_thread == os_thread)
            return thread;
    return NULL;
}

/* NULL, with the sighting freed, if there are too many. */
static struct late_thread *thread_of(struct waits *waits, struct sighting *sighting)
{
    struct late_thread *thread = find_thread(waits, sighting->os_thread);
    if (thread)
        return thread;
    if (waits->threads.count == WAITS_MAX_THREADS) {
        sighting_deinit(sighting);
        return NULL;
    }
    VEC_PUSH(&waits->threads, (struct late_thread){.os_thread = sighting->os_thread});
    return &waits->threads.items[waits->threads.count - 1];
}

/* Of each two, one takes the weight of both, with a chance in proportion to its own. */
static void halve(struct waits *waits, struct late_thread *thread)
{
    struct sighting *items = thread->sightings.items;
    thread->sightings.count /= 2;
    for (size_t i = 0; i < thread->sightings.count; i++) {
        struct sighting *pair = items + 2 * i;
        uint64_t both_ns = pair[0].weight_ns + pair[1].weight_ns;
        bool second = erand48(waits->random_state) * (double)both_ns >= (double)pair[0].weight_ns;
        sighting_deinit(&pair[!second]);
        items[i] = pair[second];
        items[i].weight_ns = both_ns;
    }
}

static void keep(struct waits *waits, struct late_thread *thread, struct sighting sighting, uint64_t until_ns)
{
    if (thread->sightings.count == WAITS_MAX_SIGHTINGS)
        halve(waits, thread);
    VEC_PUSH(&thread->sightings, sighting);
    thread->until_ns = MAX(thread->until_ns, until_ns);
}

static void wake(struct waits *waits, struct late_thread *thread, uint64_t time_ns)
{
    if (!thread->asleep)
        return;
    struct sighting sleep = thread->sleep;
    uint64_t start_ns = MAX(sleep.time_ns, waits->requested_ns);
    thread->asleep = false;
    if (!waits->requested_ns || time_ns <= start_ns) {
        sighting_deinit(&sleep);
        return;
    }
    sleep.time_ns = time_ns;
    sleep.weight_ns = time_ns - start_ns;
    keep(waits, thread, sleep, time_ns);
}

/* For a sleep whose end was lost. */
static void forget_sleep(struct late_thread *thread)
{
    if (thread->asleep)
        sighting_deinit(&thread->sleep);
    thread->asleep = false;
}

void waits_add_tick(struct waits *waits, struct sighting tick)
{
    struct late_thread *thread = thread_of(waits, &tick);
    if (!thread)
        return;
    /* On average it ran on for half of the time between its ticks, which is longer if it shares its CPU. */
    uint64_t since_ns = tick.time_ns - MIN(tick.time_ns, waits->requested_ns);
    uint64_t gap_ns = thread->tick_count++ ? since_ns / thread->tick_count : 0;
    keep(waits, thread, tick, tick.time_ns + MAX(gap_ns, tick.weight_ns) / 2);
}

void waits_add_sleep(struct waits *waits, struct sighting sleep)
{
    struct late_thread *thread = thread_of(waits, &sleep);
    if (!thread)
        return;
    forget_sleep(thread);
    thread->asleep = true;
    thread->sleep = sleep;
}

void waits_wake(struct waits *waits, uint32_t os_thread, uint64_t time_ns)
{
    struct late_thread *thread = find_thread(waits, os_thread);
    if (thread)
        wake(waits, thread, time_ns);
}

bool waits_goes_on(const struct waits *waits, uint64_t time_ns, uint64_t tick_ns)
{
    if (!waits->requested_ns || time_ns <= waits->requested_ns)
        return false;
    VEC_FOR_EACH (thread, &waits->threads)
        if (thread->asleep || (thread->until_ns && thread->until_ns + RECENT_TICKS * tick_ns >= time_ns))
            return true;
    return false;
}

/* Gives how much it charged, which is at most `most_ns`. */
static uint64_t charge_thread(const struct late_thread *thread, uint64_t start_ns, uint64_t end_ns, uint64_t most_ns,
                              struct wait_visitor visitor)
{
    uint64_t seen_ns = 0;
    VEC_FOR_EACH (sighting, &thread->sightings)
        seen_ns += sighting->time_ns >= start_ns ? sighting->weight_ns : 0;
    if (!seen_ns)
        return 0;
    /* It may have waited for a CPU between its ticks, and was late all the while. */
    uint64_t total_ns = MIN(MAX(seen_ns, MIN(thread->until_ns, end_ns) - start_ns), most_ns), left_ns = total_ns;
    VEC_FOR_EACH (sighting, &thread->sightings) {
        if (sighting->time_ns < start_ns || !seen_ns)
            continue;
        uint64_t ns = (uint64_t)((unsigned __int128)left_ns * sighting->weight_ns / seen_ns);
        seen_ns -= sighting->weight_ns;
        left_ns -= ns;
        if (ns)
            visitor.charge(visitor.context, sighting, ns);
    }
    return total_ns;
}

void waits_settle(struct waits *waits, uint64_t start_ns, uint64_t end_ns, uint64_t tick_ns,
                  struct wait_visitor visitor)
{
    const struct late_thread *latest = NULL;
    VEC_FOR_EACH (thread, &waits->threads)
        if (!latest || thread->until_ns > latest->until_ns)
            latest = thread;
    uint64_t wait_ns = end_ns - start_ns;
    uint64_t charged_ns = latest ? charge_thread(latest, start_ns, end_ns, wait_ns + waits->pooled_ns, visitor) : 0;

    /* A long stretch without a tick is no bad luck: the last thread had no CPU. */
    bool sure = wait_ns >= charged_ns + SURE_TICKS * tick_ns;
    uint64_t unexplained_ns = sure ? wait_ns - charged_ns : 0;
    waits->pooled_ns += wait_ns - charged_ns - unexplained_ns;
    if (waits->pooled_ns > WAITS_POOLED_TICKS * tick_ns) {
        unexplained_ns += waits->pooled_ns / 2;
        waits->pooled_ns -= waits->pooled_ns / 2;
    }
    if (unexplained_ns)
        visitor.charge(visitor.context, NULL, unexplained_ns);

    /* No thread has a capability during a collection, so none still sleeps with one. */
    waits_deinit(waits);
    waits->requested_ns = 0;
}
