#include "userspace/tools/stat/delimited.h"

#include "userspace/tools/stat/csv_rows.h"
#include "userspace/tools/stat/numbers.h"

#include <csv.h>

enum {
    MAX_TITLE_ROWS = 100,
    NO_COLUMN = CSV_ROWS_MAX_COLUMNS,
};

struct row_layout {
    char separator;
    size_t first_line; /* of the header, or without one of the first row of results */
    bool has_header, has_extras;
    size_t program, metric, value, column_count; /* without a header, `metric` is the whole label */
};

/* NO_COLUMN unless exactly one cell holds `name`. */
static size_t column_named(const struct csv_rows *rows, const char *name)
{
    size_t found = NO_COLUMN, count = 0;
    for (size_t i = 0; i < rows->cell_count; i++) {
        if (!strcasecmp(csv_rows_cell(rows, i), name)) {
            found = i;
            count++;
        }
    }
    return count == 1 ? found : NO_COLUMN;
}

static bool read_header(const struct csv_rows *rows, struct row_layout *layout)
{
    *layout = (struct row_layout){
        .has_header = true,
        .program = column_named(rows, "program"),
        .metric = column_named(rows, "metric"),
        .value = column_named(rows, "value"),
        .column_count = rows->cell_count,
    };
    size_t named = 0;
    for (size_t i = 0; i < rows->cell_count; i++)
        named += *csv_rows_cell(rows, i) && strcasecmp(csv_rows_cell(rows, i), "repeat") != 0;
    layout->has_extras = named > 3;
    return layout->program != NO_COLUMN && layout->metric != NO_COLUMN && layout->value != NO_COLUMN;
}

/* Any row with a label counts, whatever its value, so that a damaged first row is never taken for a title. */
static bool read_first_label(const struct csv_rows *rows, struct row_layout *layout)
{
    size_t first = 0;
    while (!*csv_rows_cell(rows, first))
        first++;
    *layout = (struct row_layout){.program = NO_COLUMN, .metric = first, .value = first + 1, .column_count = first + 2};
    const char *joint = strstr(csv_rows_cell(rows, first), "//");
    return joint && joint != csv_rows_cell(rows, first);
}

/* Returns how sure it is: 3 for a header, 2 for a label and a number, 1 for a label, 0, or -1 for a bad header. */
static int try_separator(const char *text, size_t length, char separator, struct row_layout *layout)
{
    SCOPED_CSV_ROWS struct csv_rows rows = csv_rows_over(text, length, separator);
    int sureness = 0;
    bool titled = false;
    for (int i = 0; i < MAX_TITLE_ROWS && csv_rows_next(&rows); i++) {
        struct row_layout found;
        double value;
        if (read_header(&rows, &found) || (!sureness && read_first_label(&rows, &found))) {
            *layout = found;
            layout->separator = separator;
            layout->first_line = rows.line;
            layout->has_extras |= titled;
            sureness = found.has_header ? 3 : 1;
        }
        if (sureness == 3)
            break;
        /* What follows a header that lacks a column would read as labels with the wrong program. */
        if (!sureness && rows.cell_count > 2 && column_named(&rows, "metric") != NO_COLUMN)
            return -1;
        const char *number = sureness ? csv_rows_cell(&rows, layout->value) : "";
        if (number_parse(number, '.', &value) || number_parse(number, ',', &value))
            return 2;
        titled |= strncmp(csv_rows_cell(&rows, 0), "sep=", 4) != 0;
    }
    return sureness;
}

/* The comma comes last, as it may be a decimal mark. */
static int find_layout(const char *text, size_t length, struct row_layout *layout)
{
    int best = 0;
    bool broken_header = false;
    for (const char *separator = "\t;|,"; *separator; separator++) {
        struct row_layout found;
        int sureness = try_separator(text, length, *separator, &found);
        broken_header |= sureness < 0;
        if (sureness > best) {
            best = sureness;
            *layout = found;
        }
    }
    return broken_header && best < 3 ? 0 : best;
}

bool delimited_recognise(const char *text, size_t length)
{
    struct row_layout layout;
    return find_layout(text, length, &layout) >= 2;
}

/* Passes over titles and the header, also where it comes again in files that were joined. */
static bool read_result_row(struct csv_rows *rows, const struct row_layout *layout)
{
    while (csv_rows_next(rows)) {
        bool header = layout->has_header && !strcasecmp(csv_rows_cell(rows, layout->value), "value") &&
                      !strcasecmp(csv_rows_cell(rows, layout->program), "program") &&
                      !strcasecmp(csv_rows_cell(rows, layout->metric), "metric");
        if (rows->line >= layout->first_line && !header)
            return true;
    }
    return false;
}

/* One file has one decimal mark, and any value that reads only one way shows it. */
static struct error *find_decimal_mark(const char *text, size_t length, const struct row_layout *layout, char *mark)
{
    SCOPED_CSV_ROWS struct csv_rows rows = csv_rows_over(text, length, layout->separator);
    SCOPED_ERROR struct error *doubt = NULL;
    size_t point_line = 0, comma_line = 0;
    while (read_result_row(&rows, layout)) {
        const char *number = csv_rows_cell(&rows, layout->value);
        double with_point, with_comma;
        bool point = number_parse(number, '.', &with_point), comma = number_parse(number, ',', &with_comma);
        if (point && !comma && !point_line)
            point_line = rows.line;
        if (comma && !point && !comma_line)
            comma_line = rows.line;
        /* Between tabs or commas, a lone point is how these formats write a fraction. */
        if (point && comma && with_point != with_comma && !doubt && (strchr(number, ',') || layout->separator == ';'))
            doubt = error_create(ERROR_DAMAGED,
                                 "line %zu: '%s' could be %g or %g; save the file with a decimal point and commas "
                                 "between columns, without thousands separators",
                                 rows.line, number, with_point, with_comma);
    }
    if (point_line && comma_line)
        return error_create(ERROR_DAMAGED, "line %zu has a decimal point and line %zu a decimal comma; use one of them",
                            point_line, comma_line);
    *mark = comma_line ? ',' : '.';
    return point_line || comma_line ? NULL : TAKE_POINTER(doubt);
}

/* A spreadsheet runs a cell that begins so. Text that merely looks guarded is guarded too, so that it reads back. */
static bool needs_guard(const char *text)
{
    text += strspn(text, "' ");
    return *text && strchr("=+-@", *text);
}

static const char *without_guard(const char *text)
{
    return text + (*text == '\'' && needs_guard(text));
}

static struct error *add_row(const struct csv_rows *rows, const struct row_layout *layout, char mark,
                             struct results *results)
{
    const char *number = csv_rows_cell(rows, layout->value),
               *metric = without_guard(csv_rows_cell(rows, layout->metric));
    double value;
    if (rows->cell_count > layout->column_count)
        return error_create(ERROR_DAMAGED, "%zu columns where %zu belong; remove the rest, or quote what holds a '%s'",
                            rows->cell_count, layout->column_count,
                            layout->separator == '\t' ? "tab" : (char[]){layout->separator, 0});
    if (!*number)
        return error_create(ERROR_DAMAGED, "the value is missing; fill it in or delete the row");
    if (!number_parse(number, mark, &value))
        return error_create(ERROR_DAMAGED, "'%.60s' is not a number; correct it or delete the row", number);
    if (!layout->has_header)
        return results_add_joined(results, metric, value);
    SCOPED_FREE char *label = xasprintf("%s//%s", without_guard(csv_rows_cell(rows, layout->program)), metric);
    return results_add_joined(results, label, value);
}

struct error *delimited_parse(const char *text, size_t length, const struct warnings *warnings, struct results *results,
                              bool *has_extras)
{
    struct row_layout layout;
    char mark = '.';
    if (!find_layout(text, length, &layout))
        return error_create(ERROR_DAMAGED, "no results found: expected JSON, rows of PROGRAM//METRIC and a number, or "
                                           "a header with one column each named program, metric and value");
    TRY(find_decimal_mark(text, length, &layout, &mark));
    SCOPED_CSV_ROWS struct csv_rows rows = csv_rows_over(text, length, layout.separator);
    bool warned = false;
    while (read_result_row(&rows, &layout)) {
        TRY(error_prefix(add_row(&rows, &layout, mark, results), "line %zu", rows.line));
        if (!warned && number_was_shortened(csv_rows_cell(&rows, layout.value))) {
            warnings_add(warnings, "line %zu: a spreadsheet seems to have rounded '%s'; save it with all its digits",
                         rows.line, csv_rows_cell(&rows, layout.value));
            warned = true;
        }
    }
    *has_extras = layout.has_extras;
    return rows.fault ? error_create(ERROR_DAMAGED, "line %zu: %s", rows.line, rows.fault) : NULL;
}

static void write_text_cell(const char *text, char separator, FILE *out)
{
    SCOPED_FREE char *field = xasprintf("%s%s", needs_guard(text) ? "'" : "", text);
    if (strpbrk(field, "\",;|["))
        csv_fwrite(out, field, strlen(field));
    else
        fputs(field, out);
    fputc(separator, out);
}

void delimited_write_tsv(const struct results *results, FILE *out)
{
    VEC_FOR_EACH (row, &results->rows) {
        SCOPED_FREE char *label = result_row_joined(row);
        write_text_cell(label, '\t', out);
        fprintf(out, "%s\n", number_format(row->value).text);
    }
}

void delimited_write_csv(const struct results *results, FILE *out)
{
    fputs("program,metric,repeat,value\n", out);
    VEC_FOR_EACH (row, &results->rows) {
        const struct series *series = &results->series.items[row->series];
        write_text_cell(series->program, ',', out);
        write_text_cell(series->metric, ',', out);
        fprintf(out, "%u,%s\n", row->repeat, number_format(row->value).text);
    }
}
