#include "userspace/sources/ptrace/code_cache.h"

#include "userspace/system/proc.h"

enum {
    PAGE_BYTES = 4096,
    MAX_PAGES = 2048,
};

void code_cache_forget(struct code_cache *cache)
{
    MAP_FOR_EACH (slot, &cache->pages)
        free((void *)slot->value);
    map_deinit(&cache->pages);
}

void code_cache_deinit(struct code_cache *cache)
{
    code_cache_forget(cache);
    VEC_DEINIT(&cache->spans);
}

static const struct code_span *span_at(const struct code_cache *cache, uint64_t runtime_address)
{
    size_t after = COUNT_AT_MOST(cache->spans.items, cache->spans.count, start, runtime_address);
    return after && runtime_address < cache->spans.items[after - 1].end ? &cache->spans.items[after - 1] : NULL;
}

bool code_cache_holds(const struct code_cache *cache, uint64_t runtime_address)
{
    return span_at(cache, runtime_address);
}

bool code_cache_read(struct code_cache *cache, pid_t tid, uint64_t runtime_address, size_t length, void *into)
{
    uint64_t offset = runtime_address % PAGE_BYTES, page = runtime_address - offset;
    const struct code_span *span = offset + length <= PAGE_BYTES ? span_at(cache, page) : NULL;
    if (!span || !span->of_file)
        return false;
    if (!map_find(&cache->pages, page)) {
        SCOPED_FREE void *copy = xmalloc(PAGE_BYTES);
        if (!proc_read_memory(tid, page, PAGE_BYTES, copy))
            return false;
        if (cache->pages.count >= MAX_PAGES)
            code_cache_forget(cache);
        *map_upsert(&cache->pages, page, NULL) = (uint64_t)TAKE_POINTER(copy);
    }
    memcpy(into, (const uint8_t *)*map_find(&cache->pages, page) + offset, length);
    return true;
}
