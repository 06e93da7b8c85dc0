/* What the formats for a terminal share. */
#pragma once

#include "userspace/profile/function_table.h"
#include "userspace/terminal/table.h"

enum {
    TEXT_COLUMNS = 100
};

/* A percentage, which is 0 of nothing. */
static inline double text_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* The columns that most tables of a profile have. */
#define TEXT_TOTAL_COLUMN ((struct table_column){"total", TABLE_FIGURES, 0, 6})
#define TEXT_SELF_COLUMN ((struct table_column){"self", TABLE_FIGURES, 1, 6})
#define TEXT_INFERRED_COLUMN ((struct table_column){"inferred", TABLE_FIGURES, 1, 8})
#define TEXT_NAME_COLUMN(heading) ((struct table_column){heading, TABLE_CODE, 2, 0})

/* Adds a cell with a percentage. */
void text_add_share(struct table *table, uint64_t part, uint64_t whole);
/* The same, but a dash for nothing. */
void text_add_inferred(struct table *table, const struct function_row *row, uint64_t whole);
/* A frame's name and, where it is known, file:line. With a `width` of 0 nothing is cut. The caller frees it. */
char *text_of_frame(const struct view_frame *frame, size_t name_width, size_t width);
/* The same, with the mark of an owner whose name is mostly a guess. */
char *text_of_row(const struct view *view, const struct function_row *row, size_t name_width, size_t width);
/* The width of the names' column that suits the first `count` rows, within `most`. */
size_t text_name_width(const struct view *view, const struct function_row *rows, size_t count, size_t most);

MUST_CHECK struct error *text_render_top(const struct profile *profile, const struct query *query, FILE *out);
MUST_CHECK struct error *text_render_tree(const struct profile *profile, const struct query *query, FILE *out);
