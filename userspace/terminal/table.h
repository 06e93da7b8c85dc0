/* A table of text, printed with aligned columns or as Markdown. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

struct stat_table {
    const char *alignment; /* 'l' or 'r' for each column */
    VEC(char *) cells;     /* row by row, the headings first */
};

PRINTF_LIKE(2) void stat_table_add(struct stat_table *table, const char *format, ...);
void stat_table_print(const struct stat_table *table, bool markdown, FILE *out);
void stat_table_deinit(struct stat_table *table);
/* Prints text so that Markdown shows it as it is. */
void markdown_print_text(const char *text, FILE *out);
