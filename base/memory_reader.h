/* Bytes by address, wherever they are kept: in a live process, a copy of one, or a file. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_reader {
    /* Copies all of the bytes, or gives false. */
    bool (*read)(void *context, uint64_t address, size_t length, void *into);
    void *context;
};

static inline bool memory_reader_read(struct memory_reader memory, uint64_t address, size_t length, void *into)
{
    return memory.read(memory.context, address, length, into);
}
