#include "userspace/formats/html/hot_lines.h"

#include "userspace/profile/build_costs.h"
#include "userspace/source/source.h"

/* One path can mean another file in another binary. */
static uint32_t intern_file(struct hot_lines *lines, struct hot_file file)
{
    bool added;
    uint64_t key = (uint64_t)(file.compiled_ns ? RECORDING_NONE : file.location->file) << 32 |
                   strings_intern(&lines->keys, file.path);
    uint64_t *index = map_upsert(&lines->file_index, key, &added);
    if (added) {
        *index = lines->files.count;
        VEC_PUSH(&lines->files, file);
    }
    return (uint32_t)*index;
}

static uint64_t intern_line(struct hot_lines *lines, struct hot_file file, struct sampled_line line)
{
    if (!file.location || !line.number || !*file.path)
        return UINT64_MAX;
    line.file = intern_file(lines, file);
    uint32_t key[] = {line.function, line.file, line.number, line.inferred};
    bool added;
    uint64_t *index = map_upsert(&lines->line_index, strings_hash(key, sizeof(key)), &added);
    if (added) {
        *index = lines->lines.count;
        VEC_PUSH(&lines->lines, line);
    }
    return *index;
}

static const struct recording_location *location_defined_in(struct view *view, const struct profile_sample *sample,
                                                            const char *path)
{
    uint32_t depth;
    const uint32_t *ids = view_locations(view, sample, &depth);
    while (depth--) {
        const struct recording_location *location = &view->profile->locations.items[ids[depth]];
        if (!strcmp(location->name.function_file, path) || !strcmp(location->name.source_file, path))
            return location;
    }
    return NULL;
}

static uint64_t find_line(struct hot_lines *lines, const struct graph *graph, struct view *view,
                          const struct profile_sample *sample, struct graph_frame frame)
{
    const struct view_frame *shown = &graph->functions.items[frame.function].frame;
    struct hot_file file = {.process = sample->process};
    struct sampled_line line = {
        .function = frame.function, .number = shown->line, .inferred = shown->role == FRAME_FOR};
    if (frame.location != RECORDING_NONE) {
        file.location = &view->profile->locations.items[frame.location];
        file.path = file.location->name.source_file;
        line.number = file.location->name.line;
        return intern_line(lines, file, line);
    }
    file.path = shown->file;
    file.location = shown->role == FRAME_FOR ? location_defined_in(view, sample, file.path) : NULL;
    return intern_line(lines, file, line);
}

static uint64_t find_compiled_line(struct hot_lines *lines, struct view *view, const struct profile_sample *sample)
{
    struct sampled_line line = {.function = RECORDING_NONE};
    SCOPED_FREE char *path = build_compiled_path(view->profile, sample, &line.number);
    if (!path)
        return UINT64_MAX;
    line.inferred = *build_tag(view->profile, sample, TAG_COMPILED_LINE) == *INFERRED_MARK;
    struct hot_file file = {
        .path = strings_keep(&lines->keys, path), .process = sample->process, .compiled_ns = sample->time_ns};
    /* Any of ghc's code tells which root the path is in. */
    uint32_t depth;
    const uint32_t *ids = view_locations(view, sample, &depth);
    for (uint32_t i = 0; i < depth && (!file.location || file.location->file == RECORDING_NONE); i++)
        file.location = &view->profile->locations.items[ids[i]];
    return intern_line(lines, file, line);
}

static int64_t charge(struct hot_lines *lines, uint64_t index, const struct view *view,
                      const struct profile_sample *sample)
{
    if (index != UINT64_MAX)
        lines->lines.items[index].share += (double)sample->weight / (double)MAX(view->weight, 1);
    return (int64_t)index;
}

int64_t hot_lines_add(struct hot_lines *lines, const struct graph *graph, struct view *view,
                      const struct profile_sample *sample, struct graph_frame frame)
{
    if (frame.function == RECORDING_NONE)
        return -1;
    bool added;
    uint64_t *index = map_upsert(&lines->by_location, (uint64_t)frame.function << 32 | frame.location, &added);
    if (added)
        *index = find_line(lines, graph, view, sample, frame);
    return charge(lines, *index, view, sample);
}

int64_t hot_lines_add_compiled(struct hot_lines *lines, struct view *view, const struct profile_sample *sample)
{
    bool added;
    uint64_t *index = map_upsert(&lines->by_tags, (uint64_t)sample->process << 32 | sample->tags, &added);
    if (added)
        *index = find_compiled_line(lines, view, sample);
    return charge(lines, *index, view, sample);
}

static int compare_shares(const void *left, const void *right)
{
    const struct sampled_line *a = *(struct sampled_line *const *)left, *b = *(struct sampled_line *const *)right;
    return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a, b);
}

static int compare_places(const void *left, const void *right)
{
    const struct sampled_line *a = *(struct sampled_line *const *)left, *b = *(struct sampled_line *const *)right;
    return COMPARE(a->file, b->file) ?: COMPARE(a->number, b->number);
}

/* Leaves `file` empty if it may not be read, or may not be what was compiled. */
static void read_source(const struct profile *profile, const struct invoker *invoker, const struct hot_file *hot,
                        struct source_file *file)
{
    if (hot->location->file == RECORDING_NONE)
        return;
    const struct recording_file *binary = &profile->files.items[hot->location->file].file;
    /* A page gets passed on, so it quotes only what every user of this machine can read. */
    struct source_origin origin = {.directory = profile->processes.items[hot->process].directory,
                                   .compile_directory = hot->location->name.compile_directory,
                                   .root = binary->root,
                                   .binary = binary->path,
                                   .owner = SOURCE_OWNER_UNKNOWN};
    SCOPED_ERROR struct error *error =
        source_read(&(struct source_file_options){.invoker = invoker}, &origin, hot->path, file);
    if (error || file->modified_ns > (hot->compiled_ns ?: binary->modified_ns)) {
        source_file_deinit(file);
        *file = (struct source_file){0};
    }
}

static char *excerpt(const char *text)
{
    size_t length = strnlen(text, HOT_LINES_MAX_TEXT_BYTES);
    while (((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    return xasprintf("%.*s%s", (int)length, text, text[length] ? "…" : "");
}

static void quote_around(struct hot_file *file, const struct source_text *text, uint32_t number)
{
    if (!text->lines.items || number > text->lines.count)
        return;
    uint32_t done = file->quoted.count ? file->quoted.items[file->quoted.count - 1].number : 0;
    uint32_t first = MAX(done + 1, number - MIN(number, HOT_LINES_AROUND));
    for (uint32_t next = first; next <= MIN(number + HOT_LINES_AROUND, text->lines.count); next++)
        VEC_PUSH(&file->quoted, (struct quoted_line){next, excerpt(text->lines.items[next - 1].text)});
}

void hot_lines_read_text(struct hot_lines *lines, const struct profile *profile)
{
    SCOPED_VEC VEC(struct sampled_line *) hottest = {0};
    VEC_FOR_EACH (line, &lines->lines)
        VEC_PUSH(&hottest, line);
    VEC_SORT(&hottest, compare_shares);
    hottest.count = MIN(hottest.count, HOT_LINES_MAX_QUOTED);
    VEC_SORT(&hottest, compare_places);

    SCOPED(invoker_deinit) struct invoker invoker;
    invoker_init(&invoker);
    for (size_t first = 0, next = 0; first < hottest.count; first = next) {
        struct hot_file *file = &lines->files.items[hottest.items[first]->file];
        SCOPED(source_file_deinit) struct source_file source = {0};
        read_source(profile, &invoker, file, &source);
        for (; next < hottest.count && hottest.items[next]->file == hottest.items[first]->file; next++)
            quote_around(file, &source.text, hottest.items[next]->number);
    }
}

void hot_lines_deinit(struct hot_lines *lines)
{
    VEC_FOR_EACH (file, &lines->files) {
        VEC_FOR_EACH (line, &file->quoted)
            free(line->text);
        VEC_DEINIT(&file->quoted);
    }
    VEC_DEINIT(&lines->files);
    map_deinit(&lines->file_index);
    map_deinit(&lines->line_index);
    VEC_DEINIT(&lines->lines);
    strings_deinit(&lines->keys);
    map_deinit(&lines->by_location);
    map_deinit(&lines->by_tags);
}
