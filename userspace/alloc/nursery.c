#include "userspace/alloc/nursery.h"

#include <string.h>

enum {
    MAX_CHUNKS = 65536,
    MAX_AHEAD_BYTES = 16 << 20,
    /* Blocks that the runtime took for itself rejoin the list out of order, so a walk hops between megablocks. */
    CACHED_TABLES = 8,
};

struct descriptor_cache {
    uint64_t megablocks[CACHED_TABLES];
    unsigned loads;
    uint8_t tables[CACHED_TABLES][RTS_DESCRIPTOR_TABLE_BYTES];
};

static bool is_descriptor(uint64_t address)
{
    return address >= RTS_MEGABLOCK_BYTES && address % RTS_DESCRIPTOR_BYTES == 0 &&
           address % RTS_MEGABLOCK_BYTES < RTS_DESCRIPTOR_TABLE_BYTES;
}

static bool read_link(struct descriptor_cache *cache, const struct memory_reader *memory, uint64_t descriptor,
                      uint64_t *link)
{
    uint64_t offset = descriptor % RTS_MEGABLOCK_BYTES, megablock = descriptor - offset;
    if (!is_descriptor(descriptor))
        return false;
    unsigned slot = 0;
    while (slot < cache->loads && cache->megablocks[slot] != megablock)
        slot++;
    if (slot == CACHED_TABLES)
        return memory->read(memory->context, descriptor + RTS_DESCRIPTOR_LINK, sizeof(*link), link);
    if (slot == cache->loads) {
        if (!memory->read(memory->context, megablock, RTS_DESCRIPTOR_TABLE_BYTES, cache->tables[slot]))
            return false;
        cache->megablocks[cache->loads++] = megablock;
    }
    memcpy(link, cache->tables[slot] + offset + RTS_DESCRIPTOR_LINK, sizeof(*link));
    return true;
}

void nursery_path_observe(struct nursery_path *path, uint64_t nursery)
{
    if (path->nursery && nursery != path->nursery && path->successors.count < MAX_CHUNKS)
        *map_upsert(&path->successors, path->nursery, NULL) = nursery;
    path->nursery = nursery;
}

bool nursery_path_find(const struct nursery_path *path, const struct memory_reader *memory, uint64_t current,
                       uint64_t ahead_bytes, struct nursery_place *place)
{
    struct descriptor_cache cache;
    cache.loads = 0;
    uint64_t descriptor = current, link;
    bool wrapped = false;
    if (ahead_bytes > MAX_AHEAD_BYTES || !read_link(&cache, memory, descriptor, &link))
        return false;
    for (; ahead_bytes >= RTS_BLOCK_BYTES; ahead_bytes -= RTS_BLOCK_BYTES) {
        if (!link) {
            /* A nursery that is in one piece starts again from its first block, which its struct begins with. */
            const uint64_t *successor = map_find(&path->successors, path->nursery);
            if (wrapped || !memory->read(memory->context, successor ? *successor : path->nursery, sizeof(link), &link))
                return false;
            wrapped = true;
        }
        descriptor = link;
        if (descriptor == current || !read_link(&cache, memory, descriptor, &link))
            return false;
    }
    uint64_t offset = descriptor % RTS_MEGABLOCK_BYTES;
    uint64_t block = descriptor - offset + offset / RTS_DESCRIPTOR_BYTES * RTS_BLOCK_BYTES;
    *place = (struct nursery_place){block + (ahead_bytes & ~7ULL), is_descriptor(link) ? link : 0};
    return true;
}

void nursery_path_deinit(struct nursery_path *path)
{
    map_deinit(&path->successors);
}
