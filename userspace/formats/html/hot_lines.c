#include "userspace/formats/html/hot_lines.h"

#include "userspace/source/source.h"

static uint64_t intern_line(struct hot_lines *lines, struct quoted_line line)
{
    const struct name *name = &line.location->name;
    SCOPED_FREE char *key = xasprintf("%u %u %s", line.function, name->line, name->source_file);
    /* Ids are given out in order, from 1. */
    uint32_t index = strings_intern(&lines->keys, key) - 1;
    if (index == lines->lines.count)
        VEC_PUSH(&lines->lines, line);
    return index;
}

int64_t hot_lines_add(struct hot_lines *lines, const struct view *view, const struct profile_sample *sample,
                      struct graph_place place)
{
    if (place.leaf.location == RECORDING_NONE)
        return -1;
    const struct recording_location *location = &view->profile->locations.items[place.leaf.location];
    if (!location->name.line || !*location->name.source_file)
        return -1;
    bool added;
    uint64_t *index =
        map_upsert(&lines->by_location, (uint64_t)place.leaf.function << 32 | place.leaf.location, &added);
    if (added)
        *index = intern_line(
            lines,
            (struct quoted_line){.function = place.leaf.function, .location = location, .process = sample->process});
    lines->lines.items[*index].share += (double)sample->weight / (double)MAX(view->weight, 1);
    return (int64_t)*index;
}

static int compare_shares(const void *left, const void *right)
{
    const struct quoted_line *a = *(struct quoted_line *const *)left, *b = *(struct quoted_line *const *)right;
    return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a, b);
}

/* One path can mean another file in another binary. */
static int compare_files(const void *left, const void *right)
{
    const struct recording_location *a = (*(struct quoted_line *const *)left)->location;
    const struct recording_location *b = (*(struct quoted_line *const *)right)->location;
    return a->file != b->file ? COMPARE(a->file, b->file) : strcmp(a->name.source_file, b->name.source_file);
}

/* Leaves `file` empty if it may not be read, or may not be what was compiled. */
static void read_source(const struct profile *profile, const struct invoker *invoker, const struct quoted_line *line,
                        struct source_file *file)
{
    if (line->location->file == RECORDING_NONE)
        return;
    const struct recording_file *binary = &profile->files.items[line->location->file].file;
    /* A page gets passed on, so it quotes only what every user of this machine can read. */
    struct source_origin origin = {.directory = profile->processes.items[line->process].directory,
                                   .compile_directory = line->location->name.compile_directory,
                                   .root = binary->root,
                                   .binary = binary->path,
                                   .owner = SOURCE_OWNER_UNKNOWN};
    SCOPED_ERROR struct error *error =
        source_read(&(struct source_file_options){.invoker = invoker}, &origin, line->location->name.source_file, file);
    if (error || file->modified_ns > binary->modified_ns) {
        source_file_deinit(file);
        *file = (struct source_file){0};
    }
}

static char *excerpt(const char *text)
{
    text += strspn(text, " ");
    size_t length = strnlen(text, HOT_LINES_MAX_TEXT_BYTES);
    while (((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    return xasprintf("%.*s%s", (int)length, text, text[length] ? "…" : "");
}

void hot_lines_read_text(struct hot_lines *lines, const struct profile *profile)
{
    SCOPED_VEC VEC(struct quoted_line *) hottest = {0};
    VEC_FOR_EACH (line, &lines->lines)
        VEC_PUSH(&hottest, line);
    VEC_SORT(&hottest, compare_shares);
    hottest.count = MIN(hottest.count, HOT_LINES_MAX_TEXTS);
    VEC_SORT(&hottest, compare_files);

    SCOPED(invoker_deinit) struct invoker invoker;
    invoker_init(&invoker);
    for (size_t first = 0, next = 0; first < hottest.count; first = next) {
        SCOPED(source_file_deinit) struct source_file file = {0};
        read_source(profile, &invoker, hottest.items[first], &file);
        for (; next < hottest.count && !compare_files(&hottest.items[first], &hottest.items[next]); next++) {
            uint32_t number = hottest.items[next]->location->name.line;
            if (number && number <= file.text.lines.count)
                hottest.items[next]->text = excerpt(file.text.lines.items[number - 1].text);
        }
    }
}

void hot_lines_deinit(struct hot_lines *lines)
{
    VEC_FOR_EACH (line, &lines->lines)
        free(line->text);
    VEC_DEINIT(&lines->lines);
    strings_deinit(&lines->keys);
    map_deinit(&lines->by_location);
}
