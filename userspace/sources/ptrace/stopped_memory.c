#include "userspace/sources/ptrace/stopped_memory.h"

#include "base/memory.h"

#include <string.h>
#include <sys/uio.h>

/* Adds the blocks at `pieces`, up to the first that cannot be read. */
static void fetch(struct stopped_memory *memory, const struct iovec *pieces, size_t count)
{
    struct iovec room = {memory->blocks[memory->count], (STOPPED_MAX_BLOCKS - memory->count) * STOPPED_BLOCK_BYTES};
    ssize_t left = count ? process_vm_readv(memory->tid, &room, 1, pieces, count, 0) : 0;
    for (const struct iovec *piece = pieces; piece < pieces + count; piece++) {
        for (size_t at = 0; at < piece->iov_len && left >= STOPPED_BLOCK_BYTES; at += STOPPED_BLOCK_BYTES) {
            memory->addresses[memory->count] = (uint64_t)piece->iov_base + at;
            memory->used[memory->count++] = false;
            left -= STOPPED_BLOCK_BYTES;
        }
    }
}

void stopped_memory_begin(struct stopped_memory *memory, pid_t tid, const struct block_history *history)
{
    struct iovec pieces[STOPPED_BLOCKS_REMEMBERED];
    size_t count = 0;
    for (size_t i = 0; i < history->count; i++) {
        if (!(history->used_twice >> i & 1))
            continue;
        if (count && (uint64_t)pieces[count - 1].iov_base + pieces[count - 1].iov_len == history->addresses[i])
            pieces[count - 1].iov_len += STOPPED_BLOCK_BYTES;
        else
            pieces[count++] = (struct iovec){(void *)history->addresses[i], STOPPED_BLOCK_BYTES};
    }
    memory->tid = tid;
    memory->count = 0;
    fetch(memory, pieces, count);
}

/* Gives `count` if it is not there. */
static size_t find(const uint64_t *addresses, size_t count, uint64_t block)
{
    size_t i = 0;
    while (i < count && addresses[i] != block)
        i++;
    return i;
}

bool stopped_memory_read(struct stopped_memory *memory, uint64_t runtime_address, size_t length, void *into)
{
    uint64_t end = runtime_address + length;
    if (length > 2 * STOPPED_BLOCK_BYTES || memory->count + 3 > STOPPED_MAX_BLOCKS)
        return process_vm_readv(memory->tid, &(struct iovec){into, length}, 1,
                                &(struct iovec){(void *)runtime_address, length}, 1, 0) == (ssize_t)length;
    for (uint64_t at = runtime_address; at != end;) {
        uint64_t offset = at % STOPPED_BLOCK_BYTES, block = at - offset;
        size_t index = find(memory->addresses, memory->count, block);
        if (index == memory->count) {
            size_t blocks = (end - block + STOPPED_BLOCK_BYTES - 1) / STOPPED_BLOCK_BYTES;
            fetch(memory, &(struct iovec){(void *)block, blocks * STOPPED_BLOCK_BYTES}, 1);
        }
        if (index == memory->count)
            return false;
        size_t bytes = MIN(end - at, STOPPED_BLOCK_BYTES - offset);
        memcpy((uint8_t *)into + (at - runtime_address), memory->blocks[index] + offset, bytes);
        memory->used[index] = true;
        at += bytes;
    }
    return true;
}

void stopped_memory_remember(const struct stopped_memory *memory, struct block_history *history)
{
    struct block_history next = {0};
    for (size_t i = 0; i < memory->count && next.count < STOPPED_BLOCKS_REMEMBERED; i++) {
        if (!memory->used[i])
            continue;
        bool again = find(history->addresses, history->count, memory->addresses[i]) < history->count;
        next.used_twice |= (uint64_t)again << next.count;
        next.addresses[next.count++] = memory->addresses[i];
    }
    *history = next;
}
