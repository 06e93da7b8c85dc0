/* A table of text, printed with aligned columns or as Markdown. */
#pragma once

#include "base/vec.h"

enum table_content {
    TABLE_FIGURES, /* aligned right. They are ours, so Markdown gets them as they are */
    TABLE_WORDS,   /* aligned left */
    TABLE_CODE,    /* aligned left. Markdown gets more of it escaped, as operators can spell emphasis or an emoji */
};

struct table_column {
    const char *heading;
    enum table_content content;
    size_t gap;   /* the spaces before it */
    size_t width; /* 0 fits the widest cell. Otherwise a wider cell pushes the rest of its own row along */
};

struct table {
    const struct table_column *columns;
    size_t column_count;
    VEC(char *) cells; /* row by row */
};

#define SCOPED_TABLE SCOPED(table_deinit)
/* A table that has only its headings so far. The array must outlive it. */
#define TABLE_OF(columns) table_of(columns, ARRAY_LENGTH(columns))

struct table table_of(const struct table_column *columns, size_t column_count);
void table_deinit(struct table *table);

/* Each adds the next cell. */
PRINTF_LIKE(2) void table_add(struct table *table, const char *format, ...);
void table_add_text(struct table *table, const char *text);
/* The table frees `text`. */
void table_take(struct table *table, char *text);
/* Fills the rest of the row with empty cells. */
void table_end_row(struct table *table);

/* Prints the rows and forgets them, so a long table with fixed widths can be printed piece by piece. */
void table_print(struct table *table, FILE *out);
void table_print_markdown(const struct table *table, FILE *out);
/* Prints words so that Markdown shows them as they are. */
void markdown_print_text(const char *text, FILE *out);
