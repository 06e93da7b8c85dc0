#include "userspace/heap/remote.h"

enum {
    PAGE_BYTES = 4096,
    MAX_CACHED_BYTES = 4 << 20,
    MAX_CACHED_TABLES = 1 << 16,
    MAX_INDIRECTIONS = 16,
    TAG_MASK = 7,
    /* From a constructor's info pointer, where objects have a one-word header. */
    DESCRIPTION_OFFSET = -24,
};

void remote_deinit(struct remote *remote)
{
    map_deinit(&remote->page_offsets);
    map_deinit(&remote->tables);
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
    if (length > PAGE_BYTES)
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

struct remote_table remote_table_at(struct remote *remote, uint64_t info)
{
    const uint64_t *known = map_find(&remote->tables, info);
    if (known)
        return (struct remote_table){(uint32_t)(*known >> 32), (uint32_t)*known};
    uint32_t halves[3];
    if (info % 8 || !remote_read(remote, info + RTS_INFO_LAYOUT, sizeof(halves), halves) ||
        halves[2] > CLOSURE_ANN_FRAME)
        return (struct remote_table){0};
    if (remote->tables.count >= MAX_CACHED_TABLES)
        map_clear(&remote->tables);
    *map_upsert(&remote->tables, info, NULL) = (uint64_t)halves[2] << 32 | halves[0];
    return (struct remote_table){halves[2], halves[0]};
}

static uint64_t untagged(uint64_t pointer)
{
    return pointer & ~(uint64_t)TAG_MASK;
}

struct remote_table remote_table_of(struct remote *remote, uint64_t pointer)
{
    uint64_t info;
    return remote_word(remote, untagged(pointer), &info) ? remote_table_at(remote, info) : (struct remote_table){0};
}

bool remote_field(struct remote *remote, uint64_t pointer, size_t index, uint64_t *word)
{
    return remote_word(remote, untagged(pointer) + remote->layout.header_bytes + index * sizeof(*word), word);
}

static bool read_description(struct remote *remote, uint64_t object, char *description)
{
    uint64_t info;
    int32_t distance;
    /* The profiling way adds as much to a table as to a header. */
    uint64_t extra = remote->layout.header_bytes - sizeof(info);
    if (!remote_word(remote, object, &info) ||
        !remote_read(remote, info + DESCRIPTION_OFFSET - extra, sizeof(distance), &distance))
        return false;
    uint64_t text = info + (uint64_t)distance;
    for (size_t i = 0; i < REMOTE_DESCRIPTION_BYTES && remote_read(remote, text + i, 1, &description[i]); i++)
        if (!description[i])
            return true;
    return false;
}

/* atomicModifyIORef leaves the selection of a field of an evaluated pair, which is as good as that field. */
static uint64_t resolve(struct remote *remote, uint64_t pointer, int *steps_left)
{
    while (--*steps_left > 0) {
        struct remote_table table = remote_table_of(remote, pointer);
        if (table.type >= CLOSURE_CONSTR_FIRST && table.type <= CLOSURE_CONSTR_LAST)
            return untagged(pointer);
        bool followed =
            table.type == CLOSURE_THUNK_SELECTOR
                ? remote_field(remote, pointer, 1, &pointer) &&
                      remote_field(remote, resolve(remote, pointer, steps_left), table.layout, &pointer)
                : (table.type == CLOSURE_IND || table.type == CLOSURE_IND_STATIC || table.type == CLOSURE_BLACKHOLE) &&
                      remote_field(remote, pointer, 0, &pointer);
        if (!followed)
            break;
    }
    return 0;
}

uint64_t remote_constructor(struct remote *remote, uint64_t pointer, char description[REMOTE_DESCRIPTION_BYTES])
{
    uint64_t object = resolve(remote, pointer, &(int){MAX_INDIRECTIONS});
    if (object && read_description(remote, object, description))
        return object;
    *description = 0;
    return 0;
}
