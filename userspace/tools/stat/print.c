#include "userspace/tools/stat/print.h"

#include "userspace/system/units.h"
#include "userspace/terminal/table.h"
#include "userspace/tools/stat/metrics.h"

#include <math.h>

#define WORDS(heading) ((struct table_column){heading, TABLE_WORDS, 2, 0})
#define FIGURES(heading) ((struct table_column){heading, TABLE_FIGURES, 2, 0})

struct stat_report {
    const struct print_options *options;
    FILE *out;
    bool markdown;
    bool hid_metrics, saw_drift, saw_change_of_speed, saw_one_run;
};

struct error *print_parse_format(const char *name, enum print_format *format)
{
    static const char *const names[] = {[PRINT_TEXT] = "text", [PRINT_MARKDOWN] = "markdown", [PRINT_JSON] = "json"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        if (!strcmp(name, names[i])) {
            *format = (enum print_format)i;
            return NULL;
        }
    }
    return error_create(ERROR_USAGE, "results are shown as text, markdown or json, not as '%s'", name);
}

enum print_format print_format_of_path(const char *path)
{
    const char *suffix = strrchr(path, '.') ?: "";
    if (!strcmp(suffix, ".json"))
        return PRINT_JSON;
    return strcmp(suffix, ".md") != 0 ? PRINT_TEXT : PRINT_MARKDOWN;
}

PRINTF_LIKE(3) static void print_line(const struct stat_report *report, bool heading, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    if (!report->markdown) {
        fprintf(report->out, "%s\n", text);
        return;
    }
    fputs(heading ? "### " : "", report->out);
    markdown_print_text(text, report->out);
    fputs("\n\n", report->out);
}

static void print_table(const struct stat_report *report, struct table *table)
{
    if (report->markdown)
        table_print_markdown(table, report->out);
    else
        table_print(table, report->out);
    fputc('\n', report->out);
}

/* Counts and sizes keep every digit, as small changes in them are real. */
static struct units_text format_value(double value, enum metric_unit unit)
{
    struct units_text result;
    if (unit == METRIC_MILLISECONDS)
        return format_value(value / 1000, METRIC_SECONDS);
    if (unit == METRIC_SECONDS && fabs(value) < 1)
        snprintf(result.text, sizeof(result.text), "%.2f ms", value * 1000);
    else if (unit == METRIC_SECONDS && fabs(value) < 1e9)
        snprintf(result.text, sizeof(result.text), "%.3f s", value);
    else if (value >= 1000 && value < 1e18)
        snprintf(result.text, sizeof(result.text), "%.26s%s", units_count((uint64_t)llround(value)).text,
                 unit == METRIC_BYTES ? " B" : "");
    else
        snprintf(result.text, sizeof(result.text), "%.4g%s", value, unit == METRIC_BYTES ? " B" : "");
    return result;
}

static struct units_text format_change(double ratio)
{
    struct units_text result = {"0%"};
    double percent = (ratio - 1) * 100;
    /* A change too small for two decimals keeps one digit, so that it never reads as none. */
    int decimals = fabs(percent) >= 0.01 ? 2 : (int)fmin(ceil(-log10(fabs(percent))), 10);
    if (percent != 0)
        snprintf(result.text, sizeof(result.text), "%+.*f%%", fabs(percent) >= 100 ? 0 : decimals, percent);
    return result;
}

static bool is_shown(struct stat_report *report, const char *metric)
{
    bool shown = report->options->all_metrics || metric_traits(metric).principal;
    report->hid_metrics |= !shown;
    return shown;
}

static bool is_of(const struct absence *absence, const char *program)
{
    return !absence->program || !strcmp(absence->program, program);
}

static void add_absent_rows(const struct stat_report *report, const char *program, struct table *table)
{
    for (size_t i = 0; i < report->options->absence_count; i++) {
        const struct absence *absence = &report->options->absences[i];
        if (absence->is_group || !is_of(absence, program))
            continue;
        table_add_text(table, metric_traits(absence->metric).name);
        table_add_text(table, absence->reason);
        table_end_row(table);
    }
}

static void print_closing_notes(const struct stat_report *report)
{
    for (size_t i = 0; i < report->options->absence_count; i++) {
        const struct absence *absence = &report->options->absences[i];
        if (absence->is_group)
            print_line(report, false, "No RTS statistics for %s: %s.", absence->program, absence->reason);
    }
    if (report->hid_metrics && !report->markdown)
        print_line(report, false, "--summarize shows every metric.");
}

const char *print_phase_of(const struct results *results, const char *program)
{
    VEC_FOR_EACH (series, &results->series)
        if (series->program == program && series_in_phase(series, PHASE_RUN))
            return PHASE_RUN;
    return PHASE_FAILED;
}

static void add_summary_row(struct table *table, const struct series *series)
{
    struct metric_traits traits = metric_traits(series->metric);
    struct value_summary summary = statistics_summarize(series->values.items, series->values.count);
    table_add_text(table, traits.name);
    table_add_text(table, format_value(summary.mean, traits.unit).text);
    if (table->column_count == 2)
        return;
    if (summary.count > 1 && summary.mean != 0)
        table_add(table, "+-%.2f%%", 100 * summary.margin / fabs(summary.mean));
    else
        table_add_text(table, "");
    table_add_text(table, format_value(summary.least, traits.unit).text);
    table_add_text(table, format_value(summary.most, traits.unit).text);
}

static void print_program(struct stat_report *report, const struct results *results, const char *program)
{
    const char *phase = print_phase_of(results, program);
    size_t runs = 0;
    VEC_FOR_EACH (series, &results->series)
        if (series->program == program && series_in_phase(series, phase))
            runs = MAX(runs, series->values.count);
    if (!runs)
        return;
    const struct table_column columns[] = {WORDS("metric"), FIGURES(runs > 1 ? "mean" : "value"),
                                           FIGURES("99% interval"), FIGURES("least"), FIGURES("most")};
    SCOPED_TABLE struct table table = table_of(columns, runs > 1 ? ARRAY_LENGTH(columns) : 2);
    VEC_FOR_EACH (series, &results->series)
        if (series->program == program && series_in_phase(series, phase) && is_shown(report, series->metric))
            add_summary_row(&table, series);
    add_absent_rows(report, program, &table);
    print_line(report, true, "%s: %zu %s%s", program, runs, phase, runs > 1 ? "s" : "");
    print_table(report, &table);
}

void print_summary(const struct results *results, const struct print_options *options, FILE *out)
{
    if (options->format == PRINT_JSON) {
        print_summary_json(results, options, out);
        return;
    }
    struct stat_report report = {.options = options, .out = out, .markdown = options->format == PRINT_MARKDOWN};
    VEC_FOR_EACH (program, &results->programs)
        print_program(&report, results, *program);
    print_closing_notes(&report);
}

static void add_verdict(struct stat_report *report, struct table *table, const struct metric_change *change)
{
    enum metric_unit unit = metric_traits(change->metric).unit;
    bool is_time = unit == METRIC_SECONDS || unit == METRIC_MILLISECONDS;
    const char *const words[] = {
        [VERDICT_NO_CHANGE] = "no detectable change",   [VERDICT_WITHIN_DRIFT] = "cannot tell (drift)",
        [VERDICT_TOO_FEW_RUNS] = "too few runs",        [VERDICT_HIGHER] = is_time ? "slower" : "higher",
        [VERDICT_LOWER] = is_time ? "faster" : "lower",
    };
    report->saw_drift |= change->verdict == VERDICT_WITHIN_DRIFT;
    report->saw_change_of_speed |=
        metric_traits(change->metric).drifts && (change->verdict == VERDICT_HIGHER || change->verdict == VERDICT_LOWER);
    report->saw_one_run |= change->verdict == VERDICT_TOO_FEW_RUNS;
    table_add(table, "%s%s", words[change->verdict], change->above_limit ? ", above the limit" : "");
}

static void add_change_rows(struct stat_report *report, struct table *table, const metric_change_list *changes)
{
    VEC_FOR_EACH (change, changes) {
        if (!change->limited && !is_shown(report, change->metric))
            continue;
        struct metric_traits traits = metric_traits(change->metric);
        const struct ratio *ratio = &change->ratio;
        table_add_text(table, traits.name);
        if (change->program_count) {
            table_add(table, "%zu", change->program_count);
        } else {
            table_add_text(table, format_value(change->before.mean, traits.unit).text);
            table_add_text(table, format_value(change->after.mean, traits.unit).text);
        }
        table_add_text(table, isnan(ratio->value) ? "-" : format_change(ratio->value).text);
        if (isnan(ratio->low))
            table_add(table, "-");
        else
            table_add(table, "%s to %s", format_change(ratio->low).text, format_change(ratio->high).text);
        add_verdict(report, table, change);
    }
}

static void print_pair(struct stat_report *report, const struct result_comparison *comparison,
                       const struct program_pair *pair)
{
    size_t before_runs = 0, after_runs = 0;
    VEC_FOR_EACH (change, &pair->changes) {
        before_runs = MAX(before_runs, change->before.count);
        after_runs = MAX(after_runs, change->after.count);
    }
    bool renamed = strcmp(pair->before, pair->after) != 0;
    SCOPED_FREE char *title = renamed ? xasprintf("%s against %s", pair->after, pair->before) : xstrdup(pair->after);
    const char *plural = before_runs > 1 ? "s" : "";
    if (comparison->interleaved)
        print_line(report, true, "%s: %zu interleaved run%s each", title, before_runs, plural);
    else
        print_line(report, true, "%s: %zu run%s before, %zu after", title, before_runs, plural, after_runs);
    const struct table_column columns[] = {WORDS("metric"),
                                           FIGURES(renamed ? pair->before : "before"),
                                           FIGURES(renamed ? pair->after : "after"),
                                           FIGURES("change"),
                                           FIGURES("99% interval"),
                                           WORDS("verdict")};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    add_change_rows(report, &table, &pair->changes);
    add_absent_rows(report, pair->after, &table);
    print_table(report, &table);
}

void print_comparison(const struct result_comparison *comparison, const struct print_options *options, FILE *out)
{
    if (options->format == PRINT_JSON) {
        print_comparison_json(comparison, options, out);
        return;
    }
    struct stat_report report = {.options = options, .out = out, .markdown = options->format == PRINT_MARKDOWN};
    VEC_FOR_EACH (pair, &comparison->pairs)
        print_pair(&report, comparison, pair);
    if (comparison->geometric_means.count) {
        const struct table_column columns[] = {WORDS("metric"), FIGURES("programs"), FIGURES("change"),
                                               FIGURES("99% interval"), WORDS("verdict")};
        SCOPED_TABLE struct table table = TABLE_OF(columns);
        add_change_rows(&report, &table, &comparison->geometric_means);
        print_line(&report, true, "Geometric mean");
        print_table(&report, &table);
    }
    VEC_FOR_EACH (note, &comparison->notes)
        print_line(&report, false, "%s", *note);
    if (report.saw_drift)
        print_line(&report, false,
                   "(drift): times measured on separate occasions wander by about %g%%. To see smaller changes, "
                   "interleave: ghcprof stat -- OLD --vs NEW",
                   comparison->drift_percent);
    if (report.saw_change_of_speed && !comparison->interleaved)
        print_line(&report, false,
                   "These runs were not interleaved, so a change in the machine's speed would look the same. "
                   "To confirm: ghcprof stat -- OLD --vs NEW");
    if (report.saw_one_run)
        print_line(&report, false, "One run cannot show its own noise: measure with -r 10 or more.");
    print_closing_notes(&report);
}
