/* A process of one megablock and some static data, which a test or a fuzzer fills and the tracer then copies. */
#pragma once

#include "userspace/heap/analysis.h"

#include <sys/mman.h>

#define BUILT_HEAP 0x4200000000ULL
#define BUILT_OBJECTS (BUILT_HEAP + RTS_DESCRIPTOR_TABLE_BYTES)

enum {
    BUILT_STATIC = 0x400000,
    BUILT_STATIC_BYTES = 64 << 10,
};

static struct {
    uint64_t heap[RTS_MEGABLOCK_BYTES / 8], statics[BUILT_STATIC_BYTES / 8];
    uint64_t next_object, next_static;
} built;

static inline uint64_t *built_word(uint64_t address)
{
    return address >= BUILT_HEAP ? &built.heap[(address - BUILT_HEAP) / 8]
                                 : &built.statics[(address - BUILT_STATIC) / 8];
}

static inline bool built_read(__attribute__((unused)) void *context, uint64_t address, size_t length, void *into)
{
    uint64_t start = address >= BUILT_HEAP ? BUILT_HEAP : BUILT_STATIC;
    uint64_t bytes = address >= BUILT_HEAP ? sizeof(built.heap) : sizeof(built.statics);
    if (address - start > bytes || length > bytes - (address - start))
        return false;
    memcpy(into, (uint8_t *)built_word(start) + (address - start), length);
    return true;
}

static inline void built_group(uint64_t start, uint32_t blocks, uint16_t flags)
{
    uint8_t *descriptor = (uint8_t *)built_word(rts_descriptor_of(start));
    memcpy(descriptor + RTS_DESCRIPTOR_START, &start, sizeof(start));
    memcpy(descriptor + RTS_DESCRIPTOR_FREE, &(uint64_t){start + (uint64_t)blocks * RTS_BLOCK_BYTES}, sizeof(start));
    memcpy(descriptor + RTS_DESCRIPTOR_FLAGS, &flags, sizeof(flags));
    memcpy(descriptor + RTS_DESCRIPTOR_BLOCKS, &blocks, sizeof(blocks));
}

/* The first `blocks` blocks are one group, and the rest are free. */
static inline void built_reset(uint32_t blocks)
{
    memset(built.heap, 0, RTS_DESCRIPTOR_TABLE_BYTES + (size_t)blocks * RTS_BLOCK_BYTES);
    memset(built.statics, 0, sizeof(built.statics));
    built.next_object = BUILT_OBJECTS;
    built.next_static = BUILT_STATIC;
    built_group(BUILT_OBJECTS, blocks, 0);
}

static inline uint64_t built_put(uint64_t *next, const void *bytes, size_t length)
{
    uint64_t address = *next;
    memcpy(built_word(address), bytes, length);
    *next += (length + 7) / 8 * 8;
    return address;
}

#define BUILT_WORDS(next, ...) built_put(next, (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))
#define BUILT_OBJECT(...) BUILT_WORDS(&built.next_object, __VA_ARGS__)
#define BUILT_CLOSURE(...) BUILT_WORDS(&built.next_static, __VA_ARGS__)

/* Gives the info pointer. `references` is the static closure that lists what its code uses, or 0. */
static inline uint64_t built_table(uint32_t type, uint64_t layout, const char *description, uint64_t references)
{
    uint64_t text = built_put(&built.next_static, description, strlen(description) + 1), info = built.next_static + 24;
    BUILT_CLOSURE((uint32_t)(text - info), layout, type | (references ? (references - info) << 32 : 0), 0);
    return info;
}

static inline void built_copy(struct heap_image *image)
{
    *image = (struct heap_image){.layout = rts_known_layout(0)};
    if (heap_image_reserve(image, BUILT_HEAP, RTS_MEGABLOCK_BYTES) ||
        heap_image_add_region(image, BUILT_STATIC, BUILT_STATIC + BUILT_STATIC_BYTES, -1, 0) ||
        !heap_image_copy(image, (struct memory_reader){built_read, NULL}, RTS_MEGABLOCK_BYTES))
        abort();
}

/* The same one each time, emptied. */
static inline struct heap_analysis *built_analysis(void)
{
    static struct heap_analysis *analysis;
    if (!analysis)
        analysis =
            mmap(NULL, sizeof(*analysis), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    memset(analysis, 0, offsetof(struct heap_analysis, classes));
    return analysis;
}
