#include "userspace/heap/extent.h"

#include <inttypes.h>

enum {
    MAX_MAPS_BYTES = 256 << 20,
    /* The runtime keeps a terabyte of addresses after its heap. A smaller hole may lie within it. */
    LEAST_RESERVED_BYTES = 1 << 30,
};

void memory_ranges_list(pid_t pid, const char *name, memory_ranges *ranges)
{
    SCOPED_BUFFER struct buffer text = {0};
    ranges->count = 0;
    char *rest = proc_read(proc_live_thread(pid), name, MAX_MAPS_BYTES, &text) ? (char *)text.bytes : NULL;
    for (char *line; (line = strsep(&rest, "\n"));) {
        struct memory_range range = {0};
        char rights[5];
        uint64_t inode;
        if (!strncmp(line, "Rss:", 4) && ranges->count) {
            ranges->items[ranges->count - 1].resident_bytes = strtoull(line + 4, NULL, 10) << 10;
        } else if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %*x %*x:%*x %" SCNu64, &range.start, &range.end, rights,
                          &inode) == 4) {
            range.readable = rights[0] == 'r';
            range.from_file = inode;
            VEC_PUSH(ranges, range);
        }
    }
}

static bool may_be_heap(const struct memory_range *range)
{
    return !range->from_file && (range->readable || range->end - range->start < LEAST_RESERVED_BYTES);
}

struct memory_range heap_extent(struct census *census, const memory_ranges *ranges)
{
    const struct memory_range *items = ranges->items;
    uint64_t nursery;
    if (!census->capabilities.count ||
        !remote_word(&census->remote, census->capabilities.items[0] + RTS_CAP_CURRENT_NURSERY, &nursery))
        return (struct memory_range){0};
    size_t after = COUNT_AT_MOST(items, ranges->count, start, nursery), first = after - 1;
    if (!after || nursery >= items[first].end)
        return (struct memory_range){0};
    while (first && items[first - 1].end == items[first].start && may_be_heap(&items[first - 1]))
        first--;
    while (after < ranges->count && items[after - 1].end == items[after].start && may_be_heap(&items[after]))
        after++;
    uint64_t mask = RTS_MEGABLOCK_BYTES - 1, start = (items[first].start + mask) & ~mask;
    return (struct memory_range){.start = start, .end = MAX(start, items[after - 1].end & ~mask)};
}
