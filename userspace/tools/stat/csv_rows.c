#include "userspace/tools/stat/csv_rows.h"

#include <csv.h>
#include <string.h>

enum {
    /* libcsv grows a field by this much at a time, so its own 128 would make a huge field slow. */
    FIELD_BLOCK_BYTES = 16 << 10
};

struct csv_rows csv_rows_over(const char *text, size_t length, char separator)
{
    return (struct csv_rows){.next = text, .end = text + length, .separator = separator, .next_line = 1};
}

void csv_rows_deinit(struct csv_rows *rows)
{
    buffer_deinit(&rows->cells);
}

const char *csv_rows_cell(const struct csv_rows *rows, size_t column)
{
    return column < rows->cell_count ? (const char *)rows->cells.bytes + rows->starts[column] : "";
}

static int is_space(unsigned char byte)
{
    return byte == ' ';
}

static void add_cell(void *field, size_t length, void *context)
{
    struct csv_rows *rows = context;
    if (rows->cell_count == CSV_ROWS_MAX_COLUMNS) {
        rows->fault = "a row has more than 256 columns";
        return;
    }
    while (length && ((char *)field)[length - 1] == ' ')
        length--;
    rows->starts[rows->cell_count++] = rows->cells.length;
    buffer_append(&rows->cells, field, length);
    buffer_append(&rows->cells, "", 1);
}

static void end_row(__attribute__((unused)) int ending, void *context)
{
    ((struct csv_rows *)context)->row_ended = true;
}

/*
 * Strictly, a quoted field may span lines, and the result is false if a quotation mark stands within a field.
 * Otherwise the row ends with its line, as a stray mark would swallow the results below it.
 */
static bool parse_row(struct csv_rows *rows, bool strictly)
{
    SCOPED(csv_free) struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL | (strictly ? CSV_STRICT | CSV_STRICT_FINI : 0));
    csv_set_delim(&parser, (unsigned char)rows->separator);
    csv_set_space_func(&parser, is_space);
    csv_set_blk_size(&parser, FIELD_BLOCK_BYTES);
    rows->cells.length = rows->cell_count = 0;
    rows->row_ended = false;
    rows->fault = NULL;
    const char *next = rows->next;
    size_t lines = 0;
    do {
        size_t length = strcspn(next, "\r\n"), ending = !strncmp(next + length, "\r\n", 2) ? 2 : next[length] != 0;
        size_t given = length + (strictly ? ending : 0);
        if (csv_parse(&parser, next, given, add_cell, end_row, rows) != given)
            return false;
        next += length + ending;
        lines++;
    } while (strictly && !rows->row_ended && next < rows->end);
    if (csv_fini(&parser, add_cell, end_row, rows))
        rows->fault = "a quotation mark is never closed";
    rows->next = next;
    rows->next_line += lines;
    return true;
}

bool csv_rows_next(struct csv_rows *rows)
{
    while (!rows->fault && rows->next < rows->end) {
        rows->line = rows->next_line;
        if (!parse_row(rows, true) && !parse_row(rows, false))
            rows->fault = "a field is too long for the memory";
        while (rows->cell_count && !*csv_rows_cell(rows, rows->cell_count - 1))
            rows->cell_count--;
        if (rows->cell_count)
            return !rows->fault;
    }
    return false;
}
