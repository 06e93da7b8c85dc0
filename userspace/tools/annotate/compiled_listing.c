#include "userspace/formats/text.h"
#include "userspace/model/words.h"
#include "userspace/profile/build_costs.h"
#include "userspace/tools/annotate/listings.h"

enum {
    HOTTEST_LINES = 5,
    CONTEXT_LINES = 2,
};

/* In a heat here, `self` is the front end's part and `calls` is that of all later phases. */
struct compiled_source {
    char *path; /* as ghc had it */
    const char *module;
    uint32_t process;
    uint64_t inferred;
    VEC(struct heat) lines; /* by number; 0 has what was on no line */
};

bool listing_is_of_compiled_file(const struct profile *profile, const char *wanted)
{
    const char *suffix = strrchr(wanted, '.');
    if (!suffix || (strcmp(suffix, ".hs") != 0 && strcmp(suffix, ".lhs") != 0 && strcmp(suffix, ".hsc") != 0))
        return false;
    /* Module Main may have a function called hs. */
    VEC_FOR_EACH (location, &profile->locations)
        if (location->name.kind == NAME_HASKELL && strstr(location->name.function, wanted))
            return false;
    return true;
}

static void compiled_source_deinit(struct compiled_source *source)
{
    free(source->path);
    VEC_DEINIT(&source->lines);
}

static bool ends_with_path(const char *whole, const char *end)
{
    size_t length = strlen(whole), end_length = strlen(end);
    return end_length <= length && !strcmp(whole + length - end_length, end) &&
           (end_length == length || whole[length - end_length - 1] == '/');
}

static struct error *choose_source(const struct view *view, const char *wanted, struct compiled_source *source)
{
    while (!strncmp(wanted, "./", 2))
        wanted += 2;
    for (size_t i = 0; i < view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(view, i);
        uint32_t line;
        SCOPED_FREE char *path = build_compiled_path(view->profile, sample, &line);
        if (!path || !ends_with_path(path, wanted))
            continue;
        if (source->path && strcmp(source->path, path) != 0)
            return error_create(ERROR_FAILURE, "'%s' is the end of several paths; give more of one:\n  %s\n  %s",
                                wanted, source->path, path);
        if (!source->path)
            *source = (struct compiled_source){.path = TAKE_POINTER(path),
                                               .module = build_tag(view->profile, sample, TAG_COMPILED_MODULE),
                                               .process = sample->process};
    }
    return NULL;
}

static bool is_front_end(const char *phase)
{
    return !strcmp(phase, "Parser") || !strcmp(phase, PHASE_OF_TYPE_CHECKER) ||
           !strncmp(phase, PHASE_OF_SPLICE, strlen(PHASE_OF_SPLICE)) ||
           !strncmp(phase, PHASE_OF_PLUGIN, strlen(PHASE_OF_PLUGIN));
}

/* Other packages may have a module of the same name, but they are compiled in other directories. */
static void gather_compiled_lines(struct subject *subject, struct compiled_source *source)
{
    const struct profile *profile = subject->view->profile;
    const char *directory = profile->processes.items[source->process].directory;
    for (size_t i = 0; i < subject->view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(subject->view, i);
        if (strcmp(build_tag(profile, sample, TAG_COMPILED_MODULE), source->module) != 0)
            continue;
        uint32_t line = 0;
        SCOPED_FREE char *path = build_compiled_path(profile, sample, &line);
        if (path ? strcmp(path, source->path) != 0
                 : strcmp(profile->processes.items[sample->process].directory, directory) != 0)
            continue;
        VEC_RESIZE(&source->lines, MAX(source->lines.count, line + 1));
        bool front = is_front_end(build_tag(profile, sample, TAG_PHASE));
        *(front ? &source->lines.items[line].self : &source->lines.items[line].calls) += sample->weight;
        *(front ? &subject->heat.self : &subject->heat.calls) += sample->weight;
        if (*build_tag(profile, sample, TAG_COMPILED_LINE) == *INFERRED_MARK)
            source->inferred += sample->weight;
    }
}

static uint64_t weight_at(const struct compiled_source *source, size_t line)
{
    return line < source->lines.count ? source->lines.items[line].self + source->lines.items[line].calls : 0;
}

static int by_weight(const void *a, const void *b, void *source)
{
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return COMPARE(weight_at(source, right), weight_at(source, left)) ?: COMPARE(left, right);
}

static void print_dearest(const struct page *page, struct compiled_source *source, const struct source_text *text)
{
    SCOPED_VEC VEC(uint32_t) lines = {0};
    for (uint32_t line = 1; line < source->lines.count; line++)
        if (weight_at(source, line))
            VEC_PUSH(&lines, line);
    if (lines.count)
        qsort_r(lines.items, lines.count, sizeof(*lines.items), by_weight, source);
    page_print_headings(page, "front", "back", "Dearest lines");
    for (size_t i = 0; i < MIN(lines.count, HOTTEST_LINES); i++) {
        const char *code = page_line_text(text, lines.items[i]);
        page_print_line(page, source->lines.items[lines.items[i]], "%6u  %s", lines.items[i], code + strspn(code, " "));
    }
    if (weight_at(source, 0))
        page_print_line(page, source->lines.items[0], " (work on the whole module, or on no known line)");
}

static void print_in_order(const struct page *page, const struct compiled_source *source,
                           const struct source_text *text)
{
    size_t context = text ? CONTEXT_LINES : 0, printed = 0;
    page_print_headings(page, "front", "back", source->path);
    for (size_t hot = 1; hot < source->lines.count; hot++) {
        if (!weight_at(source, hot))
            continue;
        size_t first = MAX(printed + 1, hot - MIN(hot, context));
        size_t last = text ? MAX(hot, MIN(hot + context, text->lines.count)) : hot;
        if (text && printed && first > printed + 1)
            page_print_aside(page, "   ...");
        for (size_t line = first; line <= last; printed = line++)
            page_print_line(page, weight_at(source, line) ? source->lines.items[line] : (struct heat){0}, "%6zu  %s",
                            line, page_line_text(text, (uint32_t)line));
    }
}

struct error *listing_print_compiled(struct page *page, struct subject *subject, const char *wanted)
{
    const struct view *view = subject->view;
    SCOPED(compiled_source_deinit) struct compiled_source source = {.module = ""};
    TRY(choose_source(view, wanted, &source));
    if (!source.path)
        return error_create(
            ERROR_FAILURE,
            "ghc was not seen compiling a line of %s; 'ghcprof report --by compiled-line -f top' lists the "
            "lines. To see where a program runs, name one of its functions",
            wanted);
    gather_compiled_lines(subject, &source);
    const struct source_text *text = page_source_text(page, &(struct hot_spot){.process = source.process}, source.path);
    uint64_t total = subject->heat.self + subject->heat.calls;
    fprintf(page->out, "Compiling %s: %.1f%% of all %s, %s\n", source.module, text_percent(total, view->weight),
            event_kinds[view->event].phrase, view_weight_text(view, total).text);
    fputs("Shares are of this module's total: `front` in the type checker, splices and plugins, `back` after them.\n",
          page->out);
    if (source.inferred)
        fprintf(page->out, "`back` is an estimate: %.1f%% of the total is inferred from the part that ghc names.\n",
                text_percent(source.inferred, total));
    print_dearest(page, &source, text);
    print_in_order(page, &source, text);
    return NULL;
}
