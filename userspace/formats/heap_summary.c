#include "userspace/formats/heap_summary.h"

#include "userspace/formats/text.h"
#include "userspace/terminal/width.h"

enum {
    LABEL_COLUMNS = 12
};

static const struct {
    const char *key, *phrase;
} parts[PART_COUNT] = {
    [PART_LIVE] = {"live", "live"},
    [PART_GARBAGE] = {"garbage", "garbage, and the unused ends of blocks"},
    [PART_NURSERY] = {"nursery", "nursery"},
    [PART_PINNED_WASTE] = {"pinned_waste", "waste in pinned blocks"},
    [PART_FREE] = {"free", "free blocks, which the runtime keeps for later"},
    [PART_FILES] = {"files", "code and static data"},
    [PART_OUTSIDE] = {"outside", "other memory outside the Haskell heap, such as malloc's"},
};

static const struct recording_heap *latest_heap(const struct profile *profile)
{
    const struct recording_heap *latest = NULL;
    VEC_FOR_EACH (heap, &profile->heaps)
        if (!latest || heap->time_ns >= latest->time_ns)
            latest = heap;
    return latest;
}

static bool is_of(const struct profile *profile, const struct recording_suspect *suspect,
                  const struct recording_heap *heap)
{
    return suspect->heap == (uint64_t)(heap - profile->heaps.items);
}

static PRINTF_LIKE(3) void print_line(FILE *out, const char *label, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    fprintf(out, "%-*s", LABEL_COLUMNS, label);
    text_print_wrapped(out, text, LABEL_COLUMNS, TEXT_COLUMNS);
}

void heap_summary_print_suspects(const struct profile *profile, FILE *out)
{
    const struct recording_heap *heap = latest_heap(profile);
    if (!heap)
        return;
    size_t count = 0;
    VEC_FOR_EACH (suspect, &profile->suspects) {
        if (!is_of(profile, suspect, heap))
            continue;
        SCOPED_FREE char *label = xasprintf("Suspect %zu", ++count);
        print_line(out, label, "%s: %s", units_bytes(suspect->bytes).text, suspect->text);
        print_line(out, "  Path", "%s", suspect->path);
        print_line(out, "  Remedy", "%s", suspect->advice);
        fputc('\n', out);
    }
    if (!count)
        print_line(out, "Suspects",
                   "none. If memory grows, take another snapshot later, and compare them with 'ghcprof diff'");
}

void heap_summary_print_memory(const struct profile *profile, FILE *out)
{
    const struct recording_heap *heap = latest_heap(profile);
    if (!heap)
        return;
    print_line(out, "Live", "%s in %s objects", units_bytes(heap->part_bytes[PART_LIVE]).text,
               units_count(heap->live_objects).text);
    if (heap->pause_ns)
        print_line(out, "Paused", "%s", units_duration(heap->pause_ns).text);
    if (heap->unknown_objects)
        print_line(out, "Warning", "%s objects could not be read, so whatever only they hold is counted as garbage",
                   units_count(heap->unknown_objects).text);
    if (profile->heaps.count > 1)
        print_line(out, "Warning",
                   "these lines are of the latest of %zu snapshots, and the tables add them all up; 'ghcprof diff' "
                   "compares two",
                   profile->heaps.count);
    if (heap->resident_bytes)
        print_line(out, "Resident", "%s", units_bytes(heap->resident_bytes).text);
    for (enum memory_part part = 0; part < PART_COUNT; part++) {
        if (heap->part_bytes[part])
            print_line(out, "", "%9s  %s", units_bytes(heap->part_bytes[part]).text, parts[part].phrase);
        if (part == PART_PINNED_WASTE && heap->part_bytes[part] > heap->part_bytes[PART_LIVE] / 100 && *heap->pinned_by)
            print_line(out, "", "%9s  most of it pinned by %s", "", heap->pinned_by);
    }
    if (heap->resident_bytes && heap->absent_bytes)
        print_line(out, "", "%9s  of these is not resident: swapped out, or never touched",
                   units_bytes(heap->absent_bytes).text);
}

void heap_summary_set_json(const struct profile *profile, json_t *root)
{
    const struct recording_heap *heap = latest_heap(profile);
    if (!heap)
        return;
    json_t *memory = json_object(), *suspects = json_array();
    for (enum memory_part part = 0; part < PART_COUNT; part++)
        json_object_set_new(memory, parts[part].key,
                            json_if(heap->resident_bytes || part < PART_FREE, json_count(heap->part_bytes[part])));
    VEC_FOR_EACH (suspect, &profile->suspects)
        if (is_of(profile, suspect, heap))
            json_array_append_new(suspects,
                                  json_pack("{ss so so ss ss ss}", "kind", suspect->kind, "bytes",
                                            json_count(suspect->bytes), "count", json_count(suspect->count), "text",
                                            suspect->text, "path", suspect->path, "advice", suspect->advice));
    json_object_set_new(root, "live_bytes", json_count(heap->part_bytes[PART_LIVE]));
    json_object_set_new(root, "live_objects", json_count(heap->live_objects));
    json_object_set_new(root, "unknown_objects", json_count(heap->unknown_objects));
    json_object_set_new(root, "resident_bytes", json_if(heap->resident_bytes, json_count(heap->resident_bytes)));
    json_object_set_new(root, "absent_bytes", json_if(heap->resident_bytes, json_count(heap->absent_bytes)));
    json_object_set_new(root, "memory", memory);
    json_object_set_new(root, "pinned_by", json_known_text(heap->pinned_by));
    json_object_set_new(root, "pause_seconds", json_if(heap->pause_ns, json_seconds(heap->pause_ns)));
    json_object_set_new(root, "suspects", suspects);
}
