#include "userspace/profile/vital_signs.h"

#include <math.h>

static void add_size(struct size_range *range, uint64_t bytes)
{
    if (bytes)
        *range = (struct size_range){range->first_bytes ?: bytes, bytes, MAX(range->peak_bytes, bytes)};
}

void vital_signs_add(struct vital_signs *signs, const struct recording_vitals *vitals)
{
    uint64_t *number = map_upsert(&signs->index, vitals->process, NULL);
    if (!*number) {
        VEC_PUSH(&signs->processes, (struct process_vitals){.process = vitals->process});
        *number = signs->processes.count;
    }
    struct process_vitals *sum = &signs->processes.items[*number - 1];
    double interval_ns = (double)vitals->interval_ns;
    sum->covered_ns += vitals->interval_ns;
    add_size(&sum->resident, vitals->resident_bytes);
    sum->resident.peak_bytes = MAX(sum->resident.peak_bytes, vitals->peak_resident_bytes);
    add_size(&sum->heap, vitals->heap_bytes);
    sum->heap.peak_bytes = MAX(sum->heap.peak_bytes, vitals->peak_heap_bytes);
    add_size(&sum->live, vitals->live_bytes);
    add_size(&sum->major_live, vitals->major_live_bytes);
    sum->major_live.peak_bytes = MAX(sum->major_live.peak_bytes, vitals->peak_live_bytes);
    sum->generation_count = MAX(sum->generation_count, vitals->generation_count);
    for (uint32_t i = 0; i < vitals->generation_count; i++)
        sum->collections[i] += vitals->collections[i];
    sum->parallel_collections += vitals->parallel_collections;
    for (enum spark_fate fate = 0; fate < SPARK_FATE_COUNT; fate++)
        sum->sparks_by_fate[fate] += vitals->sparks_by_fate[fate];
    sum->cpu_count = MAX(sum->cpu_count, vitals->cpu_count);
    sum->collector_ns += vitals->collector_ns;
    if (sum->busy_ns.count < vitals->capability_count)
        VEC_RESIZE(&sum->busy_ns, vitals->capability_count);
    for (uint32_t i = 0; i < vitals->capability_count; i++)
        sum->busy_ns.items[i] += vitals->busy_ns[i];
    sum->capability_ns += vitals->capability_count * interval_ns;
    sum->running_thread_ns += (double)vitals->running_threads * interval_ns;
    sum->runnable_thread_ns += (double)vitals->runnable_threads * interval_ns;
    sum->spark_ns += (double)vitals->sparks * interval_ns;
    sum->most_runnable_threads = MAX(sum->most_runnable_threads, vitals->runnable_threads);
    sum->most_sparks = MAX(sum->most_sparks, vitals->sparks);
}

/* Keeps the count of distinct lengths small, however long the recording is. */
static uint64_t to_three_digits(uint64_t ns)
{
    uint64_t unit = 1;
    while (ns / unit >= 1000)
        unit *= 10;
    return ns / unit * unit;
}

void vital_signs_add_pause(struct vital_signs *signs, const struct recording_pause *pause)
{
    struct pause_totals *pauses = &signs->pauses;
    size_t place = MIN(pauses->count, (uint64_t)WORST_PAUSES);
    for (; place && pauses->worst[place - 1].pause_ns < pause->pause_ns; place--)
        if (place < WORST_PAUSES)
            pauses->worst[place] = pauses->worst[place - 1];
    if (place < WORST_PAUSES)
        pauses->worst[place] = *pause;
    pauses->count++;
    pauses->pause_ns += pause->pause_ns;
    pauses->sync_ns += pause->sync_ns;
    pauses->longest_sync_ns = MAX(pauses->longest_sync_ns, pause->sync_ns);
    ++*map_upsert(&pauses->lengths, to_three_digits(pause->pause_ns), NULL);
}

void vital_signs_update(struct vital_signs *signs, const struct profile *profile, const struct query *query)
{
    struct time_range range = query_time_range(query, profile);
    VEC_FOR_EACH (vitals, &profile->vitals)
        if (vital_signs_selects(profile, query, range, vitals->process, vitals->time_ns))
            vital_signs_add(signs, vitals);
    VEC_FOR_EACH (pause, &profile->pauses)
        if (vital_signs_selects(profile, query, range, pause->process, pause->time_ns))
            vital_signs_add_pause(signs, pause);
}

void vital_signs_deinit(struct vital_signs *signs)
{
    VEC_FOR_EACH (process, &signs->processes)
        VEC_DEINIT(&process->busy_ns);
    VEC_DEINIT(&signs->processes);
    map_deinit(&signs->pauses.lengths);
    map_deinit(&signs->index);
    *signs = (struct vital_signs){0};
}

uint64_t process_vitals_busy_ns(const struct process_vitals *vitals)
{
    uint64_t sum = 0;
    VEC_FOR_EACH (ns, &vitals->busy_ns)
        sum += *ns;
    return sum;
}

uint64_t process_vitals_collections(const struct process_vitals *vitals)
{
    uint64_t sum = 0;
    for (uint32_t i = 0; i < vitals->generation_count; i++)
        sum += vitals->collections[i];
    return sum;
}

const struct process_vitals *vital_signs_of(const struct vital_signs *signs, uint32_t process)
{
    const uint64_t *number = map_find(&signs->index, process);
    return number ? &signs->processes.items[*number - 1] : NULL;
}

static int compare_processes(const struct process_vitals *a, const struct process_vitals *b)
{
    return COMPARE(process_vitals_busy_ns(a) + a->collector_ns, process_vitals_busy_ns(b) + b->collector_ns)
               ?: COMPARE(a->resident.peak_bytes, b->resident.peak_bytes);
}

const struct process_vitals *vital_signs_main(const struct vital_signs *signs)
{
    const struct process_vitals *main = NULL;
    VEC_FOR_EACH (process, &signs->processes)
        if (!main || compare_processes(process, main) > 0)
            main = process;
    return main;
}

struct length_count {
    uint64_t ns, count;
};

static int compare_lengths(const void *a, const void *b)
{
    return COMPARE(((const struct length_count *)a)->ns, ((const struct length_count *)b)->ns);
}

uint64_t pause_totals_percentile_ns(const struct pause_totals *pauses, double fraction)
{
    SCOPED_VEC VEC(struct length_count) lengths = {0};
    MAP_FOR_EACH (slot, &pauses->lengths)
        VEC_PUSH(&lengths, (struct length_count){slot->key, slot->value});
    VEC_SORT(&lengths, compare_lengths);
    uint64_t wanted = (uint64_t)ceil(fraction * (double)pauses->count), seen = 0;
    VEC_FOR_EACH (length, &lengths)
        if ((seen += length->count) >= wanted)
            return length->ns;
    return 0;
}
