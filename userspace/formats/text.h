/* What the formats for a terminal share. */
#pragma once

#include "userspace/profile/function_table.h"

enum {
    TEXT_COLUMNS = 100
};

/* A percentage, which is 0 of nothing. */
static inline double text_percent(uint64_t part, uint64_t whole)
{
    return whole ? 100.0 * (double)part / (double)whole : 0;
}

/* Columns are counted as characters. */
size_t text_width(const char *text);
/* Prints at most `width` columns, with "..." for the middle of a longer text, and gives how many it printed. */
size_t text_print_cut(FILE *out, const char *text, size_t width);
/* Prints a paragraph and a line break. The cursor is at column `indent`, as later lines will be. */
void text_print_wrapped(FILE *out, const char *text, size_t indent);
/* A frame's name and, where it is known, file:line, then a line break. With a `width` of 0 nothing is cut. */
void text_print_frame(FILE *out, const struct view_frame *frame, size_t name_width, size_t width);
/* The width of the names' column that suits the first `count` rows, within `most`. */
size_t text_name_width(const struct view *view, const struct function_row *rows, size_t count, size_t most);

MUST_CHECK struct error *text_render_top(const struct profile *profile, const struct query *query, FILE *out);
MUST_CHECK struct error *text_render_tree(const struct profile *profile, const struct query *query, FILE *out);
