/*
 * Reading the memory of a thread while it is stopped. A system call costs far more than the bytes that it copies, so
 * small reads are served from blocks, and the blocks that the thread's last samples needed are fetched in one call.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    STOPPED_BLOCK_BYTES = 512,
    STOPPED_MAX_BLOCKS = 128,
    STOPPED_BLOCKS_REMEMBERED = 48,
};

/* The addresses of the blocks that one thread's previous sample used. Zeroed is ready. */
struct block_history {
    uint64_t addresses[STOPPED_BLOCKS_REMEMBERED];
    uint64_t used_twice; /* a bit for each that the sample before used too */
    size_t count;
};

struct stopped_memory {
    pid_t tid;
    size_t count;
    uint64_t addresses[STOPPED_MAX_BLOCKS];
    bool used[STOPPED_MAX_BLOCKS];
    uint8_t blocks[STOPPED_MAX_BLOCKS][STOPPED_BLOCK_BYTES];
};

/* Forgets the previous stop. */
void stopped_memory_begin(struct stopped_memory *memory, pid_t tid, const struct block_history *history);
/* All of it, or false. */
bool stopped_memory_read(struct stopped_memory *memory, uint64_t runtime_address, size_t length, void *into);
/* Notes what was read since stopped_memory_begin. The thread may be running again. */
void stopped_memory_remember(const struct stopped_memory *memory, struct block_history *history);
