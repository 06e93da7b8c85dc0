/* What the two listings share: their sources, their columns of shares, and colour. */
#pragma once

#include "userspace/source/source.h"
#include "userspace/tools/annotate/subject.h"

struct page_source {
    char *path; /* as the compiler saw it */
    struct source_file file;
    bool readable;
};

/* Set the fields up to `warnings`, and zero the rest. */
struct page {
    const struct subject *subject;
    FILE *out;
    bool colour;
    struct source_file_options source_options;
    const struct warnings *warnings;
    VEC(struct page_source *) sources;
};

void page_deinit(struct page *page);

/*
 * The text of a source file that the code at `spot` names, or that its process compiled if it has no location; or NULL.
 * Warns once if it is missing or too new.
 */
const struct source_text *page_source_text(struct page *page, const struct hot_spot *spot, const char *path);
/* The line's text, or "". */
const char *page_line_text(const struct source_text *text, uint32_t line);

void page_print_title(const struct page *page);
void page_print_headings(const struct page *page, const char *first, const char *second, const char *third);
/* With "self" and "calls" as the first two. */
void page_print_columns(const struct page *page, const char *third);
/* The two columns of shares, and then the rest of the line, in the colour of its heat. */
PRINTF_LIKE(3) void page_print_line(const struct page *page, struct heat heat, const char *format, ...);
/* A line without shares, dimmed. */
PRINTF_LIKE(2) void page_print_aside(const struct page *page, const char *format, ...);
