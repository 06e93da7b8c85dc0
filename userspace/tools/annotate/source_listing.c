#include "userspace/tools/annotate/listings.h"

enum {
    HOTTEST_LINES = 5,
    CONTEXT_LINES = 2,
    MAX_DEFINITION_LINES = 200,
};

struct hot_line {
    const struct hot_spot *spot; /* one on this line */
    const char *file;
    uint32_t line, last_line; /* they differ for a span */
    struct heat heat;
    bool inlined; /* it is in another file than the function */
};

typedef VEC(struct hot_line) hot_lines;

static int by_place(const void *a, const void *b)
{
    const struct hot_line *left = a, *right = b;
    return COMPARE(left->inlined, right->inlined) ?: strcmp(left->file, right->file) ?: COMPARE(left->line, right->line);
}

static int by_heat(const void *a, const void *b)
{
    const struct hot_line *left = a, *right = b;
    return COMPARE(right->heat.self + right->heat.calls, left->heat.self + left->heat.calls) ?: by_place(a, b);
}

/* Gives what has no line. */
static struct heat gather_lines(const struct subject *subject, hot_lines *lines)
{
    struct heat unplaced = {0};
    const char *own_file = "";
    VEC_FOR_EACH (spot, &subject->spots)
        own_file = *own_file ? own_file : spot->location->name.function_file;
    VEC_FOR_EACH (spot, &subject->spots) {
        const struct name *name = &spot->location->name;
        if (name->line) {
            VEC_PUSH(lines, (struct hot_line){spot, name->source_file, name->line, MAX(name->end_line, name->line),
                                              spot->heat, *own_file && strcmp(own_file, name->source_file) != 0});
        } else {
            unplaced.self += spot->heat.self;
            unplaced.calls += spot->heat.calls;
        }
    }
    VEC_SORT(lines, by_place);
    size_t kept = 0;
    VEC_FOR_EACH (line, lines) {
        struct hot_line *previous = kept ? &lines->items[kept - 1] : NULL;
        if (!previous || by_place(previous, line)) {
            lines->items[kept++] = *line;
            continue;
        }
        previous->heat.self += line->heat.self;
        previous->heat.calls += line->heat.calls;
        previous->last_line = MAX(previous->last_line, line->last_line);
    }
    lines->count = kept;
    return unplaced;
}

static void print_hottest(struct page *page, const hot_lines *lines, struct heat unplaced)
{
    SCOPED_VEC hot_lines hottest = {0};
    VEC_FOR_EACH (line, lines)
        VEC_PUSH(&hottest, *line);
    VEC_SORT(&hottest, by_heat);
    hottest.count = MIN(hottest.count, HOTTEST_LINES);
    page_print_columns(page, "Hottest lines");
    VEC_FOR_EACH (line, &hottest) {
        const char *text = page_line_text(page_source_text(page, line->spot, line->file), line->line);
        SCOPED_FREE char *span = line->last_line > line->line ? xasprintf("-%u", line->last_line) : xstrdup("");
        page_print_line(page, line->heat, " %s:%u%s  %s", basename(line->file), line->line, span,
                        text + strspn(text, " "));
    }
    if (unplaced.self || unplaced.calls)
        page_print_line(page, unplaced, " (code without a line)");
}

/* A definition runs until the next blank line that a line in the first column follows. */
static uint32_t definition_end(const struct source_text *text, uint32_t first)
{
    uint32_t line = first;
    while (line < text->lines.count && line - first < MAX_DEFINITION_LINES && !text->lines.items[line].prose &&
           (*page_line_text(text, line + 1) || *page_line_text(text, line + 2) == ' '))
        line++;
    return line;
}

static void show_range(bool *shown, const struct source_text *text, uint32_t first, uint32_t last)
{
    for (size_t line = MAX(first, 1); line <= MIN(last, text->lines.count); line++)
        shown[line] = true;
}

static void print_file(struct page *page, const struct hot_line *first, const struct hot_line *end)
{
    const struct source_text *text = page_source_text(page, first->spot, first->file);
    SCOPED_FREE char *title = xasprintf("%s%s", first->file, first->inlined ? " (inlined from here)" : "");
    page_print_columns(page, title);
    const struct hot_line *next = first;
    SCOPED_FREE bool *shown = xcalloc(text ? text->lines.count + 1 : 1, sizeof(*shown));
    for (const struct hot_line *hot = first; text && hot < end; hot++) {
        const struct name *name = &hot->spot->location->name;
        show_range(shown, text, hot->line - MIN(hot->line, CONTEXT_LINES),
                   MIN(hot->last_line, hot->line + MAX_DEFINITION_LINES) + CONTEXT_LINES);
        if (name->function_line && !strcmp(name->function_file, hot->file))
            show_range(shown, text, name->function_line, definition_end(text, name->function_line));
    }
    for (uint32_t line = 1, printed = 0; text && line <= text->lines.count; line++) {
        if (!shown[line])
            continue;
        if (printed && printed + 1 < line)
            page_print_aside(page, "   ...");
        struct heat heat = next < end && next->line == line ? next++->heat : (struct heat){0};
        page_print_line(page, heat, "%6u  %s", line, page_line_text(text, line));
        printed = line;
    }
    for (; next < end; next++)
        page_print_line(page, next->heat, "%6u", next->line);
}

struct error *listing_print_source(struct page *page)
{
    SCOPED_VEC hot_lines lines = {0};
    struct heat unplaced = gather_lines(page->subject, &lines);
    if (!lines.count)
        return error_create(ERROR_FAILURE,
                            "%s has no source lines; build it with -g, or with -finfo-table-map, or see its "
                            "instructions with --asm",
                            page->subject->name);
    page_print_title(page);
    print_hottest(page, &lines, unplaced);
    for (size_t first = 0, end; first < lines.count; first = end) {
        for (end = first; end < lines.count && !strcmp(lines.items[end].file, lines.items[first].file);)
            end++;
        print_file(page, &lines.items[first], &lines.items[end]);
    }
    return NULL;
}
