/* A comparison as a table for a terminal, as Markdown and as JSON. */
#include "userspace/formats/json.h"
#include "userspace/formats/text.h"
#include "userspace/model/words.h"
#include "userspace/profile/comparison.h"

#include <math.h>

enum {
    DEFAULT_ROWS = 20
};

static struct units_text amount_text(const struct comparison *comparison, double amount)
{
    if (amount < 0.5)
        return (struct units_text){"0"};
    return view_weight_text(comparison->unit_view, (uint64_t)fmin(round(amount), 1e19));
}

static struct units_text difference_text(const struct comparison *comparison, const struct weight_change *change)
{
    double difference = change->after - change->before;
    struct units_text result = {"0"};
    if (fabs(difference) >= 0.5)
        snprintf(result.text, sizeof(result.text), "%c%.28s%s", difference < 0 ? '-' : '+',
                 amount_text(comparison, fabs(difference)).text, change->significant ? "*" : "");
    return result;
}

static struct units_text relative_text(const struct weight_change *change)
{
    struct units_text result;
    if (change->before <= 0 || change->after <= 0)
        snprintf(result.text, sizeof(result.text), "%s", change->after > 0 ? "new" : change->before > 0 ? "gone" : "");
    else
        snprintf(result.text, sizeof(result.text), "%+.1f%%", 100 * (change->after / change->before - 1));
    return result;
}

/* With a space where there is no star, so that the digits line up. */
static struct units_text padded(struct units_text cell)
{
    size_t length = strlen(cell.text);
    if (cell.text[length - 1] != '*')
        memcpy(cell.text + length, " ", 2);
    return cell;
}

static size_t significant_rows(const struct comparison *comparison)
{
    size_t count = 0;
    VEC_FOR_EACH (row, &comparison->rows)
        count += row->self.significant || row->total.significant;
    return count;
}

static size_t shown_rows(const struct comparison *comparison, size_t usual)
{
    const struct query *query = &comparison->after->query;
    return MIN(comparison->rows.count, query->has_limit ? query->limit ?: SIZE_MAX : usual);
}

static void print_overview(const struct comparison *comparison, const char *line_end, FILE *out)
{
    const struct weight_change *total = &comparison->total;
    const struct view *view = comparison->unit_view;
    const char *what = view->profile->folded ? view_unit(view) : event_kinds[view->event].phrase;
    if (comparison->options.normalize)
        fprintf(out, "%s: %s, with BEFORE scaled to match", what, amount_text(comparison, total->after).text);
    else
        fprintf(out, "%s: %s before, %s after (%s, %s)", what, amount_text(comparison, total->before).text,
                amount_text(comparison, total->after).text,
                *relative_text(total).text ? relative_text(total).text : "0%",
                total->significant ? "significant" : "within noise");
    fprintf(out, ", from %s and %s samples.%s", units_count(comparison->before->sample_count).text,
            units_count(comparison->after->sample_count).text, line_end);
    size_t count = significant_rows(comparison);
    const char *unit = query_unit_name(comparison->after->query.by);
    if (count)
        fprintf(out, "%s %s%s changed by more than noise explains (*); the clearest come first.\n\n",
                units_count(count).text, unit, count == 1 ? "" : "s");
    else
        fprintf(out, "No significant change in any %s: noise explains each difference below.\n\n", unit);
}

static void add_figures(struct table *table, const struct comparison *comparison, const struct comparison_row *row,
                        bool pad)
{
    struct units_text total = difference_text(comparison, &row->total), self = difference_text(comparison, &row->self);
    table_add_text(table, amount_text(comparison, row->total.before).text);
    table_add_text(table, amount_text(comparison, row->total.after).text);
    table_add_text(table, pad ? padded(total).text : total.text);
    table_add_text(table, relative_text(&row->total).text);
    table_add_text(table, pad ? padded(self).text : self.text);
}

struct error *comparison_write_text(const struct comparison *comparison, FILE *out)
{
    print_overview(comparison, "\n", out);
    const struct table_column columns[] = {
        {"before", TABLE_FIGURES, 0, 10},   {"after", TABLE_FIGURES, 1, 10},
        {"change ", TABLE_FIGURES, 1, 12},  {"relative", TABLE_FIGURES, 1, 8},
        {"in self ", TABLE_FIGURES, 1, 12}, TEXT_NAME_COLUMN(query_unit_name(comparison->after->query.by)),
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
        TEXT_NAME_COLUMN(query_unit_name(comparison->after->query.by)),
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
    double difference = change->after - change->before;
    return json_pack("{sf sf sf so sf sb}", "before", change->before, "after", change->after, "change", difference,
                     "relative", json_fraction(difference, change->before), "noise", change->noise, "significant",
                     change->significant);
}

struct error *comparison_write_json(const struct comparison *comparison, FILE *out)
{
    json_t *functions = json_array();
    size_t count = shown_rows(comparison, SIZE_MAX);
    for (const struct comparison_row *row = comparison->rows.items; count--; row++) {
        json_t *item = json_frame(&row->frame);
        json_object_set_new(item, "significant", json_boolean(row->self.significant || row->total.significant));
        json_object_set_new(item, "self", change_json(&row->self));
        json_object_set_new(item, "total", change_json(&row->total));
        json_array_append_new(functions, item);
    }
    return json_print(json_pack("{si ss ss sb so so so sb so}", "schema", REPORT_JSON_SCHEMA, "event",
                                event_kinds[comparison->unit_view->event].key, "unit", view_unit(comparison->unit_view),
                                "normalized", comparison->options.normalize, "before_samples",
                                json_count(comparison->before->sample_count), "after_samples",
                                json_count(comparison->after->sample_count), "total", change_json(&comparison->total),
                                "significant", significant_rows(comparison) || comparison->total.significant,
                                "functions", functions),
                      out);
}
