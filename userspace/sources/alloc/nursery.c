#include "userspace/sources/alloc/nursery.h"

enum {
    MAX_CHUNKS = 65536,
    MAX_AHEAD_BYTES = 16 << 20,
    SKIPS_A_WALK = 64, /* the runtime may resize the nursery */
};

static bool is_descriptor(uint64_t address)
{
    return address >= RTS_MEGABLOCK_BYTES && address % RTS_DESCRIPTOR_BYTES == 0 &&
           address % RTS_MEGABLOCK_BYTES < RTS_DESCRIPTOR_TABLE_BYTES;
}

static bool read_link(struct remote *remote, uint64_t descriptor, uint64_t *link)
{
    return is_descriptor(descriptor) && remote_word(remote, descriptor + RTS_DESCRIPTOR_LINK, link);
}

void nursery_path_observe(struct nursery_path *path, uint64_t nursery)
{
    if (path->nursery && nursery != path->nursery && path->successors.count < MAX_CHUNKS)
        *map_upsert(&path->successors, path->nursery, NULL) = nursery;
    path->nursery = nursery;
}

bool nursery_path_find(struct nursery_path *path, struct remote *remote, uint64_t current, uint64_t ahead_bytes,
                       struct nursery_place *place)
{
    if (ahead_bytes > MAX_AHEAD_BYTES ||
        (path->lap_bytes && ahead_bytes >= path->lap_bytes && ++path->skips % SKIPS_A_WALK))
        return false;
    uint64_t descriptor = current, link, walked_bytes = 0;
    bool wrapped = false;
    if (!read_link(remote, descriptor, &link))
        return false;
    while (ahead_bytes - walked_bytes >= RTS_BLOCK_BYTES) {
        if (!link) {
            /* A nursery that is in one piece starts again from its first block, which its struct begins with. */
            const uint64_t *successor = map_find(&path->successors, path->nursery);
            if (wrapped || !remote_word(remote, successor ? *successor : path->nursery, &link))
                return false;
            wrapped = true;
        }
        descriptor = link;
        walked_bytes += RTS_BLOCK_BYTES;
        if (descriptor == current)
            path->lap_bytes = walked_bytes;
        if (descriptor == current || !read_link(remote, descriptor, &link))
            return false;
    }
    if (walked_bytes >= path->lap_bytes)
        path->lap_bytes = 0;
    uint64_t block = rts_block_of(descriptor);
    *place = (struct nursery_place){block + ((ahead_bytes - walked_bytes) & ~7ULL), is_descriptor(link) ? link : 0};
    return true;
}

void nursery_path_deinit(struct nursery_path *path)
{
    map_deinit(&path->successors);
}
