#include "userspace/formats/summary_json.h"

#include "userspace/formats/heap_summary.h"
#include "userspace/formats/json.h"
#include "userspace/formats/summary_build.h"
#include "userspace/formats/summary_waiting.h"
#include "userspace/formats/vitals_output.h"
#include "userspace/model/words.h"
#include "userspace/profile/findings.h"
#include "userspace/profile/naming_advice.h"

#define SET json_object_set_new

static json_t *function_rows_json(const struct function_table *table, const struct view *view)
{
    SCOPED_VEC function_rows rows = {0};
    function_table_list(table, view, view->query.sort_by_total ? FUNCTION_ORDER_TOTAL : FUNCTION_ORDER_SELF, &rows);
    rows.count = MIN(rows.count, view->query.limit ?: SIZE_MAX);
    json_t *list = json_array();
    VEC_FOR_EACH (row, &rows) {
        json_t *item = json_frame(&view->frames.items[row->frame]);
        SET(item, "self", json_count(row->self));
        SET(item, "total", json_count(row->total));
        SET(item, "self_samples", json_count(row->self_samples));
        SET(item, "total_samples", json_count(row->total_samples));
        if (query_is_by_owner(&view->query))
            SET(item, "inferred", json_count(row->inferred));
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *calls_json(const struct summary *summary)
{
    SCOPED_VEC function_rows rows = {0};
    function_table_list(&summary->calls, summary->calls_view, FUNCTION_ORDER_SELF, &rows);
    json_t *calls = json_object();
    VEC_FOR_EACH (row, &rows)
        if (row->self_samples)
            SET(calls, summary->calls_view->frames.items[row->frame].name, json_count(row->self));
    return json_if(summary->view->profile->period[EVENT_CALLS], calls);
}

static json_t *groups_json(const summary_groups *groups)
{
    SCOPED_VEC summary_groups listed = {0};
    summary_list_groups(groups, &listed);
    json_t *list = json_array();
    VEC_FOR_EACH (group, &listed)
        json_array_append_new(list, json_pack("{ss so so sb}", "name", group->name, "self", json_count(group->self),
                                              "total", json_count(group->total), "plugin", group->plugin));
    return list;
}

static json_t *unnamed_json(const struct summary *summary)
{
    SCOPED_VEC summary_groups listed = {0};
    summary_list_unnamed(summary, &listed);
    json_t *list = json_array();
    VEC_FOR_EACH (group, &listed)
        json_array_append_new(list, json_pack("{ss so ss}", "package", group->name, "self", json_count(group->unnamed),
                                              "remedy", naming_advice(summary->view->profile, group)));
    return list;
}

static json_t *processes_json(const struct summary *summary)
{
    SCOPED_VEC summary_process_ids ids = {0};
    summary_list_processes(summary, &ids);
    json_t *list = json_array();
    VEC_FOR_EACH (id, &ids) {
        const struct recording_process *process = &summary->view->profile->processes.items[*id];
        const struct summary_process *sums = &summary->processes.items[*id];
        json_t *item = json_object();
        SET(item, "pid", json_count(process->pid));
        SET(item, "parent_pid", json_count(process->parent_pid));
        SET(item, "name", json_string(process->name));
        SET(item, "command_line", json_string(process->command_line));
        SET(item, "cgroup", json_known_text(process->cgroup));
        SET(item, "haskell", json_boolean(process->haskell));
        SET(item, "ghc_version", json_known_text(process->ghc_version));
        SET(item, "rts_way", json_known_text(process->rts_way));
        SET(item, "samples", json_count(sums->amount.samples));
        SET(item, "total", json_count(sums->amount.weight));
        SET(item, "allocated_bytes",
            json_if(summary_runtime_applies(summary) && sums->allocated_bytes, json_count(sums->allocated_bytes)));
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *threads_json(const struct summary *summary)
{
    SCOPED_VEC summary_threads threads = {0};
    summary_list_threads(summary, &threads);
    bool whole_threads = !query_filters_stacks(&summary->view->query);
    json_t *list = json_array();
    VEC_FOR_EACH (thread, &threads) {
        json_t *item = json_object();
        SET(item, "pid", json_count(summary->view->profile->processes.items[thread->process].pid));
        SET(item, "thread", json_count(thread->thread));
        SET(item, "label", json_known_text(thread->label));
        SET(item, "samples", json_count(thread->amount.samples));
        SET(item, "total", json_count(thread->amount.weight));
        SET(item, "allocated_bytes", json_if(whole_threads, json_count(thread->allocated_bytes)));
        json_array_append_new(list, item);
    }
    return list;
}

static json_t *findings_json(const struct summary *summary)
{
    SCOPED(findings_deinit) struct findings findings;
    findings_init(&findings, summary);
    json_t *list = json_array();
    for (const struct finding *finding = findings.items; finding < findings.items + findings.count; finding++)
        json_array_append_new(list, json_pack("{ss sf ss ss ss?}", "kind", finding_keys[finding->kind], "share",
                                              finding->share, "text", finding->text, "advice", finding->advice,
                                              "function", finding->function));
    return list;
}

static void set_samples(json_t *root, const struct summary *summary)
{
    const struct profile *profile = summary->view->profile;
    json_t *causes = json_object(), *events = json_object();
    for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
        if (loss != LOSS_OTHER || summary->counters.lost[loss])
            SET(causes, loss_words[loss].key, json_count(summary->counters.lost[loss]));
    for (enum event event = 0; event < EVENT_COUNT; event++)
        if (profile->period[event])
            SET(events, event_kinds[event].key,
                json_pack("{so so so}", "samples", json_count(summary->by_event[event].samples), "total",
                          json_count(summary->by_event[event].weight), "period", json_count(profile->period[event])));
    SET(root, "event", json_string(event_kinds[summary->view->event].key));
    SET(root, "unit", json_string(view_unit(summary->view)));
    SET(root, "total", json_count(summary->all.weight));
    SET(root, "samples", json_count(summary->all.samples));
    SET(root, "lost", json_if(!profile->folded, json_count(summary_lost(summary))));
    SET(root, "lost_by_cause", json_if(!profile->folded, causes));
    SET(root, "other_ticks", json_if(!profile->folded, json_count(summary->counters.other_ticks)));
    SET(root, "events", json_if(!profile->folded, events));
}

static void set_costs(json_t *root, const struct summary *summary)
{
    const struct profile *profile = summary->view->profile;
    struct time_range span = query_span(&summary->view->query, profile);
    uint64_t span_ns = span.until_ns - span.since_ns, kernel_ns, bytes;
    bool has_kernel = summary_kernel_cpu_ns(summary, &kernel_ns), has_bytes = summary_allocated_bytes(summary, &bytes);
    SET(root, "start_time", json_if(profile->start_ns, json_seconds(span.since_ns)));
    SET(root, "duration_seconds", json_if(profile->start_ns, json_seconds(span_ns)));
    SET(root, "cpu_seconds",
        json_if(profile->period[EVENT_CPU] && !profile->folded, json_seconds(summary->by_event[EVENT_CPU].weight)));
    SET(root, "kernel_cpu_seconds", json_if(has_kernel, json_seconds(kernel_ns)));
    SET(root, "allocated_bytes", json_if(has_bytes, json_count(bytes)));
    SET(root, "allocated_bytes_per_second", json_if(has_bytes, json_fraction((double)bytes, (double)span_ns / 1e9)));
    SET(root, "gc",
        json_if(summary_runtime_applies(summary) && summary->runtime.has_collections,
                json_pack("{so so so}", "collections", json_count(summary->runtime.collections), "pause_seconds",
                          json_seconds(summary->runtime.pause_ns), "longest_pause_seconds",
                          json_seconds(summary->runtime.longest_pause_ns))));
    if (summary_runtime_applies(summary) && summary->untimed_collections)
        SET(json_object_get(root, "gc"), "untimed_collections", json_count(summary->untimed_collections));
}

static void set_quality(json_t *root, const struct summary *summary)
{
    bool measured = !summary->view->profile->folded;
    double samples = (double)summary->walked.samples;
    json_t *split = json_object(), *walk_ends = json_object();
    for (enum activity activity = 0; activity < ACTIVITY_COUNT; activity++)
        if (summary_shows_activity(summary, activity))
            SET(split, activity_words[activity].key,
                json_if(summary->all.weight, json_real(summary_activity_share(summary, activity))));
    for (enum walk_end end = 0; end < WALK_END_COUNT; end++)
        if (end != WALK_OTHER || summary->by_walk_end[end].samples)
            SET(walk_ends, walk_end_words[end].key, json_count(summary->by_walk_end[end].samples));
    SET(root, "complete",
        json_if(measured, json_fraction((double)summary->by_walk_end[WALK_COMPLETE].samples, samples)));
    SET(root, "haskell_complete",
        json_if(measured, json_fraction((double)summary->haskell_complete.samples,
                                        (double)summary->by_activity[ACTIVITY_HASKELL].samples)));
    SET(root, "walk_ends", json_if(measured, walk_ends));
    SET(root, "named", json_if(measured, json_fraction((double)summary->named.samples, samples)));
    SET(root, "split", json_if(measured, split));
}

static void set_origin(json_t *root, const struct summary *summary)
{
    const struct profile *profile = summary->view->profile;
    json_t *labels = json_object(), *notes = json_array();
    VEC_FOR_EACH (label, &profile->labels)
        SET(labels, label->key, json_string(label->value));
    VEC_FOR_EACH (note, &profile->notes)
        json_array_append_new(notes, json_string(*note));
    SCOPED_FREE char *warning = summary_sparse_warning(summary->view->event, summary->all.samples);
    SET(root, "command", json_known_text(profile->command));
    SET(root, "host", json_known_text(profile->host));
    SET(root, "kernel", json_known_text(profile->kernel));
    SET(root, "sampler", json_known_text(profile->sampler));
    SET(root, "labels", labels);
    SET(root, "notes", notes);
    SET(root, "warning", json_known_text(warning && !profile->folded ? warning : ""));
}

struct error *summary_write_json(const struct summary *summary, FILE *out)
{
    bool recorded = !summary->view->profile->folded;
    json_t *root = json_pack("{si}", "schema", REPORT_JSON_SCHEMA);
    SET(root, "findings", json_if(recorded, findings_json(summary)));
    set_samples(root, summary);
    set_costs(root, summary);
    vitals_set_json(summary, root);
    SET(root, "waiting", summary_waiting_json(summary));
    set_quality(root, summary);
    set_origin(root, summary);
    heap_summary_set_json(summary->view->profile, root);
    SET(root, "calls", calls_json(summary));
    SET(root, "processes", json_if(recorded, processes_json(summary)));
    SET(root, "threads", json_if(recorded, threads_json(summary)));
    SET(root, "plugins", json_if(recorded, groups_json(&summary->plugins)));
    SET(root, "packages", json_if(recorded, groups_json(&summary->packages)));
    SET(root, "unnamed", json_if(recorded, unnamed_json(summary)));
    if (summary->build.weight)
        SET(root, "build", summary_build_json(summary));
    if (view_has_own_code(summary->owners_view))
        SET(root, "owners", function_rows_json(&summary->owners, summary->owners_view));
    SET(root, "functions", function_rows_json(&summary->functions, summary->view));
    return json_print(root, out);
}
