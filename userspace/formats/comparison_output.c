#include "userspace/formats/comparison_output.h"

#include "base/buffer.h"
#include "userspace/formats/json.h"
#include "userspace/formats/text.h"
#include "userspace/model/words.h"
#include "userspace/profile/comparison_words.h"

#include <math.h>

enum {
    DEFAULT_ROWS = 20
};

static struct units_text difference_text(const struct comparison *comparison, const struct weight_change *change)
{
    double difference = change->weights.after - change->weights.before;
    struct units_text result = {"0"};
    if (fabs(difference) >= 0.5)
        snprintf(result.text, sizeof(result.text), "%c%.28s%s", difference < 0 ? '-' : '+',
                 comparison_amount_text(comparison, fabs(difference)).text,
                 verdict_is_change(change->verdict)        ? "*"
                 : change->verdict == VERDICT_WITHIN_DRIFT ? "?"
                                                           : "");
    return result;
}

/* With a space where there is no mark, so that the digits line up. */
static struct units_text padded(struct units_text cell)
{
    size_t length = strlen(cell.text);
    if (!strchr("*?", cell.text[length - 1]))
        memcpy(cell.text + length, " ", 2);
    return cell;
}

static size_t count_rows(const struct comparison *comparison, enum verdict verdict)
{
    size_t count = 0;
    VEC_FOR_EACH (row, &comparison->rows)
        count += comparison_row_verdict(row) == verdict;
    return count;
}

static size_t significant_rows(const struct comparison *comparison)
{
    return count_rows(comparison, VERDICT_HIGHER) + count_rows(comparison, VERDICT_LOWER);
}

static size_t shown_rows(const struct comparison *comparison, size_t usual)
{
    const struct query *query = &comparison->after.view->query;
    return MIN(comparison->rows.count, query->has_limit ? query->limit ?: SIZE_MAX : usual);
}

static char *findings_text(const struct comparison *comparison)
{
    size_t changed = significant_rows(comparison), doubtful = count_rows(comparison, VERDICT_WITHIN_DRIFT);
    const char *unit = query_unit_name(&comparison->after.view->query);
    SCOPED_BUFFER struct buffer text = {0};
    if (changed)
        buffer_printf(&text, " %s %s%s changed by more than noise%s (*).", units_count(changed).text, unit,
                      changed == 1 ? "" : "s", comparison->test.drift > 0 ? " and drift explain" : " explains");
    if (doubtful)
        buffer_printf(&text, " Drift could explain %s %s%s%s: cannot tell (?).", units_count(doubtful).text,
                      changed ? "other " : "", unit, doubtful == 1 ? "" : "s");
    if (text.length)
        return xstrdup((const char *)text.bytes + 1);
    if (comparison->total.verdict == VERDICT_WITHIN_DRIFT)
        return xasprintf("No %s stands out. A drift of the machine's speed could explain the total: cannot tell.",
                         unit);
    if (verdict_is_change(comparison->total.verdict))
        return xasprintf("No %s stands out: the total's change is spread over many.", unit);
    return xasprintf("No significant change in any %s: noise explains each difference.", unit);
}

static void print_overview(const struct comparison *comparison, const char *line_end, FILE *out)
{
    const struct view *before = comparison->before.view, *after = comparison->after.view;
    bool estimated = before->profile->folded_sample_weight > 1 || after->profile->folded_sample_weight > 1;
    SCOPED_FREE char *total = comparison_total_text(comparison), *findings = findings_text(comparison);
    if (after->event == EVENT_LIVE)
        fprintf(out, "%s.%s", total, line_end);
    else
        fprintf(out, "%s, from %s%s and %s samples.%s", total, estimated ? "about " : "",
                units_count(before->sample_count).text, units_count(after->sample_count).text, line_end);
    if (comparison->test.control != 0 && significant_rows(comparison))
        fprintf(out, "The rest of the program, which shows the machine's drift, moved by %+.1f%%.%s",
                100 * (comparison->test.control - 1), line_end);
    fprintf(out, "%s\n\n", findings);
}

static void add_figures(struct table *table, const struct comparison *comparison, const struct comparison_row *row,
                        bool pad)
{
    struct units_text total = difference_text(comparison, &row->total), self = difference_text(comparison, &row->self);
    table_add_text(table, comparison_amount_text(comparison, row->total.weights.before).text);
    table_add_text(table, comparison_amount_text(comparison, row->total.weights.after).text);
    table_add_text(table, pad ? padded(total).text : total.text);
    table_add_text(table, comparison_relative_text(&row->total).text);
    table_add_text(table, pad ? padded(self).text : self.text);
}

struct error *comparison_write_text(const struct comparison *comparison, FILE *out)
{
    print_overview(comparison, "\n", out);
    const struct table_column columns[] = {
        {"before", TABLE_FIGURES, 0, 10},   {"after", TABLE_FIGURES, 1, 10},
        {"change ", TABLE_FIGURES, 1, 12},  {"relative", TABLE_FIGURES, 1, 8},
        {"in self ", TABLE_FIGURES, 1, 12}, TEXT_NAME_COLUMN(query_unit_name(&comparison->after.view->query)),
    };
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    size_t count = shown_rows(comparison, DEFAULT_ROWS);
    for (const struct comparison_row *row = comparison->rows.items; count--; row++) {
        add_figures(&table, comparison, row, true);
        table_take(&table, text_of_frame(&row->frame, 0, 0));
    }
    table_print(&table, out);
    count = shown_rows(comparison, DEFAULT_ROWS);
    if (count < comparison->rows.count)
        fprintf(out, "and %s more; --limit 0 shows all\n", units_count(comparison->rows.count - count).text);
    return NULL;
}

struct error *comparison_write_markdown(const struct comparison *comparison, FILE *out)
{
    print_overview(comparison, "\n\n", out);
    const struct table_column columns[] = {
        TEXT_NAME_COLUMN(query_unit_name(&comparison->after.view->query)),
        {.heading = "before"},
        {.heading = "after"},
        {.heading = "change"},
        {.heading = "relative"},
        {.heading = "in self"},
    };
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    size_t count = shown_rows(comparison, DEFAULT_ROWS);
    for (const struct comparison_row *row = comparison->rows.items; count--; row++) {
        table_add_text(&table, row->frame.name);
        add_figures(&table, comparison, row, false);
    }
    table_print_markdown(&table, out);
    return NULL;
}

static json_t *change_json(const struct weight_change *change)
{
    double difference = change->weights.after - change->weights.before;
    return json_pack("{sf sf sf so sf sb ss}", "before", change->weights.before, "after", change->weights.after,
                     "change", difference, "relative", json_fraction(difference, change->weights.before), "noise",
                     change->noise, "significant", verdict_is_change(change->verdict), "verdict",
                     verdict_name(change->verdict));
}

struct error *comparison_write_json(const struct comparison *comparison, FILE *out)
{
    json_t *functions = json_array();
    size_t count = shown_rows(comparison, SIZE_MAX);
    for (const struct comparison_row *row = comparison->rows.items; count--; row++) {
        json_t *item = json_frame(&row->frame);
        json_object_set_new(item, "significant", json_boolean(verdict_is_change(comparison_row_verdict(row))));
        json_object_set_new(item, "self", change_json(&row->self));
        json_object_set_new(item, "total", change_json(&row->total));
        json_array_append_new(functions, item);
    }
    return json_print(
        json_pack(
            "{si ss ss sb so so so sb so so}", "schema", REPORT_JSON_SCHEMA, "event",
            event_kinds[comparison->unit_view->event].key, "unit", view_unit(comparison->unit_view), "normalized",
            comparison->options.normalize, "before_samples", json_count(comparison->before.view->sample_count),
            "after_samples", json_count(comparison->after.view->sample_count), "total", change_json(&comparison->total),
            "significant", significant_rows(comparison) || verdict_is_change(comparison->total.verdict), "control",
            json_if(comparison->test.control != 0, json_real(comparison->test.control - 1)), "functions", functions),
        out);
}
