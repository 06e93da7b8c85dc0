#include "userspace/tools/heap/subject.h"

#include "userspace/heap/analysis.h"
#include "userspace/system/free_memory.h"
#include "userspace/system/units.h"

#include <fcntl.h>

enum {
    PAGE_BYTES = 4096,
    LEAST_ROOM_TO_GROW_BYTES = 256 << 20,
};

static bool read_process(void *context, uint64_t address, size_t length, void *into)
{
    const struct heap_subject *subject = context;
    return pread(subject->memory_fd, into, length, (off_t)address) == (ssize_t)length;
}

struct error *heap_subject_find_runtime(struct heap_subject *subject, const char *holder)
{
    struct process *process = subject->process;
    process->runtime = space_find_runtime(&process->space, true);
    const struct mapped_file *file = process->runtime.file;
    if (!file)
        return error_create(ERROR_FAILURE, "%s (%s) is not a GHC program; check that it is the one you mean", holder,
                            process->name);
    TRY(rts_info_check(&file->info.rts, holder));
    census_init(&subject->census, process->pid, &file->info, process->runtime.load_bias);
    return NULL;
}

struct error *heap_subject_open(struct heap_subject *subject, struct file_table *files, pid_t pid)
{
    *subject = (struct heap_subject){.processes.files = files, .memory_fd = -1, .elsewhere = {read_process, subject}};
    TRY(pause_check_process(pid));
    subject->process = processes_get(&subject->processes, pid);
    process_examine(subject->process, true);
    process_identify(subject->process);
    SCOPED_FREE char *holder = xasprintf("process %d", pid);
    TRY(heap_subject_find_runtime(subject, holder));
    SCOPED_FREE char *path = xasprintf("/proc/%d/mem", proc_live_thread(pid));
    subject->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
    return NULL;
}

void heap_subject_deinit(struct heap_subject *subject)
{
    census_deinit(&subject->census);
    processes_deinit(&subject->processes);
    space_deinit(&subject->core_process.space);
    free(subject->core_process.name);
    VEC_DEINIT(&subject->core_ranges);
    close_scoped(&subject->memory_fd);
}

/* Code is mapped from its file, as reading it out of the process would make all of it resident there. */
static struct error *add_segments(struct heap_image *image, const struct mapped_file *file, uint64_t load_bias)
{
    for (const struct file_segment *segment = file->info.segments;
         segment < file->info.segments + file->info.segment_count; segment++) {
        uint64_t start = load_bias + segment->address, skipped = segment->file_offset % PAGE_BYTES;
        if (segment->writable)
            TRY(heap_image_add_region(image, start, start + segment->memory_bytes, -1, 0));
        else
            TRY(heap_image_add_region(image, start - skipped, start + segment->file_bytes, mapped_file_contents(file),
                                      segment->file_offset - skipped));
    }
    return NULL;
}

struct error *heap_copy_init(struct heap_copy *copy, struct heap_subject *subject, const memory_ranges *ranges)
{
    struct space *space = &subject->process->space;
    struct memory_range extent = heap_extent(&subject->census, ranges);
    *copy = (struct heap_copy){.subject = subject,
                               .image = {.layout = subject->census.remote.layout,
                                         .threaded = subject->census.remote.threaded,
                                         .elsewhere = subject->elsewhere}};
    uint64_t bytes = extent.end - extent.start;
    if (!bytes || bytes >> RTS_HEAP_ADDRESS_BITS)
        return error_create(ERROR_FAILURE,
                            "the runtime of process %d has no heap; it has not started, or has shut down",
                            subject->process->pid);
    TRY(heap_image_reserve(&copy->image, extent.start, 2 * bytes + LEAST_ROOM_TO_GROW_BYTES));
    VEC_FOR_EACH (mapping, &space->mappings) {
        struct mapped_file *file;
        uint64_t address;
        /* A core file lists data too, whose first page may also be the last of the code. */
        if (!heap_image_region(&copy->image, mapping->start) &&
            !heap_image_region(&copy->image, mapping->start + PAGE_BYTES - 1) &&
            space_locate(space, mapping->start, &file, &address) == CODE_IN_FILE && file->info.haskell)
            TRY(add_segments(&copy->image, file, mapping->start - address));
    }
    heap_image_survey(&copy->image, subject->census.remote.memory, bytes);
    return NULL;
}

void heap_copy_deinit(struct heap_copy *copy)
{
    heap_image_deinit(&copy->image);
    heap_roots_deinit(&copy->roots);
    copy->subject = NULL;
}

struct error *heap_copy_check_room(const struct heap_copy *copy)
{
    uint64_t copied = heap_image_used_bytes(&copy->image), available = free_memory_bytes();
    VEC_FOR_EACH (region, &copy->image.regions)
        copied += region->changes ? region->end - region->start : 0;
    uint64_t needed = copied + heap_analysis_memory_bytes(&copy->image);
    if (needed > available)
        return error_create(
            ERROR_LIMIT,
            "tracing this heap needs about %s of memory, %s of it for a copy, and only %s is free; free "
            "some, or save the process with gcore and use --core on a larger machine",
            units_bytes(needed).text, units_bytes(copied).text, units_bytes(available).text);
    free_memory_volunteer();
    return NULL;
}

void heap_copy_count_resident(struct heap_copy *copy, const memory_ranges *ranges)
{
    copy->heap_resident_bytes = copy->file_resident_bytes = copy->other_resident_bytes = 0;
    VEC_FOR_EACH (range, ranges)
        *(heap_image_spans(&copy->image, range->start) ? &copy->heap_resident_bytes
          : range->from_file                           ? &copy->file_resident_bytes
                                                       : &copy->other_resident_bytes) += range->resident_bytes;
}
