#include "userspace/tools/stat/delimited.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "userspace/tools/stat/numbers.h"

enum {
    MAX_COLUMNS = 256,
    MAX_TITLE_ROWS = 100,
    NO_COLUMN = MAX_COLUMNS,
};

/* Steps through the rows that are not empty. */
struct reader {
    struct cursor cursor;
    char separator;
    size_t line, next_line; /* from 1 */
    struct buffer cells;
    size_t starts[MAX_COLUMNS], cell_count;
    const char *fault; /* why reading stopped early */
};

struct layout {
    char separator;
    size_t first_line; /* of the header, or without one of the first row of results */
    bool has_header, has_extras;
    size_t program, metric, value, column_count; /* without a header, `metric` is the whole label */
};

static struct reader reader_over(const char *text, size_t length, char separator)
{
    return (struct reader){.cursor = cursor_over(text, length), .separator = separator, .next_line = 1};
}

static void reader_deinit(struct reader *reader)
{
    buffer_deinit(&reader->cells);
}

static bool skip_byte(struct reader *reader, char wanted)
{
    struct cursor ahead = reader->cursor;
    char byte;
    if (!CURSOR_READ(&ahead, &byte) || byte != wanted)
        return false;
    reader->cursor = ahead;
    return true;
}

static void read_quoted(struct reader *reader)
{
    for (char byte; CURSOR_READ(&reader->cursor, &byte);) {
        if (byte == '"' && !skip_byte(reader, '"'))
            return;
        reader->next_line += byte == '\n';
        buffer_append(&reader->cells, &byte, 1);
    }
    reader->fault = "a quotation mark is never closed";
}

/* Returns whether another cell follows in the row. Spaces around a cell are left out. */
static bool read_cell(struct reader *reader)
{
    size_t start = reader->starts[reader->cell_count++] = reader->cells.length;
    while (skip_byte(reader, ' '))
        continue;
    if (skip_byte(reader, '"'))
        read_quoted(reader);
    char byte = 0;
    bool more;
    while ((more = CURSOR_READ(&reader->cursor, &byte)) && byte != reader->separator && byte != '\n' && byte != '\r')
        buffer_append(&reader->cells, &byte, 1);
    if (more && byte == '\r')
        skip_byte(reader, '\n');
    while (reader->cells.length > start && reader->cells.bytes[reader->cells.length - 1] == ' ')
        reader->cells.length--;
    buffer_append(&reader->cells, "", 1);
    return more && byte == reader->separator;
}

static const char *cell(const struct reader *reader, size_t column)
{
    return column < reader->cell_count ? (const char *)reader->cells.bytes + reader->starts[column] : "";
}

/* Empty cells at the end of a row are not counted. */
static bool read_row(struct reader *reader)
{
    while (!reader->fault && cursor_left(&reader->cursor)) {
        reader->cells.length = reader->cell_count = 0;
        reader->line = reader->next_line++;
        while (!reader->fault && read_cell(reader))
            if (reader->cell_count == MAX_COLUMNS)
                reader->fault = "a row has more than 256 columns";
        while (reader->cell_count && !*cell(reader, reader->cell_count - 1))
            reader->cell_count--;
        if (reader->cell_count)
            return !reader->fault;
    }
    return false;
}

/* NO_COLUMN unless exactly one cell holds `name`. */
static size_t column_named(const struct reader *reader, const char *name)
{
    size_t found = NO_COLUMN, count = 0;
    for (size_t i = 0; i < reader->cell_count; i++) {
        if (!strcasecmp(cell(reader, i), name)) {
            found = i;
            count++;
        }
    }
    return count == 1 ? found : NO_COLUMN;
}

static bool read_header(const struct reader *reader, struct layout *layout)
{
    *layout = (struct layout){
        .has_header = true,
        .program = column_named(reader, "program"),
        .metric = column_named(reader, "metric"),
        .value = column_named(reader, "value"),
        .column_count = reader->cell_count,
    };
    size_t named = 0;
    for (size_t i = 0; i < reader->cell_count; i++)
        named += *cell(reader, i) && strcasecmp(cell(reader, i), "repeat") != 0;
    layout->has_extras = named > 3;
    return layout->program != NO_COLUMN && layout->metric != NO_COLUMN && layout->value != NO_COLUMN;
}

/* Any row with a label counts, whatever its value, so that a damaged first row is never taken for a title. */
static bool read_first_label(const struct reader *reader, struct layout *layout)
{
    size_t first = 0;
    while (!*cell(reader, first))
        first++;
    *layout = (struct layout){.program = NO_COLUMN, .metric = first, .value = first + 1, .column_count = first + 2};
    const char *joint = strstr(cell(reader, first), "//");
    return joint && joint != cell(reader, first);
}

/* Returns how sure it is: 3 for a header, 2 for a label and a number, 1 for a label, 0, or -1 for a bad header. */
static int try_separator(const char *text, size_t length, char separator, struct layout *layout)
{
    SCOPED(reader_deinit) struct reader reader = reader_over(text, length, separator);
    int sureness = 0;
    bool titled = false;
    for (int i = 0; i < MAX_TITLE_ROWS && read_row(&reader); i++) {
        struct layout found;
        double value;
        if (read_header(&reader, &found) || (!sureness && read_first_label(&reader, &found))) {
            *layout = found;
            layout->separator = separator;
            layout->first_line = reader.line;
            layout->has_extras |= titled;
            sureness = found.has_header ? 3 : 1;
        }
        if (sureness == 3)
            break;
        /* What follows a header that lacks a column would read as labels with the wrong program. */
        if (!sureness && reader.cell_count > 2 && column_named(&reader, "metric") != NO_COLUMN)
            return -1;
        const char *number = sureness ? cell(&reader, layout->value) : "";
        if (number_parse(number, '.', &value) || number_parse(number, ',', &value))
            return 2;
        titled |= strncmp(cell(&reader, 0), "sep=", 4) != 0;
    }
    return sureness;
}

/* The comma comes last, as it may be a decimal mark. */
static int find_layout(const char *text, size_t length, struct layout *layout)
{
    int best = 0;
    bool broken_header = false;
    for (const char *separator = "\t;|,"; *separator; separator++) {
        struct layout found;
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
    struct layout layout;
    return find_layout(text, length, &layout) >= 2;
}

/* Passes over titles and the header, also where it comes again in files that were joined. */
static bool read_result_row(struct reader *reader, const struct layout *layout)
{
    while (read_row(reader)) {
        bool header = layout->has_header && !strcasecmp(cell(reader, layout->value), "value") &&
                      !strcasecmp(cell(reader, layout->program), "program") &&
                      !strcasecmp(cell(reader, layout->metric), "metric");
        if (reader->line >= layout->first_line && !header)
            return true;
    }
    return false;
}

/* One file has one decimal mark, and any value that reads only one way shows it. */
static struct error *find_decimal_mark(const char *text, size_t length, const struct layout *layout, char *mark)
{
    SCOPED(reader_deinit) struct reader reader = reader_over(text, length, layout->separator);
    SCOPED_ERROR struct error *doubt = NULL;
    size_t point_line = 0, comma_line = 0;
    while (read_result_row(&reader, layout)) {
        const char *number = cell(&reader, layout->value);
        double with_point, with_comma;
        bool point = number_parse(number, '.', &with_point), comma = number_parse(number, ',', &with_comma);
        if (point && !comma && !point_line)
            point_line = reader.line;
        if (comma && !point && !comma_line)
            comma_line = reader.line;
        /* Between tabs or commas, a lone point is how these formats write a fraction. */
        if (point && comma && with_point != with_comma && !doubt && (strchr(number, ',') || layout->separator == ';'))
            doubt = error_create(ERROR_DAMAGED,
                                 "line %zu: '%s' could be %g or %g; save the file with a decimal point and commas "
                                 "between columns, without thousands separators",
                                 reader.line, number, with_point, with_comma);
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

/* Read as Latin-1, the dashes and quotation marks of Windows-1252 are controls, and would all show as "??". */
static bool has_lost_sign(const char *name)
{
    while ((name = strchr(name, '\xc2')))
        if ((unsigned char)*++name < 0xa0)
            return true;
    return false;
}

static struct error *add_row(const struct reader *reader, const struct layout *layout, char mark,
                             struct results *results)
{
    const char *number = cell(reader, layout->value), *metric = without_guard(cell(reader, layout->metric));
    double value;
    if (reader->cell_count > layout->column_count)
        return error_create(ERROR_DAMAGED, "%zu columns where %zu belong; remove the rest, or quote what holds a '%s'",
                            reader->cell_count, layout->column_count,
                            layout->separator == '\t' ? "tab" : (char[]){layout->separator, 0});
    if (!*number)
        return error_create(ERROR_DAMAGED, "the value is missing; fill it in or delete the row");
    if (!number_parse(number, mark, &value))
        return error_create(ERROR_DAMAGED, "'%.60s' is not a number; correct it or delete the row", number);
    if (has_lost_sign(metric) || has_lost_sign(cell(reader, layout->program)))
        return error_create(ERROR_DAMAGED, "a name has a sign that only Windows-1252 has; save the file as UTF-8");
    if (!layout->has_header)
        return results_add_joined(results, metric, value);
    SCOPED_FREE char *label = xasprintf("%s//%s", without_guard(cell(reader, layout->program)), metric);
    return results_add_joined(results, label, value);
}

struct error *delimited_parse(const char *text, size_t length, const struct warnings *warnings, struct results *results,
                              bool *has_extras)
{
    struct layout layout;
    char mark = '.';
    if (!find_layout(text, length, &layout))
        return error_create(ERROR_DAMAGED, "no results found: expected JSON, rows of PROGRAM//METRIC and a number, or "
                                           "a header with one column each named program, metric and value");
    TRY(find_decimal_mark(text, length, &layout, &mark));
    SCOPED(reader_deinit) struct reader reader = reader_over(text, length, layout.separator);
    bool warned = false;
    while (read_result_row(&reader, &layout)) {
        TRY(error_prefix(add_row(&reader, &layout, mark, results), "line %zu", reader.line));
        if (!warned && number_was_shortened(cell(&reader, layout.value))) {
            warnings_add(warnings, "line %zu: a spreadsheet seems to have rounded '%s'; save it with all its digits",
                         reader.line, cell(&reader, layout.value));
            warned = true;
        }
    }
    *has_extras = layout.has_extras;
    return reader.fault ? error_create(ERROR_DAMAGED, "line %zu: %s", reader.line, reader.fault) : NULL;
}

static void write_text_cell(const char *text, char separator, FILE *out)
{
    const char *quote = strpbrk(text, "\",;|[") ? "\"" : "";
    fprintf(out, "%s%s", quote, needs_guard(text) ? "'" : "");
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fprintf(out, "%s%c", quote, separator);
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
