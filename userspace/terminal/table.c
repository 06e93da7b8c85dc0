#include "userspace/terminal/table.h"

#include "userspace/terminal/width.h"

#include <ctype.h>
#include <stdbool.h>

struct table table_of(const struct table_column *columns, size_t column_count)
{
    struct table table = {.columns = columns, .column_count = column_count};
    for (size_t i = 0; i < column_count; i++)
        table_add_text(&table, columns[i].heading);
    return table;
}

static void forget_rows(struct table *table)
{
    VEC_FOR_EACH (cell, &table->cells)
        free(*cell);
    table->cells.count = 0;
}

void table_deinit(struct table *table)
{
    forget_rows(table);
    VEC_DEINIT(&table->cells);
}

void table_take(struct table *table, char *text)
{
    VEC_PUSH(&table->cells, text);
}

void table_add_text(struct table *table, const char *text)
{
    table_take(table, xstrdup(text));
}

void table_add(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    table_take(table, xvasprintf(format, arguments));
    va_end(arguments);
}

void table_end_row(struct table *table)
{
    while (table->cells.count % table->column_count)
        table_add_text(table, "");
}

static size_t column_width(const struct table *table, size_t column)
{
    size_t width = table->columns[column].width;
    if (!width)
        for (size_t i = column; i < table->cells.count; i += table->column_count)
            width = MAX(width, text_width(table->cells.items[i]));
    return width;
}

void table_print(struct table *table, FILE *out)
{
    SCOPED_FREE size_t *widths = xcalloc(table->column_count, sizeof(*widths));
    for (size_t i = 0; i < table->column_count; i++)
        widths[i] = column_width(table, i);
    for (size_t start = 0; start < table->cells.count; start += table->column_count) {
        size_t spaces = 0; /* they are printed only before text, so that no line ends in them */
        for (size_t i = 0; i < table->column_count; i++) {
            const char *text = table->cells.items[start + i];
            size_t width = text_width(text), padding = widths[i] - MIN(widths[i], width);
            bool right = table->columns[i].content == TABLE_FIGURES;
            spaces += table->columns[i].gap + (right ? padding : 0);
            if (*text) {
                fprintf(out, "%*s%s", (int)spaces, "", text);
                spaces = 0;
            }
            spaces += right ? 0 : padding;
        }
        fputc('\n', out);
    }
    forget_rows(table);
}

static void print_escaped(const char *text, bool code, FILE *out)
{
    for (const char *next = text; *next; next++) {
        bool within_word = next > text && isalnum((unsigned char)next[-1]) && isalnum((unsigned char)next[1]);
        if (strchr("\\`*[]<>|&~#$!@", *next) || (*next == '_' && (code || !within_word)) || (*next == ':' && code))
            fputc('\\', out);
        fputc(*next, out);
    }
}

void markdown_print_text(const char *text, FILE *out)
{
    print_escaped(text, false, out);
}

void table_print_markdown(const struct table *table, FILE *out)
{
    static const char *const rules[] = {[TABLE_FIGURES] = "--:", [TABLE_WORDS] = ":--", [TABLE_CODE] = "---"};
    for (size_t start = 0; start < table->cells.count; start += table->column_count) {
        for (size_t i = 0; i < table->column_count; i++) {
            const char *text = table->cells.items[start + i];
            enum table_content content = start ? table->columns[i].content : TABLE_WORDS;
            fputs("| ", out);
            if (content == TABLE_FIGURES)
                fputs(text, out);
            else
                print_escaped(text, content == TABLE_CODE, out);
            fputc(' ', out);
        }
        fputs("|\n", out);
        for (size_t i = 0; !start && i < table->column_count; i++)
            fprintf(out, "|%s%s", rules[table->columns[i].content], i + 1 < table->column_count ? "" : "|\n");
    }
}
