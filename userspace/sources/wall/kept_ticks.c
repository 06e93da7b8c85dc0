#include "userspace/sources/wall/kept_ticks.h"

#include "base/text.h"

enum {
    /* Minutes without a look, for one busy thread. The time of any more is [unsampled]. */
    MAX_KEPT_TICKS = 16384
};

/* A thread in a safe call uses a CPU too, but the looks show that as [foreign call], and the two must not mix. */
static const struct snapshot_thread *busy_thread(const struct walked_snapshot *tick)
{
    const struct stack *stack = tick->stack;
    if (stack->activity == ACTIVITY_GC)
        return stack->caller_count && tick->snapshot->thread_count ? tick->snapshot->threads : NULL;
    return stack->thread && stack->thread->role == THREAD_RUNNING ? stack->thread : NULL;
}

static void note_busy(struct kept_ticks *ticks, uint64_t thread, enum activity activity, uint64_t time_ns)
{
    uint64_t *collected_ns = map_upsert(&ticks->busy_threads, thread, NULL);
    if (activity == ACTIVITY_GC)
        *collected_ns = time_ns;
}

void kept_ticks_offer(struct kept_ticks *ticks, const struct wall_schedule *schedule,
                      const struct walked_snapshot *tick)
{
    const struct record_header *header = tick->snapshot->header;
    const struct snapshot_thread *thread = busy_thread(tick);
    uint64_t id, first = wall_period_after(schedule, header->time_ns),
                 end = wall_period_after(schedule, header->time_ns + header->weight);
    if (!thread || !tick->layout || !snapshot_tso_field(thread, tick->layout->tso_id, 4, &id) ||
        MAX(ticks->list.count, ticks->busy_threads.count) >= MAX_KEPT_TICKS)
        return;
    note_busy(ticks, id, tick->stack->activity, header->time_ns);
    if (first == end)
        return;
    struct kept_tick kept = {.first_period = first,
                             .end_period = end,
                             .time_ns = header->time_ns,
                             .os_thread = header->tid,
                             .thread = (uint32_t)id,
                             .capability = tick->capability,
                             .activity = tick->stack->activity};
    if (thread->label && tick->layout->tso_label)
        text_clean(memcpy(kept.label, thread->label, thread->label_length));
    if (kept.activity == ACTIVITY_GC) {
        VEC_PUSH(&kept.frames, MARKER_GC);
    } else {
        kept.walk_end = tick->stack->end;
        VEC_FOR_EACH (address, &tick->stack->frames)
            VEC_PUSH(&kept.frames, *address);
    }
    VEC_PUSH(&ticks->list, kept);
}

void kept_ticks_drop_before(struct kept_ticks *ticks, uint64_t period)
{
    size_t count = 0;
    VEC_FOR_EACH (tick, &ticks->list) {
        if (tick->end_period > period)
            ticks->list.items[count++] = *tick;
        else
            VEC_DEINIT(&tick->frames);
    }
    ticks->list.count = count;
    map_clear(&ticks->busy_threads);
    VEC_FOR_EACH (tick, &ticks->list)
        note_busy(ticks, tick->thread, tick->activity, tick->time_ns);
}

void kept_ticks_deinit(struct kept_ticks *ticks)
{
    kept_ticks_drop_before(ticks, UINT64_MAX);
    VEC_DEINIT(&ticks->list);
    map_deinit(&ticks->busy_threads);
}
