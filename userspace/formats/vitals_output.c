#include "userspace/formats/vitals_output.h"

#include "userspace/formats/json.h"
#include "userspace/profile/pause_culprits.h"
#include "userspace/system/units.h"
#include "userspace/terminal/table.h"

#define SET json_object_set_new

enum {
    CAPABILITIES_LISTED = 8
};

static const char *const fate_keys[SPARK_FATE_COUNT] = {
    [SPARKS_CREATED] = "created",       [SPARKS_DUD] = "dud",
    [SPARKS_OVERFLOWED] = "overflowed", [SPARKS_CONVERTED] = "converted",
    [SPARKS_COLLECTED] = "collected",   [SPARKS_FIZZLED] = "fizzled"};

const struct vital_signs *vitals_of_summary(const struct summary *summary)
{
    const struct query *query = &summary->view->query;
    return query_filters_threads(query) || query_filters_stacks(query) ? NULL : &summary->vitals;
}

void vitals_describe_memory(const struct process_vitals *vitals, struct buffer *line)
{
    const struct {
        uint64_t bytes;
        const char *words;
    } parts[] = {{vitals->resident.peak_bytes, "resident"},
                 {vitals->heap.peak_bytes, "of heap"},
                 {vitals->major_live.peak_bytes, "live"}};
    const char *separator = "at most ";
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++) {
        if (parts[i].bytes) {
            buffer_printf(line, "%s%s %s", separator, units_bytes(parts[i].bytes).text, parts[i].words);
            separator = ", ";
        }
    }
}

/* Ticks are counted whole, so a short interval can hold a little too many. */
static double busy_share(const struct process_vitals *vitals, uint64_t busy_ns)
{
    return vitals->covered_ns ? MIN((double)busy_ns / (double)vitals->covered_ns, 1.0) : 0;
}

static void describe_busy(const struct process_vitals *vitals, struct buffer *line)
{
    size_t count = vitals->busy_ns.count;
    uint64_t least_ns = UINT64_MAX, most_ns = 0;
    buffer_printf(line, "%zu capabilit%s, busy ", count, count == 1 ? "y" : "ies");
    for (size_t i = 0; i < count; i++) {
        least_ns = MIN(least_ns, vitals->busy_ns.items[i]);
        most_ns = MAX(most_ns, vitals->busy_ns.items[i]);
        if (count <= CAPABILITIES_LISTED)
            buffer_printf(line, "%s%.0f%%", i ? " " : "", 100 * busy_share(vitals, vitals->busy_ns.items[i]));
    }
    if (count > CAPABILITIES_LISTED)
        buffer_printf(line, "%.0f%% (from %.0f%% to %.0f%%)",
                      100 * busy_share(vitals, process_vitals_busy_ns(vitals) / count),
                      100 * busy_share(vitals, least_ns), 100 * busy_share(vitals, most_ns));
}

void vitals_describe_capabilities(const struct process_vitals *vitals, struct buffer *line)
{
    if (!vitals->busy_ns.count || !vitals->covered_ns)
        return;
    describe_busy(vitals, line);
    double runnable = vitals->runnable_thread_ns / (double)vitals->covered_ns;
    if (runnable >= 1)
        buffer_printf(line, "; %.1f more threads ready to run", runnable);
    if (vitals->sparks_by_fate[SPARKS_CREATED])
        buffer_printf(line, "; %s sparks, %s run", units_count(vitals->sparks_by_fate[SPARKS_CREATED]).text,
                      units_count(vitals->sparks_by_fate[SPARKS_CONVERTED]).text);
}

void vitals_describe_collections(const struct vital_signs *signs, struct buffer *line)
{
    uint64_t all = 0, major = 0;
    bool known = false;
    VEC_FOR_EACH (vitals, &signs->processes) {
        known |= vitals->generation_count;
        all += process_vitals_collections(vitals);
        major += vitals->generation_count ? vitals->collections[vitals->generation_count - 1] : 0;
    }
    all = MAX(all, signs->pauses.count);
    if (known)
        buffer_printf(line, "%s collection%s", units_count(all).text, all == 1 ? "" : "s");
    if (all)
        buffer_printf(line, ", %s major", units_count(major).text);
}

/* Those that came before the probes were in. A part of the time cuts the two counts at different instants. */
static uint64_t untimed_collections(const struct summary *summary)
{
    const struct query *query = &summary->view->query;
    uint64_t all = 0;
    VEC_FOR_EACH (vitals, &summary->vitals.processes)
        all += process_vitals_collections(vitals);
    bool whole = query->since.kind == MOMENT_OPEN && query->until.kind == MOMENT_OPEN;
    return whole ? all - MIN(all, summary->vitals.pauses.count) : 0;
}

void vitals_describe_pauses(const struct summary *summary, struct buffer *line)
{
    const struct pause_totals *pauses = &summary->vitals.pauses;
    if (!pauses->count)
        return;
    buffer_printf(line, "%s in all", units_duration(pauses->pause_ns).text);
    if (pauses->sync_ns)
        buffer_printf(line, " (%s waiting)", units_duration(pauses->sync_ns).text);
    buffer_printf(
        line, "; median %s, 99%% within %s, longest %s", units_duration(pause_totals_percentile_ns(pauses, 0.5)).text,
        units_duration(pause_totals_percentile_ns(pauses, 0.99)).text, units_duration(pauses->worst[0].pause_ns).text);
    if (untimed_collections(summary))
        buffer_printf(line, "; %s not timed", units_count(untimed_collections(summary)).text);
}

void vitals_print_worst_pauses(const struct summary *summary, FILE *out)
{
    static const struct table_column columns[] = {
        {"Pause", TABLE_FIGURES, 0, 9}, {"Waiting", TABLE_FIGURES, 2, 0}, {"Generation", TABLE_FIGURES, 2, 0},
        {"At", TABLE_FIGURES, 2, 0},    {"Process", TABLE_CODE, 2, 0},    {"Kept waiting by", TABLE_CODE, 2, 0}};
    const struct profile *profile = summary->view->profile;
    const struct vital_signs *signs = vitals_of_summary(summary);
    if (summary->view->event != EVENT_PAUSE || !signs || !signs->pauses.count)
        return;
    SCOPED(pause_culprits_deinit) struct pause_culprits culprits;
    pause_culprits_init(&culprits, profile, &summary->view->query);
    size_t count = MIN(signs->pauses.count, (uint64_t)WORST_PAUSES);
    bool any_culprit = false;
    for (size_t i = 0; i < count; i++)
        any_culprit |= pause_culprit(&culprits, &signs->pauses.worst[i]) != NULL;
    SCOPED_TABLE struct table table = table_of(columns, ARRAY_LENGTH(columns) - !any_culprit);
    for (size_t i = 0; i < count; i++) {
        const struct recording_pause *pause = &signs->pauses.worst[i];
        const struct recording_process *process = &profile->processes.items[pause->process];
        table_add_text(&table, units_duration(pause->pause_ns).text);
        table_add_text(&table, pause->sync_ns ? units_duration(pause->sync_ns).text : "-");
        if (pause->generation == RECORDING_NONE)
            table_add_text(&table, "never began");
        else
            table_add(&table, "%u", pause->generation);
        table_add(&table, "+%.3fs", (double)(pause->time_ns - MIN(pause->time_ns, profile->start_ns)) / 1e9);
        table_add(&table, "%s (pid %u)", process->name, process->pid);
        if (any_culprit)
            table_add_text(&table, pause_culprit(&culprits, pause) ?: "");
    }
    fputc('\n', out);
    table_print(&table, out);
}

static json_t *size_json(struct size_range range)
{
    return json_if(range.peak_bytes,
                   json_pack("{so so so}", "first", json_if(range.first_bytes, json_count(range.first_bytes)), "last",
                             json_if(range.last_bytes, json_count(range.last_bytes)), "peak",
                             json_count(range.peak_bytes)));
}

static void set_capabilities(json_t *item, const struct process_vitals *vitals)
{
    bool known = vitals->busy_ns.count;
    double covered_ns = (double)vitals->covered_ns;
    json_t *busy = json_array();
    VEC_FOR_EACH (ns, &vitals->busy_ns)
        json_array_append_new(busy, json_real(busy_share(vitals, *ns)));
    SET(item, "busy", json_if(known, busy));
    SET(item, "runnable_threads",
        json_if(known, json_pack("{so so}", "mean", json_fraction(vitals->runnable_thread_ns, covered_ns), "most",
                                 json_count(vitals->most_runnable_threads))));
    json_t *sparks = json_pack("{so so}", "mean", json_fraction(vitals->spark_ns, covered_ns), "most",
                               json_count(vitals->most_sparks));
    for (enum spark_fate fate = 0; fate < SPARK_FATE_COUNT; fate++)
        SET(sparks, fate_keys[fate], json_count(vitals->sparks_by_fate[fate]));
    SET(item, "sparks", json_if(known, sparks));
}

static json_t *process_json(const struct profile *profile, const struct process_vitals *vitals)
{
    const struct recording_process *process = &profile->processes.items[vitals->process];
    json_t *item = json_pack("{so ss so}", "pid", json_count(process->pid), "name", process->name, "seconds",
                             json_seconds(vitals->covered_ns));
    SET(item, "resident_bytes", size_json(vitals->resident));
    SET(item, "heap_bytes", size_json(vitals->heap));
    SET(item, "live_bytes", size_json(vitals->major_live));
    json_t *collections = json_array();
    for (uint32_t i = 0; i < vitals->generation_count; i++)
        json_array_append_new(collections, json_count(vitals->collections[i]));
    SET(item, "collections", json_if(vitals->generation_count, collections));
    SET(item, "parallel_collections", json_if(vitals->generation_count, json_count(vitals->parallel_collections)));
    set_capabilities(item, vitals);
    return item;
}

static json_t *pauses_json(const struct summary *summary)
{
    const struct profile *profile = summary->view->profile;
    const struct query *query = &summary->view->query;
    struct time_range range = query_time_range(query, profile);
    json_t *list = json_array();
    VEC_FOR_EACH (pause, &profile->pauses)
        if (vital_signs_selects(profile, query, range, pause->process, pause->time_ns))
            json_array_append_new(list,
                                  json_pack("{so so so so so}", "time", json_seconds(pause->time_ns), "pid",
                                            json_count(profile->processes.items[pause->process].pid), "generation",
                                            json_if(pause->generation != RECORDING_NONE, json_count(pause->generation)),
                                            "sync_seconds", json_seconds(pause->sync_ns), "pause_seconds",
                                            json_seconds(pause->pause_ns)));
    return list;
}

static json_t *gc_json(const struct summary *summary)
{
    static const struct {
        const char *key;
        double fraction;
    } percentiles[] = {{"50", 0.5}, {"90", 0.9}, {"99", 0.99}, {"99.9", 0.999}};
    const struct pause_totals *pauses = &summary->vitals.pauses;
    uint64_t untimed = untimed_collections(summary);
    json_t *gc = json_object(), *lengths = json_object();
    SET(gc, "collections", json_count(pauses->count + untimed));
    if (untimed)
        SET(gc, "untimed_collections", json_count(untimed));
    SET(gc, "pause_seconds", json_seconds(pauses->pause_ns));
    SET(gc, "sync_seconds", json_seconds(pauses->sync_ns));
    SET(gc, "longest_pause_seconds", json_seconds(pauses->worst[0].pause_ns));
    for (size_t i = 0; i < ARRAY_LENGTH(percentiles); i++)
        SET(lengths, percentiles[i].key, json_seconds(pause_totals_percentile_ns(pauses, percentiles[i].fraction)));
    SET(gc, "percentile_seconds", json_if(pauses->count, lengths));
    SET(gc, "pauses", pauses_json(summary));
    return gc;
}

void vitals_set_json(const struct summary *summary, json_t *root)
{
    const struct profile *profile = summary->view->profile;
    bool applies = vitals_of_summary(summary) && !profile->folded;
    json_t *list = json_array();
    VEC_FOR_EACH (vitals, &summary->vitals.processes)
        json_array_append_new(list, process_json(profile, vitals));
    SET(root, "vitals", json_if(applies, list));
    if (applies && profile->period[EVENT_PAUSE])
        SET(root, "gc", gc_json(summary));
}
