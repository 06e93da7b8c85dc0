#include "userspace/tools/heap/heap_recording.h"

#include "userspace/system/units.h"
#include "userspace/tools/heap/suspect_words.h"

#include <sys/utsname.h>

enum {
    MAX_PENDING_BYTES = 8 << 20
};

DEFINE_SCOPED(struct recording_writer, recording_writer_destroy)

static uint64_t excess(uint64_t whole, uint64_t part)
{
    return whole - MIN(whole, part);
}

static struct recording_heap describe_heap(const struct heap_copy *copy, const struct heap_analysis *analysis)
{
    uint64_t used = heap_image_used_bytes(&copy->image);
    uint64_t nursery = excess(copy->image.kind_bytes[BLOCK_NURSERY], analysis->nursery_live_bytes);
    uint64_t counted = analysis->live_bytes + analysis->pinned_waste_bytes + nursery;
    used = MAX(used, counted);
    return (struct recording_heap){.live_objects = analysis->live_objects,
                                   .unknown_objects = analysis->unknown_objects,
                                   .pause_ns = copy->pause_ns,
                                   .resident_bytes = copy->heap_resident_bytes + copy->file_resident_bytes +
                                                     copy->other_resident_bytes,
                                   .absent_bytes = excess(used, copy->heap_resident_bytes),
                                   .part_bytes = {[PART_LIVE] = analysis->live_bytes,
                                                  [PART_GARBAGE] = used - counted,
                                                  [PART_NURSERY] = nursery,
                                                  [PART_PINNED_WASTE] = analysis->pinned_waste_bytes,
                                                  [PART_FREE] = excess(copy->heap_resident_bytes, used),
                                                  [PART_FILES] = copy->file_resident_bytes,
                                                  [PART_OUTSIDE] = copy->other_resident_bytes}};
}

struct error *heap_recording_write(const struct heap_copy *copy, const struct heap_analysis *analysis,
                                   const char *command_line, struct recording_sink sink)
{
    struct process *process = copy->subject->process;
    struct utsname system = {0};
    if (process != &copy->subject->core_process)
        uname(&system);
    SCOPED(recording_writer_destroy_scoped) struct recording_writer *writer = recording_writer_create(sink);
    recording_begin_segment(writer, &(struct recording_segment){.realtime_ns = copy->realtime_ns,
                                                                .period[EVENT_LIVE] = 1,
                                                                .command = command_line,
                                                                .host = system.nodename,
                                                                .kernel = system.release});
    struct recording_process description = process_describe(process);
    recording_add_process(writer, &description);
    SCOPED(class_names_deinit) struct class_names names;
    class_names_init(&names, analysis, &process->space, writer);
    struct recording_heap heap = describe_heap(copy, analysis);
    heap.pinned_by = suspect_words_path(&names, analysis->pinning_path);
    recording_add_heap(writer, &heap);
    for (uint32_t i = 0; i < analysis->suspect_count; i++) {
        struct recording_suspect suspect = suspect_words(&names, &analysis->suspects[i]);
        recording_add_suspect(writer, &suspect);
    }
    for (uint32_t path = 1, frames[HEAP_MAX_DEPTH]; path < analysis->path_count; path++) {
        if (!analysis->paths[path].bytes)
            continue;
        uint32_t depth = class_names_stack(&names, path, frames);
        recording_add_sample(writer, &(struct recording_sample){.weight = analysis->paths[path].bytes,
                                                                .closure = frames[depth - 1],
                                                                .event = EVENT_LIVE,
                                                                .frames = frames,
                                                                .depth = depth});
        if (recording_pending_bytes(writer) >= MAX_PENDING_BYTES)
            TRY(recording_flush(writer));
    }
    return recording_flush(writer);
}
