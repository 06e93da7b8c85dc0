#include "userspace/terminal/table.h"

#include <ctype.h>

void stat_table_add(struct stat_table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    VEC_PUSH(&table->cells, xvasprintf(format, arguments));
    va_end(arguments);
}

void stat_table_deinit(struct stat_table *table)
{
    VEC_FOR_EACH (cell, &table->cells)
        free(*cell);
    VEC_DEINIT(&table->cells);
}

void markdown_print_text(const char *text, FILE *out)
{
    for (const char *next = text; *next; next++) {
        bool within_word = next > text && isalnum((unsigned char)next[-1]) && isalnum((unsigned char)next[1]);
        if (strchr("\\`*[]<>|&~#$!@", *next) || (*next == '_' && !within_word))
            fputc('\\', out);
        fputc(*next, out);
    }
}

static void print_markdown(const struct stat_table *table, size_t columns, FILE *out)
{
    for (size_t start = 0; start < table->cells.count; start += columns) {
        for (size_t i = 0; i < columns; i++) {
            fputs("| ", out);
            markdown_print_text(table->cells.items[start + i], out);
            fputc(' ', out);
        }
        fputs("|\n", out);
        for (size_t i = 0; !start && i < columns; i++)
            fprintf(out, "|%s%s", table->alignment[i] == 'r' ? "--:" : ":--", i + 1 < columns ? "" : "|\n");
    }
}

static int character_count(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void print_aligned(const struct stat_table *table, size_t columns, FILE *out)
{
    SCOPED_FREE int *widths = xcalloc(columns, sizeof(int));
    for (size_t i = 0; i < table->cells.count; i++)
        widths[i % columns] = MAX(widths[i % columns], character_count(table->cells.items[i]));
    for (size_t start = 0; start < table->cells.count; start += columns) {
        int owed = 0; /* spaces are printed only before text, so that no line ends in them */
        for (size_t i = 0; i < columns; i++) {
            const char *text = table->cells.items[start + i];
            int padding = widths[i] - character_count(text);
            bool right = table->alignment[i] == 'r';
            owed += 2 + (right ? padding : 0);
            if (*text) {
                fprintf(out, "%*s%s", owed, "", text);
                owed = 0;
            }
            owed += right ? 0 : padding;
        }
        fputc('\n', out);
    }
}

void stat_table_print(const struct stat_table *table, bool markdown, FILE *out)
{
    (markdown ? print_markdown : print_aligned)(table, strlen(table->alignment), out);
}
