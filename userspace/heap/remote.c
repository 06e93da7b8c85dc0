#include "userspace/heap/remote.h"

enum {
    PAGE_BYTES = 4096,
    MAX_CACHED_BYTES = 4 << 20,
};

void remote_deinit(struct remote *remote)
{
    map_deinit(&remote->page_offsets);
    map_deinit(&remote->table_indices);
    VEC_DEINIT(&remote->tables);
    buffer_deinit(&remote->pages);
}

void remote_forget(struct remote *remote)
{
    map_clear(&remote->page_offsets);
    remote->pages.length = 0;
}

static const uint8_t *page_at(struct remote *remote, uint64_t address)
{
    const uint64_t *known = map_find(&remote->page_offsets, address);
    if (known)
        return remote->pages.bytes + *known;
    if (remote->pages.length >= MAX_CACHED_BYTES)
        remote_forget(remote);
    uint8_t *page = buffer_reserve(&remote->pages, PAGE_BYTES);
    if (!remote->memory.read(remote->memory.context, address, PAGE_BYTES, page))
        return NULL;
    *map_upsert(&remote->page_offsets, address, NULL) = remote->pages.length;
    remote->pages.length += PAGE_BYTES;
    return page;
}

bool remote_read(struct remote *remote, uint64_t address, size_t length, void *into)
{
    if (address < PAGE_BYTES || address >> 47)
        return false;
    if (length > PAGE_BYTES || remote->uncached)
        return remote->memory.read(remote->memory.context, address, length, into);
    for (size_t done = 0; done < length;) {
        size_t offset = (address + done) % PAGE_BYTES, bytes = MIN(length - done, PAGE_BYTES - offset);
        const uint8_t *page = page_at(remote, address + done - offset);
        if (!page)
            return false;
        memcpy((uint8_t *)into + done, page + offset, bytes);
        done += bytes;
    }
    return true;
}

bool remote_word(struct remote *remote, uint64_t address, uint64_t *word)
{
    return remote_read(remote, address, sizeof(*word), word);
}

static bool read_through_cache(void *remote, uint64_t address, size_t length, void *into)
{
    return remote_read(remote, address, length, into);
}

struct memory_reader remote_cached_reader(struct remote *remote)
{
    return (struct memory_reader){read_through_cache, remote};
}
