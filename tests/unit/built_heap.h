/* A heap that a test builds word by word, with its info tables among the objects. */
#pragma once

#include "tests/unit/unit.h"
#include "userspace/heap/remote.h"

enum {
    BASE = 0x400000,
    HEAP_WORDS = 1 << 16
};

static struct {
    uint64_t words[HEAP_WORDS];
    size_t used, profiling_words;
    int reads_left; /* before one fails, if not 0 */
} heap;

static inline bool read_heap(__attribute__((unused)) void *context, uint64_t address, size_t length, void *into)
{
    if (address < BASE || length > sizeof(heap.words) || address - BASE > sizeof(heap.words) - length ||
        (heap.reads_left && !--heap.reads_left))
        return false;
    memcpy(into, (uint8_t *)heap.words + (address - BASE), length);
    return true;
}

static inline uint64_t *word_at(uint64_t address)
{
    return &heap.words[(address - BASE) / 8];
}

static inline uint64_t put(const void *bytes, size_t length)
{
    memcpy(heap.words + heap.used, bytes, length);
    heap.used += (length + 7) / 8;
    return BASE + heap.used * 8 - (length + 7) / 8 * 8;
}

#define PUT(...) put((uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static inline uint64_t next_address(void)
{
    return BASE + heap.used * 8;
}

static inline struct remote new_heap(struct rts_layout layout)
{
    memset(&heap, 0, sizeof(heap));
    heap.profiling_words = layout.header_bytes / 8 - 1;
    return (struct remote){.memory = {read_heap, NULL}, .layout = layout};
}

/* Gives the info pointer. What was put just before is the table's extra part. */
static inline uint64_t put_table(uint32_t type, uint64_t layout)
{
    heap.used += heap.profiling_words;
    return PUT(layout, type, 0) + 16;
}

static inline uint64_t table(uint32_t type, uint64_t layout, const char *description)
{
    uint64_t text = put(description, strlen(description) + 1), extra = PUT(0), info = put_table(type, layout);
    *word_at(extra) = (uint32_t)(text - info);
    return info;
}

static inline uint64_t put_header(uint64_t info)
{
    uint64_t address = PUT(info);
    heap.used += heap.profiling_words;
    return address;
}

static inline uint64_t put_object(uint64_t info, const uint64_t *fields, size_t bytes)
{
    uint64_t address = put_header(info);
    put(fields, bytes);
    return address;
}

#define OBJECT(info, ...) put_object(info, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
