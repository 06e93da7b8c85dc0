#include "userspace/heap/image.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    PAGE_BYTES = 4096,
    /* Copying a short run of free blocks costs less than another system call. */
    LONGEST_BRIDGED_BYTES = 4 * RTS_BLOCK_BYTES,
    LONGEST_READ_BYTES = 256 << 20,
};

static uint8_t *map_zeros(uint64_t bytes)
{
    return mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

struct error *heap_image_reserve(struct heap_image *image, uint64_t start, uint64_t room_bytes)
{
    uint8_t *heap = map_zeros(room_bytes + PAGE_BYTES);
    if (heap == MAP_FAILED)
        return error_from_errno(errno,
                                "cannot reserve addresses for a copy of the heap; lift 'ulimit -v' or 'ulimit -d'");
    /* The heap may hold secrets, which a core file of ghcprof must not. */
    madvise(heap, room_bytes, MADV_DONTDUMP);
    image->heap = heap;
    image->start = start;
    image->room_bytes = room_bytes;
    image->block_kinds = xcalloc(room_bytes / RTS_BLOCK_BYTES, 1);
    return NULL;
}

void heap_image_deinit(struct heap_image *image)
{
    if (image->heap)
        munmap(image->heap, image->room_bytes + PAGE_BYTES);
    VEC_FOR_EACH (region, &image->regions)
        munmap(region->bytes, region->end - region->start);
    VEC_DEINIT(&image->regions);
    VEC_DEINIT(&image->compacts);
    free(image->block_kinds);
    *image = (struct heap_image){0};
}

struct error *heap_image_add_region(struct heap_image *image, uint64_t start, uint64_t end, int fd, uint64_t offset)
{
    if (start >= end)
        return NULL;
    uint8_t *bytes =
        fd < 0 ? map_zeros(end - start) : mmap(NULL, end - start, PROT_READ, MAP_PRIVATE, fd, (off_t)offset);
    if (bytes == MAP_FAILED)
        return error_from_errno(errno, "cannot map the program's code and data");
    size_t index = COUNT_AT_MOST(image->regions.items, image->regions.count, start, start);
    VEC_INSERT(&image->regions, index, ((struct image_region){start, end, bytes, fd < 0}));
    return NULL;
}

struct block_copier {
    struct heap_image *image;
    struct memory_reader memory;
    bool copies, failed;
    uint64_t start, end; /* of the run that is still to be read */
};

static void read_run(struct block_copier *copier)
{
    for (uint64_t at = copier->start; copier->copies && at < copier->end; at += LONGEST_READ_BYTES)
        copier->failed |= !memory_reader_read(copier->memory, at, MIN(copier->end - at, (uint64_t)LONGEST_READ_BYTES),
                                              copier->image->heap + (at - copier->image->start));
    copier->start = copier->end = 0;
}

static void take_group(struct block_copier *copier, uint64_t start, uint64_t bytes, enum block_kind kind)
{
    struct heap_image *image = copier->image;
    memset(image->block_kinds + (start - image->start) / RTS_BLOCK_BYTES, kind, bytes / RTS_BLOCK_BYTES);
    image->kind_bytes[kind] += bytes;
    if (kind == BLOCK_COMPACT)
        VEC_PUSH(&image->compacts, (struct block_group){start});
    if (start - copier->end >= LONGEST_BRIDGED_BYTES) {
        read_run(copier);
        copier->start = start;
    }
    copier->end = start + bytes;
}

static enum block_kind kind_of_group(const uint8_t *descriptor, uint64_t bytes)
{
    uint16_t flags = *(const uint16_t *)(descriptor + RTS_DESCRIPTOR_FLAGS);
    if (*(const uint64_t *)(descriptor + RTS_DESCRIPTOR_FREE) == UINT64_MAX)
        return BLOCK_FREE;
    if (flags & RTS_BLOCK_COMPACT)
        return BLOCK_COMPACT;
    if (flags & RTS_BLOCK_PINNED && bytes == RTS_BLOCK_BYTES)
        return BLOCK_PINNED;
    if (flags & RTS_BLOCK_LARGE)
        return BLOCK_LARGE;
    /* Whatever has been through a collection has a flag, and the collector's own blocks have no generation. */
    return !flags && *(const uint64_t *)(descriptor + RTS_DESCRIPTOR_GENERATION) ? BLOCK_NURSERY : BLOCK_OBJECTS;
}

/*
 * Gives the next megablock that may start with descriptors. The length of a free group is not believed: one that was
 * given back to the kernel may be stale, and would hide blocks that are in use.
 */
static uint64_t take_megablock(struct block_copier *copier, uint64_t megablock)
{
    struct heap_image *image = copier->image;
    uint64_t at = megablock + RTS_DESCRIPTOR_TABLE_BYTES, end = megablock + RTS_MEGABLOCK_BYTES;
    if (!memory_reader_read(copier->memory, megablock, RTS_DESCRIPTOR_TABLE_BYTES,
                            image->heap + (megablock - image->start)))
        return end;
    while (at < end) {
        const uint8_t *descriptor = heap_image_descriptor(image, at, 0);
        uint64_t bytes = (uint64_t) * (const uint32_t *)(descriptor + RTS_DESCRIPTOR_BLOCKS) * RTS_BLOCK_BYTES;
        /* A group that is being split has such a descriptor for a moment, and the groups after it still count. */
        if (*(const uint64_t *)(descriptor + RTS_DESCRIPTOR_START) != at || !bytes ||
            bytes > image->start + image->bytes - at) {
            at += RTS_BLOCK_BYTES;
            continue;
        }
        enum block_kind kind = kind_of_group(descriptor, bytes);
        if (kind != BLOCK_FREE)
            take_group(copier, at, bytes, kind);
        at = kind == BLOCK_FREE ? MIN(at + bytes, end) : at + bytes;
    }
    return (at + RTS_MEGABLOCK_BYTES - 1) / RTS_MEGABLOCK_BYTES * RTS_MEGABLOCK_BYTES;
}

static bool take_blocks(struct heap_image *image, struct memory_reader memory, uint64_t bytes, bool copies)
{
    struct block_copier copier = {.image = image, .memory = memory, .copies = copies};
    memset(image->block_kinds, BLOCK_FREE, image->bytes / RTS_BLOCK_BYTES);
    memset(image->kind_bytes, 0, sizeof(image->kind_bytes));
    image->compacts.count = 0;
    image->bytes = MIN(bytes, image->room_bytes);
    for (uint64_t at = image->start; heap_image_spans(image, at);)
        at = take_megablock(&copier, at);
    read_run(&copier);
    return !copier.failed;
}

void heap_image_survey(struct heap_image *image, struct memory_reader memory, uint64_t bytes)
{
    take_blocks(image, memory, bytes, false);
}

bool heap_image_copy(struct heap_image *image, struct memory_reader memory, uint64_t bytes)
{
    bool whole = take_blocks(image, memory, bytes, true);
    VEC_FOR_EACH (region, &image->regions)
        if (region->changes)
            whole &= memory_reader_read(memory, region->start, region->end - region->start, region->bytes);
    return whole;
}

const struct image_region *heap_image_region(const struct heap_image *image, uint64_t address)
{
    size_t after = COUNT_AT_MOST(image->regions.items, image->regions.count, start, address);
    return after && address < image->regions.items[after - 1].end ? &image->regions.items[after - 1] : NULL;
}

static bool read_image(void *context, uint64_t address, size_t length, void *into)
{
    const struct heap_image *image = context;
    if (heap_image_spans(image, address)) {
        if (!heap_image_kind(image, address) || length > image->start + image->bytes - address)
            return false;
        memcpy(into, image->heap + (address - image->start), length);
        return true;
    }
    const struct image_region *region = heap_image_region(image, address);
    if (!region || length > region->end - address)
        return image->elsewhere.read && memory_reader_read(image->elsewhere, address, length, into);
    memcpy(into, region->bytes + (address - region->start), length);
    return true;
}

struct remote heap_image_remote(const struct heap_image *image)
{
    return (struct remote){
        .memory = {read_image, (void *)image}, .layout = image->layout, .threaded = image->threaded, .uncached = true};
}

uint64_t heap_image_used_bytes(const struct heap_image *image)
{
    uint64_t bytes = 0;
    for (enum block_kind kind = BLOCK_FREE + 1; kind < BLOCK_KIND_COUNT; kind++)
        bytes += image->kind_bytes[kind];
    return bytes;
}
