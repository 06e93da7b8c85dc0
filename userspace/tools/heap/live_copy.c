#include "userspace/tools/heap/live_copy.h"

#include "userspace/system/units.h"

enum {
    FIRST_WAIT_US = 50,
    LONGEST_WAIT_US = 5000,
    START_UP_MS = 500,
    /* Such a pause ends before anything is copied. A thread that is always in C is then taken as it is. */
    MAX_TRIES_FOR_HASKELL_CODE = 20,
    /* A major collection moves the heap to where our pages are not faulted in, which would make the pause far longer.
     */
    MAX_PREPARATIONS = 3,
};

struct live_copier {
    struct heap_copy *copy;
    enum census_result result;
    uint64_t collections; /* that had ended when the copy began */
    unsigned tries_for_haskell_code, disturbed_tries;
    bool outgrown;
};

static void look(void *context, const paused_threads *paused)
{
    struct live_copier *copier = context;
    struct heap_copy *copy = copier->copy;
    struct census *census = &copy->subject->census;
    copier->collections = census_collections(census);
    census_forget_threads(census);
    copier->result = census_take(census);
    if (copier->result != CENSUS_TAKEN)
        return;
    copier->result = CENSUS_BUSY;
    if (!heap_roots_take_running(&copy->roots, census, paused) &&
        copier->tries_for_haskell_code++ < MAX_TRIES_FOR_HASKELL_CODE)
        return;
    SCOPED_VEC memory_ranges ranges = {0};
    memory_ranges_list(census->pid, "maps", &ranges);
    struct memory_range extent = heap_extent(census, &ranges);
    copier->outgrown = extent.end > copy->image.start + copy->image.room_bytes;
    copy->realtime_ns = realtime_ns();
    copy->major_collections = census_major_collections(census);
    copy->generation_bytes = census_generation_bytes(census);
    if (!copier->outgrown)
        copier->result = extent.end > copy->image.start &&
                                 heap_image_copy(&copy->image, census->remote.memory, extent.end - copy->image.start) &&
                                 heap_roots_take(&copy->roots, census, &copy->image)
                             ? CENSUS_TAKEN
                             : CENSUS_NOT_FOUND;
}

/*
 * A thread that woke may have changed any object, so the copy is made again. If that keeps happening, further pauses
 * would do more harm than good: unless a collection has moved objects, the few new ones are counted as unknown.
 */
static void recheck(void *context, __attribute__((unused)) const paused_threads *paused)
{
    struct live_copier *copier = context;
    struct census *census = &copier->copy->subject->census;
    if (copier->result == CENSUS_TAKEN && (!copier->disturbed_tries++ || census_check(census) != CENSUS_TAKEN ||
                                           census_collections(census) != copier->collections))
        copier->result = CENSUS_BUSY;
}

/* A first copy while the process runs is of no use but to fault our pages in, which takes longer than copying does. */
static struct error *prepare(struct heap_subject *subject, struct heap_copy *copy)
{
    struct census *census = &subject->census;
    SCOPED_VEC memory_ranges ranges = {0};
    heap_copy_deinit(copy);
    memory_ranges_list(census->pid, "smaps", &ranges);
    space_scan(&subject->process->space);
    TRY(heap_copy_init(copy, subject, &ranges));
    TRY(heap_copy_check_room(copy));
    heap_copy_count_resident(copy, &ranges);
    if (heap_image_copy(&copy->image, census->remote.memory, copy->image.bytes))
        heap_roots_find_table(&copy->roots, census, &copy->image);
    return NULL;
}

/* Reading static data has made more of the program's files resident, so those keep their earlier figure. */
static void count_resident_again(struct heap_copy *copy)
{
    SCOPED_VEC memory_ranges ranges = {0};
    uint64_t file_bytes = copy->file_resident_bytes;
    memory_ranges_list(copy->subject->census.pid, "smaps", &ranges);
    if (ranges.count)
        heap_copy_count_resident(copy, &ranges);
    copy->file_resident_bytes = file_bytes;
}

struct error *live_copy_take(struct heap_subject *subject, uint64_t timeout_ns, struct heap_copy *copy)
{
    struct live_copier copier = {.copy = copy, .outgrown = true};
    pid_t pid = subject->census.pid;
    uint64_t start_ns = monotonic_ns(), prepared_after = 0, preparations = 0;
    for (unsigned wait_us = FIRST_WAIT_US;; wait_us = MIN(wait_us * 5 / 4, LONGEST_WAIT_US)) {
        copier.result = census_check(&subject->census);
        uint64_t major_collections = census_major_collections(&subject->census);
        bool moved = major_collections != prepared_after && preparations < MAX_PREPARATIONS;
        if (copier.result == CENSUS_TAKEN && (copier.outgrown || moved)) {
            prepared_after = major_collections;
            preparations++;
            uint64_t before_ns = monotonic_ns();
            TRY(prepare(subject, copy));
            start_ns += monotonic_ns() - before_ns;
            copier.outgrown = false;
            continue;
        }
        if (copier.result == CENSUS_TAKEN) {
            uint64_t paused_ns;
            TRY(pause_and_look(pid, (struct pause_observer){look, recheck, &copier}, &paused_ns));
            copy->pause_ns = MAX(copy->pause_ns, paused_ns);
            if (copier.result == CENSUS_TAKEN)
                break;
            usleep((unsigned)(paused_ns / 1000));
        }
        uint64_t limit_ns = copier.result == CENSUS_NOT_FOUND ? START_UP_MS * NS_PER_MS : timeout_ns;
        if (copier.result == CENSUS_TOO_MANY || monotonic_ns() - start_ns > limit_ns)
            return census_explain(pid, copier.result, timeout_ns);
        usleep(wait_us);
    }
    count_resident_again(copy);
    return NULL;
}
