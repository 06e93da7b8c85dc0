#include "userspace/sources/vitals/intervals.h"

_Static_assert((int)COUNTED_GENERATIONS == (int)VITALS_MAX_GENERATIONS, "they are copied one by one");

void intervals_start_from_zero(struct intervals *intervals, uint64_t time_ns)
{
    intervals->start_ns = time_ns;
    intervals->has_collector = intervals->has_sparks = true;
}

void intervals_deinit(struct intervals *intervals)
{
    VEC_DEINIT(&intervals->busy_ns);
    VEC_DEINIT(&intervals->closed_busy_ns);
}

void intervals_add_busy(struct intervals *intervals, uint32_t capability, uint64_t ns)
{
    if (capability >= VITALS_MAX_CAPABILITIES)
        return;
    if (capability >= intervals->busy_ns.count)
        VEC_RESIZE(&intervals->busy_ns, capability + 1);
    intervals->busy_ns.items[capability] += ns;
}

/* The runtime's counts of collections have 32 bits and wrap. One that goes back is from freed memory. */
static bool follows(const struct collector_counts *before, const struct collector_counts *now)
{
    for (uint32_t i = 0; i < COUNTED_GENERATIONS; i++)
        if ((int32_t)(now->collections[i] - before->collections[i]) < 0)
            return false;
    return !before->generation_count || before->generation_count == now->generation_count;
}

static void add_collections(struct intervals *intervals, const struct collector_counts *now,
                            struct recording_vitals *vitals)
{
    struct collector_counts *before = &intervals->latest.collector;
    if (!now->generation_count || now->generation_count > COUNTED_GENERATIONS ||
        (intervals->has_collector && !follows(before, now)))
        return;
    for (uint32_t i = 0; i < now->generation_count && intervals->has_collector; i++)
        vitals->collections[i] = now->collections[i] - before->collections[i];
    if (intervals->has_collector)
        vitals->parallel_collections = now->parallel_collections - before->parallel_collections;
    memcpy(before->collections, now->collections, sizeof(now->collections));
    before->parallel_collections = now->parallel_collections;
    before->generation_count = now->generation_count;
    intervals->has_collector = true;
}

static uint64_t statistic(const struct collector_counts *counts, size_t offset, size_t bytes)
{
    uint64_t value = 0;
    memcpy(&value, (const uint8_t *)counts->statistics + offset, bytes);
    return value;
}

static void add_sizes(struct intervals *intervals, const struct collector_counts *now, bool has_baseline,
                      struct recording_vitals *vitals)
{
    struct collector_counts *before = &intervals->latest.collector;
    uint64_t heap_bytes = statistic(now, RTS_STATS_LATEST_HEAP, 8), peak_bytes = statistic(now, RTS_STATS_PEAK_HEAP, 8);
    if (!heap_bytes || heap_bytes % RTS_MEGABLOCK_BYTES)
        return;
    if (has_baseline && peak_bytes > statistic(before, RTS_STATS_PEAK_HEAP, 8))
        vitals->peak_heap_bytes = peak_bytes;
    if (has_baseline && statistic(now, RTS_STATS_PEAK_LIVE, 8) > statistic(before, RTS_STATS_PEAK_LIVE, 8))
        vitals->peak_live_bytes = statistic(now, RTS_STATS_PEAK_LIVE, 8);
    /* Minor collections overwrite a major one's figure, but the runtime also keeps the sum of those. */
    uint64_t majors =
        statistic(now, RTS_STATS_MAJOR_COLLECTIONS, 4) - statistic(before, RTS_STATS_MAJOR_COLLECTIONS, 4);
    uint64_t sum = statistic(now, RTS_STATS_SUM_OF_MAJOR_LIVE, 8) - statistic(before, RTS_STATS_SUM_OF_MAJOR_LIVE, 8);
    if (statistic(now, RTS_STATS_LATEST_GENERATION, 4) + 1 == before->generation_count)
        intervals->major_live_bytes = statistic(now, RTS_STATS_LATEST_LIVE, 8);
    else if (majors == 1 || (majors && majors <= UINT32_MAX && has_baseline))
        intervals->major_live_bytes = sum / majors <= peak_bytes ? sum / majors : 0;
    memcpy(before->statistics, now->statistics, sizeof(now->statistics));
}

static void add_resident_peak(struct intervals *intervals, uint64_t peak_bytes, struct recording_vitals *vitals)
{
    if (peak_bytes > intervals->latest.collector.peak_resident_bytes)
        vitals->peak_resident_bytes = intervals->latest.collector.peak_resident_bytes = peak_bytes;
}

static void add_capabilities(struct intervals *intervals, const struct gauge_reading *now,
                             struct recording_vitals *vitals)
{
    struct gauge_reading *before = &intervals->latest;
    if (!now->capability_count)
        return;
    vitals->running_threads = now->running_threads;
    vitals->runnable_threads = now->runnable_threads;
    vitals->sparks = now->sparks;
    for (enum spark_fate fate = 0; fate < SPARK_FATE_COUNT; fate++) {
        uint64_t count = MAX(now->sparks_by_fate[fate], before->sparks_by_fate[fate]);
        vitals->sparks_by_fate[fate] = intervals->has_sparks ? count - before->sparks_by_fate[fate] : 0;
        before->sparks_by_fate[fate] = count;
    }
    before->capability_count = now->capability_count;
    intervals->has_sparks = true;
}

/* A capability that was disabled during the interval had its share of it. */
static void add_ticks(struct intervals *intervals, struct recording_vitals *vitals)
{
    size_t count = intervals->latest.capability_count;
    count = count ? MAX(count, intervals->busy_ns.count) : 0;
    intervals->closed_busy_ns.count = 0;
    for (size_t i = 0; i < count; i++)
        VEC_PUSH(&intervals->closed_busy_ns, i < intervals->busy_ns.count ? intervals->busy_ns.items[i] : 0);
    vitals->capability_count = (uint32_t)count;
    vitals->busy_ns = intervals->closed_busy_ns.items;
    vitals->collector_ns = intervals->collector_ns;
    intervals->busy_ns.count = intervals->collector_ns = 0;
}

bool intervals_close(struct intervals *intervals, const struct timed_reading *reading, struct recording_vitals *vitals)
{
    uint64_t start_ns = intervals->start_ns;
    if (reading->time_ns <= start_ns)
        return false;
    intervals->start_ns = reading->time_ns;
    intervals->cpu_count = reading->cpu_count ?: intervals->cpu_count;
    *vitals = (struct recording_vitals){.time_ns = reading->time_ns,
                                        .interval_ns = reading->time_ns - start_ns,
                                        .resident_bytes = reading->resident_bytes,
                                        .cpu_count = intervals->cpu_count};
    const struct collector_counts *latest = &intervals->latest.collector;
    bool has_baseline = intervals->has_collector;
    add_collections(intervals, &reading->gauge.collector, vitals);
    add_sizes(intervals, &reading->gauge.collector, has_baseline, vitals);
    add_resident_peak(intervals, reading->gauge.collector.peak_resident_bytes, vitals);
    add_capabilities(intervals, &reading->gauge, vitals);
    add_ticks(intervals, vitals);
    vitals->generation_count = latest->generation_count;
    vitals->heap_bytes = statistic(latest, RTS_STATS_LATEST_HEAP, 8);
    vitals->live_bytes = statistic(latest, RTS_STATS_LATEST_LIVE, 8);
    vitals->major_live_bytes = intervals->major_live_bytes;
    return start_ns;
}
