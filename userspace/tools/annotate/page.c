#include "userspace/tools/annotate/page.h"

#include "userspace/formats/text.h"
#include "userspace/model/words.h"

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[1;31m"
#define YELLOW "\033[33m"
#define PLAIN "\033[0m"

enum {
    HOT_PERCENT = 10,
    FEW_SAMPLES = 100,
    SHARE_COLUMNS = 16
};

void page_deinit(struct page *page)
{
    VEC_FOR_EACH (source, &page->sources) {
        source_file_deinit(&(*source)->file);
        free((*source)->path);
        free(*source);
    }
    VEC_DEINIT(&page->sources);
}

static void read_source(struct page *page, const struct hot_spot *spot, struct page_source *source)
{
    const struct profile *profile = page->subject->view->profile;
    const struct recording_process *process = &profile->processes.items[spot->process];
    const struct recording_file *binary = !spot->location || spot->location->file == RECORDING_NONE
                                              ? NULL
                                              : &profile->files.items[spot->location->file].file;
    struct source_origin origin = {.directory = process->directory,
                                   .compile_directory = spot->location ? spot->location->name.compile_directory : NULL,
                                   .root = binary ? binary->root : NULL,
                                   .binary = binary ? binary->path : NULL,
                                   .owner = process->has_uid ? process->uid : SOURCE_OWNER_UNKNOWN};
    SCOPED_ERROR struct error *error = source_read(&page->source_options, &origin, source->path, &source->file);
    source->readable = !error;
    if (error)
        warnings_add(page->warnings, "%s", error->message);
    else if (binary && binary->modified_ns && source->file.modified_ns > binary->modified_ns)
        warnings_add(page->warnings, "%s is newer than %s, so its lines may have moved", source->file.path,
                     binary->path);
    else if (!spot->location && source->file.modified_ns > profile->end_ns)
        warnings_add(page->warnings, "%s is newer than the recording, so its lines may have moved", source->file.path);
}

const struct source_text *page_source_text(struct page *page, const struct hot_spot *spot, const char *path)
{
    struct page_source *source = NULL;
    VEC_FOR_EACH (known, &page->sources)
        if (!strcmp((*known)->path, path))
            source = *known;
    if (!source) {
        source = xcalloc(1, sizeof(*source));
        source->path = xstrdup(path);
        VEC_PUSH(&page->sources, source);
        read_source(page, spot, source);
    }
    return source->readable ? &source->file.text : NULL;
}

const char *page_line_text(const struct source_text *text, uint32_t line)
{
    return text && line && line <= text->lines.count ? text->lines.items[line - 1].text : "";
}

void page_print_title(const struct page *page)
{
    const struct subject *subject = page->subject;
    const struct view *view = subject->view;
    uint64_t total = subject->heat.self + subject->heat.calls;
    fprintf(page->out, "%s%s%s: %.1f%% of all %s, %s; %.1f%% in its own code, from %s samples%s\n",
            page->colour ? BOLD : "", subject->name, page->colour ? PLAIN : "", text_percent(total, view->weight),
            event_kinds[view->event].phrase, view_weight_text(view, total).text,
            text_percent(subject->heat.self, view->weight), units_count(subject->self_samples).text,
            subject->self_samples < FEW_SAMPLES && subject->self_samples ? ", which is few" : "");
    fputs("Shares are of this function's total: `self` in the line's own code, `calls` in what it called.\n",
          page->out);
}

void page_print_headings(const struct page *page, const char *first, const char *second, const char *third)
{
    fprintf(page->out, "\n%s%7s %7s  %s%s\n", page->colour ? BOLD : "", first, second, third,
            page->colour ? PLAIN : "");
}

void page_print_columns(const struct page *page, const char *third)
{
    page_print_headings(page, "self", "calls", third);
}

void page_print_line(const struct page *page, struct heat heat, const char *format, ...)
{
    uint64_t total = page->subject->heat.self + page->subject->heat.calls, weights[] = {heat.self, heat.calls};
    double share = text_percent(heat.self + heat.calls, total);
    const char *colour = !page->colour || !share ? "" : share >= HOT_PERCENT ? RED : YELLOW;
    fputs(colour, page->out);
    for (size_t i = 0; i < ARRAY_LENGTH(weights); i++) {
        if (weights[i])
            fprintf(page->out, "%6.1f%% ", text_percent(weights[i], total));
        else
            fprintf(page->out, "%*s", SHARE_COLUMNS / 2, "");
    }
    va_list arguments;
    va_start(arguments, format);
    vfprintf(page->out, format, arguments);
    va_end(arguments);
    fprintf(page->out, "%s\n", *colour ? PLAIN : "");
}

void page_print_aside(const struct page *page, const char *format, ...)
{
    fprintf(page->out, "%*s%s", SHARE_COLUMNS, "", page->colour ? DIM : "");
    va_list arguments;
    va_start(arguments, format);
    vfprintf(page->out, format, arguments);
    va_end(arguments);
    fprintf(page->out, "%s\n", page->colour ? PLAIN : "");
}
