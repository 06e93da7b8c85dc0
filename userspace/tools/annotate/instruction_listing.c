#include "userspace/tools/annotate/listings.h"

#include "symbolize/code.h"
#include "userspace/source/open.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

enum {
    INSTRUCTION_COLUMNS = 40
};

/* Where the process saw it in another root, it is looked for there first. */
static struct error *open_binary(const struct recording_file *recorded, const char *path, int *fd)
{
    *fd = !path && *recorded->root ? source_open_regular(recorded->root, OPEN_IN_ROOT, recorded->path) : -1;
    if (*fd < 0)
        *fd = source_open_regular(".", OPEN_ANYWHERE, path ?: recorded->path);
    if (*fd >= 0)
        return NULL;
    return error_create(ERROR_FAILURE, "cannot open %s: %s; give a copy of the recorded file with --binary",
                        path ?: recorded->path, errno == EINVAL ? "it is no regular file" : strerror(errno));
}

static bool is_recorded_file(const struct recording_file *recorded, int fd, const struct file_info *info)
{
    struct stat status;
    if (*recorded->build_id || *info->build_id)
        return !strcmp(recorded->build_id, info->build_id);
    return !fstat(fd, &status) && (uint64_t)status.st_size == recorded->bytes &&
           (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec == recorded->modified_ns;
}

/* A caller's address is a return point or lies inside a call. */
static struct heat heat_of(const struct subject *subject, uint32_t file, const struct code_line *line)
{
    struct heat heat = {0};
    VEC_FOR_EACH (spot, &subject->spots) {
        if (spot->location->file == file && spot->location->address - line->address < line->bytes) {
            heat.self += spot->heat.self;
            heat.calls += spot->heat.calls;
        }
    }
    return heat;
}

static void print_lines(struct page *page, const struct hot_spot *spot, const code_lines *lines)
{
    const struct code_line *previous = NULL;
    VEC_FOR_EACH (line, lines) {
        if (line->kind == CODE_LINE_PROCEDURE) {
            SCOPED_FREE char *title =
                *line->comment ? xasprintf("%s (%s)", line->text, line->comment) : xstrdup(line->text);
            page_print_columns(page, title);
            previous = NULL;
        } else if (line->kind == CODE_LINE_TABLE) {
            page_print_aside(page, "%8" PRIx64 "  (info table: %s)", line->address, line->text);
        } else {
            if (line->line &&
                (!previous || previous->line != line->line || strcmp(previous->source_file, line->source_file) != 0)) {
                const char *text = page_line_text(page_source_text(page, spot, line->source_file), line->line);
                page_print_aside(page, "%s:%u  %s", basename(line->source_file), line->line, text + strspn(text, " "));
            }
            previous = line;
            page_print_line(page, heat_of(page->subject, spot->location->file, line), "%8" PRIx64 "  %-*s%s%s",
                            line->address, *line->comment ? INSTRUCTION_COLUMNS : 0, line->text,
                            *line->comment ? " ; " : "", line->comment);
        }
    }
}

/* One request for each name: a function's local bindings have their own. */
static struct error *disassemble(const struct subject *subject, uint32_t file, struct symbolizer *symbolizer,
                                 uint32_t handle, struct strings *strings, code_lines *lines)
{
    SCOPED(strings_deinit) struct strings functions = {0};
    strings_intern(&functions, subject->name);
    VEC_FOR_EACH (spot, &subject->spots)
        if (spot->location->file == file)
            strings_intern(&functions, spot->location->name.function);
    for (uint32_t i = 1; i < functions.texts.count; i++) {
        const char *function = strings_text(&functions, i);
        SCOPED_VEC VEC(uint64_t) addresses = {0};
        VEC_FOR_EACH (spot, &subject->spots)
            if (spot->location->file == file && !strcmp(spot->location->name.function, function))
                VEC_PUSH(&addresses, spot->location->address);
        TRY(code_disassemble(symbolizer, handle, function, addresses.items, addresses.count, strings, lines));
    }
    return NULL;
}

static struct error *print_file(struct page *page, const struct hot_spot *spot, struct symbolizer *symbolizer,
                                const char *binary_path, bool first)
{
    const struct recording_file *recorded = &page->subject->view->profile->files.items[spot->location->file].file;
    const char *path = binary_path ?: recorded->path;
    SCOPED_FD int fd = -1;
    TRY(open_binary(recorded, binary_path, &fd));
    struct file_info info;
    uint32_t handle;
    TRY(symbolizer_open(symbolizer, fd, recorded->path, -1, &handle, &info));
    SCOPED(strings_deinit) struct strings strings = {0};
    SCOPED_VEC code_lines lines = {0};
    struct error *error =
        is_recorded_file(recorded, fd, &info)
            ? disassemble(page->subject, spot->location->file, symbolizer, handle, &strings, &lines)
            : error_create(ERROR_FAILURE,
                           "%s is not the file that was recorded; record again, or give the old one with --binary",
                           path);
    symbolizer_close(symbolizer, handle);
    TRY(error);
    if (first)
        page_print_title(page);
    fprintf(page->out, "\nIn %s\n", recorded->path);
    print_lines(page, spot, &lines);
    return NULL;
}

struct error *listing_print_instructions(struct page *page, const struct symbolizer_options *options,
                                         const char *binary_path)
{
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(options, &symbolizer));
    SCOPED_MAP struct map printed = {0};
    VEC_FOR_EACH (spot, &page->subject->spots) {
        if (spot->location->file == RECORDING_NONE || map_find(&printed, spot->location->file))
            continue;
        TRY(print_file(page, spot, symbolizer, binary_path, !printed.count));
        map_upsert(&printed, spot->location->file, NULL);
    }
    return printed.count
               ? NULL
               : error_create(ERROR_FAILURE, "%s is not in a file, so it cannot be disassembled", page->subject->name);
}
