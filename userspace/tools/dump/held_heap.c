#include "userspace/tools/dump/held_heap.h"

#include "userspace/heap/extent.h"
#include "userspace/system/free_memory.h"

enum {
    /* Fewer threads are read in a few milliseconds. */
    LEAST_THREADS = 2000,
    /* Copying this much takes about as long as reading one thread. */
    BYTES_WORTH_A_THREAD = 8 << 10,
};

static struct memory_range extent_now(struct census *census)
{
    SCOPED_VEC memory_ranges ranges = {0};
    memory_ranges_list(census->pid, "maps", &ranges);
    return heap_extent(census, &ranges);
}

static bool is_worth_copying(const struct heap_image *image, size_t threads)
{
    return heap_image_used_bytes(image) <= MIN(threads * BYTES_WORTH_A_THREAD, free_memory_bytes() / 2);
}

void held_heap_prepare(struct held_heap *held, struct census *census)
{
    held_heap_deinit(held);
    size_t threads = census_count(census);
    struct memory_range extent = threads < LEAST_THREADS ? (struct memory_range){0} : extent_now(census);
    uint64_t bytes = extent.end - extent.start;
    if (!bytes || bytes >> RTS_HEAP_ADDRESS_BITS)
        return;
    /* What lies outside the heap is tables and constants, which can be read at any time. */
    held->image = (struct heap_image){.layout = census->remote.layout,
                                      .threaded = census->remote.threaded,
                                      .elsewhere = remote_cached_reader(&census->remote)};
    SCOPED_ERROR struct error *error = heap_image_reserve(&held->image, extent.start, 2 * bytes);
    if (error)
        return;
    heap_image_survey(&held->image, census->remote.memory, bytes);
    /* This first copy only faults our pages in, which takes longer than copying does. */
    if (is_worth_copying(&held->image, threads) && heap_image_copy(&held->image, census->remote.memory, bytes))
        held->remote = heap_image_remote(&held->image);
    else
        held_heap_deinit(held);
}

bool held_heap_take(struct held_heap *held, struct census *census)
{
    struct heap_image *image = &held->image;
    if (!image->heap)
        return false;
    /* Which thread each capability runs is all else that changes. */
    VEC_FOR_EACH (capability, &census->capabilities) {
        uint64_t field = *capability + RTS_CAP_CURRENT_TSO;
        SCOPED_ERROR struct error *error = heap_image_region(image, field)
                                               ? NULL
                                               : heap_image_add_region(image, field, field + sizeof(uint64_t), -1, 0);
        if (error)
            return false;
    }
    struct memory_range extent = extent_now(census);
    return extent.start == image->start && extent.end - extent.start <= image->room_bytes &&
           heap_image_copy(image, census->remote.memory, extent.end - extent.start);
}

void held_heap_deinit(struct held_heap *held)
{
    remote_deinit(&held->remote);
    heap_image_deinit(&held->image);
    *held = (struct held_heap){0};
}
