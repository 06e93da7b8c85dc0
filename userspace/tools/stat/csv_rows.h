/* Steps through the rows of CSV, with any separator, and knows the line of each. libcsv reads the fields. */
#pragma once

#include "base/buffer.h"

#include <stdbool.h>

enum {
    CSV_ROWS_MAX_COLUMNS = 256
};

struct csv_rows {
    const char *next, *end;
    char separator;
    size_t line, next_line; /* from 1 */
    struct buffer cells;
    size_t starts[CSV_ROWS_MAX_COLUMNS], cell_count;
    bool row_ended;
    const char *fault; /* why reading stopped early */
};

#define SCOPED_CSV_ROWS SCOPED(csv_rows_deinit)

/* `text` has a NUL after its `length` bytes, and none within them. */
struct csv_rows csv_rows_over(const char *text, size_t length, char separator);
void csv_rows_deinit(struct csv_rows *rows);
/* Moves to the next row that is not empty. Empty cells at the end of a row are not counted. */
bool csv_rows_next(struct csv_rows *rows);
/* Without the spaces around it, and "" past the end of the row. */
const char *csv_rows_cell(const struct csv_rows *rows, size_t column);
