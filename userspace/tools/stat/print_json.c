#include "base/text.h"
#include "userspace/formats/json.h"
#include "userspace/tools/stat/metrics.h"
#include "userspace/tools/stat/print.h"

#include <math.h>

static json_t *number(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *summary_json(const struct value_summary *summary)
{
    return json_pack("{sI so so so so so so}", "runs", (json_int_t)summary->count, "mean", number(summary->mean),
                     "deviation", number(summary->deviation), "low", number(summary->mean - summary->margin), "high",
                     number(summary->mean + summary->margin), "least", number(summary->least), "most",
                     number(summary->most));
}

/* Adds what every document has. */
static void print_document(json_t *body, const struct print_options *options, FILE *out)
{
    json_t *absences = json_array();
    for (size_t i = 0; i < options->absence_count; i++) {
        const struct absence *absence = &options->absences[i];
        SCOPED_FREE char *reason = text_clean(xstrdup(absence->reason));
        json_array_append_new(absences, json_pack("{ss? ss ss}", "program", absence->program, "metric", absence->metric,
                                                  "reason", reason));
    }
    json_t *document = json_pack("{si sf}", "schema", REPORT_JSON_SCHEMA, "confidence", CONFIDENCE);
    json_object_update_new(document, body);
    json_object_set_new(document, "not_measured", absences);
    json_put(document, JSON_LAYOUT_INDENTED, out);
    fputc('\n', out);
}

static json_t *program_json(const struct results *results, const char *program)
{
    const char *phase = print_phase_of(results, program);
    json_t *metrics = json_object();
    VEC_FOR_EACH (series, &results->series) {
        if (series->program != program || !series_in_phase(series, phase))
            continue;
        struct value_summary summary = statistics_summarize(series->values.items, series->values.count);
        json_object_set_new(metrics, series->metric, summary_json(&summary));
    }
    return json_pack("{ss so}", "name", program, "metrics", metrics);
}

void print_summary_json(const struct results *results, const struct print_options *options, FILE *out)
{
    json_t *programs = json_array();
    VEC_FOR_EACH (program, &results->programs)
        json_array_append_new(programs, program_json(results, *program));
    print_document(json_pack("{so}", "programs", programs), options, out);
}

static json_t *changes_json(const metric_change_list *changes)
{
    json_t *metrics = json_object();
    VEC_FOR_EACH (change, changes) {
        json_t *entry = change->program_count ? json_pack("{sI}", "programs", (json_int_t)change->program_count)
                                              : json_pack("{so so}", "before", summary_json(&change->before), "after",
                                                          summary_json(&change->after));
        json_object_set_new(entry, "change_percent", number((change->ratio.value - 1) * 100));
        json_object_set_new(entry, "low_percent", number((change->ratio.low - 1) * 100));
        json_object_set_new(entry, "high_percent", number((change->ratio.high - 1) * 100));
        json_object_set_new(entry, "verdict", json_string(verdict_name(change->verdict)));
        json_object_set_new(entry, "within_drift", json_boolean(change->verdict == VERDICT_WITHIN_DRIFT));
        json_object_set_new(entry, "above_limit", json_boolean(change->above_limit));
        json_object_set_new(metrics, change->metric, entry);
    }
    return metrics;
}

void print_comparison_json(const struct result_comparison *comparison, const struct print_options *options, FILE *out)
{
    json_t *pairs = json_array(), *notes = json_array();
    VEC_FOR_EACH (pair, &comparison->pairs)
        json_array_append_new(pairs, json_pack("{ss ss so}", "before", pair->before, "after", pair->after, "metrics",
                                               changes_json(&pair->changes)));
    VEC_FOR_EACH (note, &comparison->notes)
        json_array_append_new(notes, json_string(*note));
    print_document(json_pack("{sb sf so so so}", "interleaved", comparison->interleaved, "drift_percent",
                             comparison->drift_percent, "comparisons", pairs, "geometric_mean",
                             changes_json(&comparison->geometric_means), "notes", notes),
                   options, out);
}
