#include "userspace/process/space.h"

#include "userspace/system/proc.h"

#include <inttypes.h>
#include <sys/sysmacros.h>

enum {
    MAX_MAPS_BYTES = 64 << 20
};

void space_init(struct space *space, pid_t pid, struct file_table *files)
{
    *space = (struct space){.pid = pid, .files = files};
}

void space_deinit(struct space *space)
{
    VEC_FOR_EACH (mapping, &space->mappings)
        file_table_release(space->files, mapping->file);
    VEC_DEINIT(&space->mappings);
    map_deinit(&space->shapes);
}

struct mapping space_mapping_of(struct file_table *files, const struct mapping_report *report)
{
    struct mapped_file *file = file_table_acquire(files, report);
    return (struct mapping){report->start, report->end, report->file_offset, file, !file && !report->inode};
}

static struct mapping part_of(struct space *space, struct mapping whole, uint64_t start, uint64_t end)
{
    return (struct mapping){start, end, whole.file_offset + (start - whole.start),
                            file_table_share(space->files, whole.file), whole.anonymous};
}

/* The kernel reports a mapping again when it grows or its protection changes. */
static bool means_the_same(const struct mapping *a, const struct mapping *b)
{
    return a->file && a->file == b->file && a->start - a->file_offset == b->start - b->file_offset;
}

void space_add(struct space *space, struct mapping mapping)
{
    if (mapping.start >= mapping.end || space->mappings.count >= SPACE_MAX_MAPPINGS) {
        file_table_release(space->files, mapping.file);
        return;
    }
    struct mapping *old = space->mappings.items;
    size_t first = COUNT_AT_MOST(old, space->mappings.count, end, mapping.start);
    size_t after = COUNT_AT_MOST(old, space->mappings.count, start, mapping.end - 1);
    struct mapping pieces[3];
    size_t piece_count = 0;
    if (first < after && old[first].start < mapping.start)
        pieces[piece_count++] = part_of(space, old[first], old[first].start, mapping.start);
    pieces[piece_count++] = mapping;
    if (first < after && old[after - 1].end > mapping.end)
        pieces[piece_count++] = part_of(space, old[after - 1], mapping.end, old[after - 1].end);
    for (size_t i = first; i < after; i++) {
        if (!means_the_same(&old[i], &mapping)) {
            map_clear(&space->shapes);
            space->replacements++;
        }
        file_table_release(space->files, old[i].file);
    }

    size_t following = space->mappings.count - after;
    VEC_RESERVE(&space->mappings, first + piece_count + following);
    memmove(space->mappings.items + first + piece_count, space->mappings.items + after, following * sizeof(mapping));
    memcpy(space->mappings.items + first, pieces, piece_count * sizeof(mapping));
    space->mappings.count = first + piece_count + following;
    space->changes++;
}

void space_inherit(struct space *space, const struct space *parent)
{
    VEC_FOR_EACH (mapping, &parent->mappings)
        space_add(space, part_of(space, *mapping, mapping->start, mapping->end));
}

bool space_list_mappings(pid_t pid, void (*see)(void *context, const struct mapping_report *report), void *context)
{
    SCOPED_BUFFER struct buffer maps = {0};
    pid_t thread = proc_live_thread(pid);
    if (!proc_read(thread, "maps", MAX_MAPS_BYTES, &maps))
        return false;
    SCOPED_FREE char *root = proc_read_link(thread, "root");
    char *rest = (char *)maps.bytes;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct mapping_report report = {.pid = pid};
        char rights[5];
        unsigned major, minor;
        int path_at = 0;
        if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &report.start, &report.end,
                   rights, &report.file_offset, &major, &minor, &report.inode, &path_at) != 7 ||
            !strchr(rights, 'x'))
            continue;
        report.device = makedev(major, minor);
        report.path = proc_path_in_root(line + path_at, root);
        see(context, &report);
    }
    return true;
}

static void add_reported(void *context, const struct mapping_report *report)
{
    struct space *space = context;
    space_add(space, space_mapping_of(space->files, report));
}

bool space_scan(struct space *space)
{
    return space_list_mappings(space->pid, add_reported, space);
}

/* The file's own address of a byte of a mapping. A mapping starts at a page, which may be before its segment. */
static bool file_address(const struct mapping *mapping, uint64_t runtime_address, uint64_t *address)
{
    enum {
        PAGE_BYTES = 4096
    };
    uint64_t offset = runtime_address - mapping->start + mapping->file_offset;
    for (uint32_t i = 0; i < mapping->file->info.segment_count; i++) {
        const struct file_segment *segment = &mapping->file->info.segments[i];
        if (segment->executable && offset >= segment->file_offset - segment->file_offset % PAGE_BYTES &&
            offset < segment->file_offset + segment->file_bytes) {
            *address = offset - segment->file_offset + segment->address;
            return true;
        }
    }
    return false;
}

enum code_place space_locate(struct space *space, uint64_t runtime_address, struct mapped_file **file,
                             uint64_t *address)
{
    size_t after = COUNT_AT_MOST(space->mappings.items, space->mappings.count, start, runtime_address);
    const struct mapping *mapping = after ? &space->mappings.items[after - 1] : NULL;
    if (!mapping || runtime_address >= mapping->end)
        return CODE_UNKNOWN;
    if (!mapping->file)
        return mapping->anonymous ? CODE_ANONYMOUS : CODE_UNKNOWN;
    /* A file that the symbolizer gave up on keeps its segments, so its Haskell frames can still be walked. */
    file_table_read(space->files, mapping->file);
    if (!mapping->file->info.segment_count)
        return mapping->file->overwritten_ns ? CODE_UNKNOWN : CODE_ANONYMOUS;
    *file = mapping->file;
    return file_address(mapping, runtime_address, address) ? CODE_IN_FILE : CODE_UNKNOWN;
}

struct runtime space_find_runtime(struct space *space, bool thorough)
{
    struct runtime runtime = {0};
    VEC_FOR_EACH (mapping, &space->mappings) {
        struct mapped_file *file = mapping->file;
        if (!file || !file->inode)
            continue;
        const char *name = basename(file->path);
        runtime.haskell |= !strncmp(name, "libHS", 5);
        bool likely = !strncmp(name, "libHSrts", 8) || !strstr(name, ".so");
        if ((!likely && !thorough && file->state == FILE_UNREAD) || !file_table_read(space->files, file))
            continue;
        runtime.haskell |= file->info.haskell;
        uint64_t address;
        if (file->info.rts.present && file_address(mapping, mapping->start, &address))
            return (struct runtime){.haskell = true, .file = file, .load_bias = mapping->start - address};
    }
    return runtime;
}
