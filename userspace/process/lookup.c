/* Frame shapes and unwind rules for the walkers, cached for each file and, on the hottest path, for each process. */
#include "userspace/process/space.h"

#include "symbolize/info_fields.h"
#include "userspace/system/proc.h"
#include "userspace/unwind/stg_walk.h"

/* Hostile stacks can point anywhere, so the caches start afresh at these sizes. */
enum {
    MAX_CACHED_SHAPES = 1 << 20,
    MAX_CACHED_RULES = 1 << 17
};

struct code_reader {
    pid_t pid;
    const struct mapped_file *file; /* NULL: addresses are runtime addresses, read from the process */
};

/* An info table is plain bytes at a known place, so it is read here: a trip to the symbolizer would cost far more. */
static bool read_code(void *context, uint64_t address, size_t length, void *into)
{
    const struct code_reader *reader = context;
    if (!reader->file)
        return proc_read_memory(reader->pid, address, length, into);
    return mapped_file_read(reader->file, address, length, into);
}

static frame_shape read_shape(struct code_reader *reader, uint64_t info)
{
    struct info_fields fields;
    uint64_t big_bitmap_words = 0;
    if (!info_read((struct memory_reader){read_code, reader}, info, &fields))
        return SHAPE_UNREADABLE;
    if (fields.type == CLOSURE_RET_BIG &&
        !read_code(reader, info_big_bitmap_address(info, &fields), sizeof(big_bitmap_words), &big_bitmap_words))
        return SHAPE_NOT_A_FRAME;
    return stg_frame_shape(fields.type, fields.bitmap, big_bitmap_words);
}

static void remember_shape(struct map *shapes, uint64_t address, frame_shape shape)
{
    if (shapes->count >= MAX_CACHED_SHAPES)
        map_clear(shapes);
    *map_upsert(shapes, address, NULL) = shape;
}

static bool lacks_its_file(const struct space *space, uint64_t address)
{
    size_t after = COUNT_AT_MOST(space->mappings.items, space->mappings.count, start, address);
    const struct mapping *mapping = after ? &space->mappings.items[after - 1] : NULL;
    return mapping && address < mapping->end && (!mapping->file || !mapping->file->info.segment_count);
}

static frame_shape load_shape(void *context, uint64_t info)
{
    struct space *space = context;
    struct mapped_file *file = NULL;
    uint64_t address = info;
    enum code_place place = space_locate(space, info, &file, &address);
    if (place == CODE_UNKNOWN && !lacks_its_file(space, info))
        return SHAPE_NOT_A_FRAME;
    /* Without the file, the process itself still has the table. */
    const uint64_t *known = file ? map_find(&file->shapes, address) : NULL;
    frame_shape shape = known ? *known : read_shape(&(struct code_reader){space->pid, file}, address);
    if (file && !known && !file_table_confirm(space->files, file))
        shape = SHAPE_UNREADABLE;
    if (file && !known)
        remember_shape(&file->shapes, address, shape);
    remember_shape(&space->shapes, info, shape);
    return shape;
}

static bool ask_for_rule(struct space *space, struct mapped_file *file, uint64_t address, struct unwind_rule *rule)
{
    if (file->state != FILE_READY)
        return false;
    struct error *error = symbolizer_unwind_rule(file_table_symbolizer(space->files), file->handle, address, rule);
    if (error) {
        file_table_give_up(space->files, file, error);
        return false;
    }
    if (!file_table_confirm(space->files, file))
        return false;
    if (address < rule->start_address || address >= rule->end_address) {
        rule->start_address = address;
        rule->end_address = address + 1;
    }
    return true;
}

static enum code_place find_rule(void *context, uint64_t runtime_address, struct unwind_rule *rule)
{
    struct space *space = context;
    struct mapped_file *file;
    uint64_t address;
    enum code_place place = space_locate(space, runtime_address, &file, &address);
    if (place != CODE_IN_FILE)
        return place;
    if (file->rules.count >= MAX_CACHED_RULES)
        file->rules.count = 0;
    size_t after = COUNT_AT_MOST(file->rules.items, file->rules.count, start_address, address);
    if (after && address < file->rules.items[after - 1].end_address) {
        *rule = file->rules.items[after - 1];
        return CODE_IN_FILE;
    }
    if (!ask_for_rule(space, file, address, rule))
        return CODE_UNKNOWN;
    if (after)
        rule->start_address = MAX(rule->start_address, file->rules.items[after - 1].end_address);
    VEC_RESERVE(&file->rules, file->rules.count + 1);
    memmove(file->rules.items + after + 1, file->rules.items + after, (file->rules.count++ - after) * sizeof(*rule));
    file->rules.items[after] = *rule;
    return CODE_IN_FILE;
}

struct code_lookup space_lookup(struct space *space)
{
    return (struct code_lookup){
        .shapes = &space->shapes, .load_shape = load_shape, .find_rule = find_rule, .context = space};
}
