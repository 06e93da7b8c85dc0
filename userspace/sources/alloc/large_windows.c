#include "userspace/sources/alloc/large_windows.h"

#include "base/memory.h"

enum {
    SAMPLES_A_WINDOW = 48,
    SHORTEST_WINDOW_BYTES = 1 << 20,
    LONGEST_WINDOW_BYTES = 1 << 30,
    MOST_GROWTH = 4,
    MOST_RETRIES = 4,
    LONGEST_STEP_WINDOWS = 4, /* between the readings on either side of the chosen byte */
    TRAPS_TO_OPEN = 16,       /* what setting and removing the breakpoint is worth */
    SPEED_MARGIN = 32,        /* readings come often enough for a burst that is this much faster than the mean */
    SHORTEST_WAIT_NS = 40000,
};

static uint64_t window_bytes_for(double wanted)
{
    return (uint64_t)MIN(MAX(wanted, (double)SHORTEST_WINDOW_BYTES), (double)LONGEST_WINDOW_BYTES);
}

static void begin_gap(struct large_windows *windows, const struct window_reading *now, uint64_t from)
{
    windows->state = WINDOWS_GAP;
    windows->start = *now;
    windows->start.total = from;
    windows->due = windows->previous_total = now->total;
    windows->gap_bytes = windows->planned_ns = windows->retries = 0;
}

void large_windows_begin(struct large_windows *windows, const struct window_reading *now, uint64_t bytes_per_object)
{
    windows->window_bytes = window_bytes_for((double)bytes_per_object * WINDOW_OBJECTS);
    begin_gap(windows, now, now->total);
}

/* Objects that were trapped as the breakpoint came or went stand for themselves. */
static void end_gap(struct large_windows *windows, const struct window_reading *now)
{
    uint64_t bytes = now->total - MIN(now->total, windows->start.total);
    bytes -= MIN(bytes, now->large - windows->start.large);
    windows->owed += bytes;
    windows->withheld += bytes;
    windows->start = *now;
}

static void hand_back(struct large_windows *windows, uint64_t bytes)
{
    windows->small -= bytes;
    windows->withheld -= bytes;
}

void large_windows_end(struct large_windows *windows, const struct window_reading *now)
{
    if (windows->state == WINDOWS_OPEN)
        large_windows_close(windows, now, 0);
    end_gap(windows, now);
    hand_back(windows, windows->small);
    *windows = (struct large_windows){.withheld = windows->withheld};
}

/* The gap's bytes stay withheld and no window stands for them, so they end as [unsampled]. */
static bool write_off(struct large_windows *windows, const struct window_reading *now)
{
    struct window_reading start = windows->start;
    end_gap(windows, now);
    windows->owed = 0;
    if (now->cpu_ns > start.cpu_ns && now->total > start.total)
        windows->bytes_per_ns = (double)(now->total - start.total) / (double)(now->cpu_ns - start.cpu_ns);
    return true;
}

/* A window that came at once would stand for nothing, and use up the budget of one that does. */
static void plan_first_gap(struct large_windows *windows, const struct window_reading *now, double random)
{
    uint64_t planned_ns = (WINDOW_OBJECTS + TRAPS_TO_OPEN) * now->earning_ns / 2;
    uint64_t elapsed_ns = now->cpu_ns - MIN(now->cpu_ns, windows->start.cpu_ns);
    if (elapsed_ns <= planned_ns / 2)
        return;
    windows->bytes_per_ns = (double)(now->total - MIN(now->total, windows->start.total)) / (double)elapsed_ns;
    windows->planned_ns = planned_ns;
    windows->gap_bytes = 1 + (uint64_t)(windows->bytes_per_ns * (double)planned_ns);
    windows->due = now->total + (uint64_t)(random * (double)windows->gap_bytes);
}

bool large_windows_due(struct large_windows *windows, const struct window_reading *now, double random)
{
    uint64_t step = now->total - MIN(now->total, windows->previous_total);
    uint64_t left = windows->due - MIN(windows->due, windows->previous_total);
    hand_back(windows,
              step >= left ? windows->small : (uint64_t)((double)windows->small * (double)step / (double)left));
    windows->previous_total = now->total;
    if (!windows->gap_bytes) {
        plan_first_gap(windows, now, random);
        return false;
    }
    /* Allocation has slowed, so what runs now says nothing about the gap. */
    if (now->total < windows->due)
        return now->cpu_ns - windows->start.cpu_ns > 3 * windows->planned_ns && write_off(windows, now);
    /* Neither reason to choose another byte may depend on how fast it was passed, or slow code would be favoured. */
    if (!now->affordable || (!now->punctual && windows->retries++ < MOST_RETRIES)) {
        windows->due = now->total + (uint64_t)(random * (double)windows->gap_bytes / (now->affordable ? 4 : 2));
        return false;
    }
    /* A huge object or a burst took the chosen byte, and what follows it must not get the blame. */
    return step <= LONGEST_STEP_WINDOWS * windows->window_bytes || write_off(windows, now);
}

void large_windows_open(struct large_windows *windows, const struct window_reading *now)
{
    if (now->cpu_ns > windows->start.cpu_ns && now->total > windows->start.total) {
        double rate = (double)(now->total - windows->start.total) / (double)(now->cpu_ns - windows->start.cpu_ns);
        windows->bytes_per_ns = windows->bytes_per_ns ? (windows->bytes_per_ns + rate) / 2 : rate;
    }
    end_gap(windows, now);
    hand_back(windows, windows->small);
    windows->state = WINDOWS_OPEN;
}

static bool ran_out(const struct large_windows *windows, const struct window_reading *now)
{
    return now->hits - windows->start.hits >= WINDOW_MOST_OBJECTS;
}

bool large_windows_full(const struct large_windows *windows, const struct window_reading *now)
{
    return ran_out(windows, now) || now->total >= windows->start.total + windows->window_bytes;
}

void large_windows_close(struct large_windows *windows, const struct window_reading *now, double random)
{
    uint64_t end = MAX(ran_out(windows, now) ? now->after_large : now->total, windows->start.total);
    uint64_t seen = end - windows->start.total, hits = now->hits - windows->start.hits;
    uint64_t settled = (uint64_t)((double)windows->owed * MIN((double)seen / (double)windows->window_bytes, 1.0));
    windows->owed -= settled;
    windows->small += settled - MIN(settled, now->extra - windows->start.extra);
    /* After a gap without bytes there is only the slowed window to go by. The budget prolongs the next as need be. */
    if (!windows->bytes_per_ns)
        windows->bytes_per_ns = (double)seen / (double)MAX(now->cpu_ns - windows->start.cpu_ns, (uint64_t)1000000);
    if (seen)
        windows->window_bytes = window_bytes_for(
            MIN((double)seen * WINDOW_OBJECTS / (double)(hits + 1), (double)windows->window_bytes * MOST_GROWTH));
    begin_gap(windows, now, end);
    windows->planned_ns = (hits + TRAPS_TO_OPEN) * now->earning_ns;
    windows->gap_bytes = 1 + (uint64_t)(windows->bytes_per_ns * (double)windows->planned_ns);
    windows->due = now->total + (uint64_t)((0.5 + random) * (double)windows->gap_bytes);
}

uint64_t large_windows_wait_ns(const struct large_windows *windows)
{
    if (windows->state != WINDOWS_GAP || !windows->bytes_per_ns)
        return UINT64_MAX;
    uint64_t left = MAX(windows->due - MIN(windows->due, windows->previous_total), windows->window_bytes);
    return (uint64_t)MIN(MAX((double)left / windows->bytes_per_ns / SPEED_MARGIN, (double)SHORTEST_WAIT_NS), 1e12);
}

void large_windows_order(const struct large_windows *windows, struct alloc_order *order)
{
    order->withheld = windows->withheld;
    order->windowed = windows->state != WINDOWS_UNUSED;
    order->gap_start = windows->state == WINDOWS_GAP ? windows->start.total : UINT64_MAX;
    order->last_hit = windows->state == WINDOWS_OPEN ? windows->start.hits + WINDOW_MOST_OBJECTS : UINT64_MAX;
    if (windows->state != WINDOWS_OPEN)
        return;
    order->window_end = windows->start.total + windows->window_bytes;
    order->extra_per_256 = windows->owed * 256 / windows->window_bytes;
    if (windows->owed > windows->window_bytes)
        order->large_interval = 2 * (windows->owed + windows->window_bytes) / SAMPLES_A_WINDOW;
}
