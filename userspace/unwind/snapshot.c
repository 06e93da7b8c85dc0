#include "userspace/unwind/snapshot.h"

#include "base/cursor.h"

static bool add_thread_section(struct snapshot *snapshot, const struct section_header *section, const uint8_t *payload)
{
    if (!snapshot->thread_count)
        return false;
    struct snapshot_thread *thread = &snapshot->threads[snapshot->thread_count - 1];
    if (section->kind == SECTION_LABEL) {
        thread->label = (const char *)payload;
        thread->label_length = MIN(section->bytes, (uint32_t)LABEL_MAX_BYTES);
    } else if (section->kind == SECTION_SLICE) {
        VEC_PUSH(&snapshot->slices, (struct stg_slice){.address = section->address,
                                                       .saved_sp = section->saved_sp,
                                                       .words = (const uint64_t *)payload,
                                                       .count = section->bytes / 8,
                                                       .cut = section->detail & SLICE_CUT,
                                                       .after_gap = section->detail & SLICE_AFTER_GAP});
        thread->slice_count++;
    } else {
        thread->too_deep = section->detail == STOP_TOO_DEEP;
    }
    return true;
}

static bool add_clue(struct snapshot *snapshot, const struct section_header *section, const uint8_t *payload)
{
    size_t length = section->bytes - sizeof(struct clue_span);
    if (length > CLUE_MAX_TEXT_BYTES || snapshot->clue_count == MAX_CLUES)
        return false;
    snapshot->clues[snapshot->clue_count++] =
        (struct snapshot_clue){.kind = section->detail & ~CLUE_OF_WAITER,
                               .of_waiter = section->detail & CLUE_OF_WAITER,
                               .frame = section->address,
                               .span = (const struct clue_span *)payload,
                               .text = (const char *)payload + sizeof(struct clue_span),
                               .length = length};
    return true;
}

static bool add_section(struct snapshot *snapshot, const struct section_header *section, const uint8_t *payload)
{
    switch (section->kind) {
    case SECTION_KERNEL_STACK:
        snapshot->kernel_frames = (const uint64_t *)payload;
        snapshot->kernel_frame_count = section->bytes / 8;
        return true;
    case SECTION_C_STACK:
        VEC_PUSH(&snapshot->c_runs, (struct c_run){section->address, payload, section->bytes});
        return true;
    case SECTION_CAPABILITY:
        snapshot->capability = payload;
        snapshot->capability_address = section->address;
        return section->bytes == CAPABILITY_COPY_BYTES;
    case SECTION_ALLOCATION:
        snapshot->allocation = payload;
        snapshot->allocation_bytes = section->bytes;
        snapshot->allocation_kind = section->detail;
        return true;
    case SECTION_CLOSURES:
        snapshot->closures = (const struct closure_head *)payload;
        snapshot->closure_count = section->bytes / sizeof(struct closure_head);
        return true;
    case SECTION_COLLECTOR:
        snapshot->collector = (const struct collector_counts *)payload;
        return section->bytes == sizeof(*snapshot->collector);
    case SECTION_PAUSE:
        snapshot->pause_step = section->detail;
        snapshot->pause_times = section->bytes ? (const struct pause_times *)payload : NULL;
        return section->bytes == (section->detail == PAUSE_ASLEEP ? 0 : sizeof(*snapshot->pause_times));
    case SECTION_CLUE:
        return add_clue(snapshot, section, payload);
    case SECTION_THREAD:
        if (snapshot->thread_count == SNAPSHOT_MAX_THREADS || section->detail > THREAD_QUEUED)
            return false;
        snapshot->threads[snapshot->thread_count++] =
            (struct snapshot_thread){.role = section->detail, .tso = payload, .first_slice = snapshot->slices.count};
        return section->bytes == TSO_COPY_BYTES;
    case SECTION_LABEL:
    case SECTION_SLICE:
    case SECTION_STOP:
        return add_thread_section(snapshot, section, payload);
    default:
        return false;
    }
}

bool snapshot_read(struct snapshot *snapshot, const void *record, size_t length)
{
    snapshot->kernel_frame_count = snapshot->thread_count = snapshot->slices.count = snapshot->c_runs.count = 0;
    snapshot->capability = snapshot->allocation = NULL;
    snapshot->collector = NULL;
    snapshot->pause_step = PAUSE_NO_STEP;
    snapshot->pause_times = NULL;
    snapshot->closure_count = snapshot->clue_count = 0;
    struct cursor cursor = cursor_over(record, length);
    const uint8_t *header, *payload;
    if (!cursor_take(&cursor, sizeof(struct record_header), &header))
        return false;
    snapshot->header = record;
    while (cursor_left(&cursor)) {
        struct section_header section;
        if (!CURSOR_READ(&cursor, &section) || !cursor_take(&cursor, (section.bytes + 7ULL) & ~7ULL, &payload) ||
            !add_section(snapshot, &section, payload))
            return false;
    }
    return true;
}

void snapshot_deinit(struct snapshot *snapshot)
{
    VEC_DEINIT(&snapshot->slices);
    VEC_DEINIT(&snapshot->c_runs);
}

static bool read_field(const uint8_t *copy, size_t copy_bytes, size_t offset, size_t bytes, uint64_t *value)
{
    struct cursor cursor = cursor_over(copy, copy_bytes);
    *value = 0;
    return cursor_seek(&cursor, offset) && cursor_read(&cursor, MIN(bytes, sizeof(*value)), value);
}

bool snapshot_capability_field(const struct snapshot *snapshot, size_t offset, size_t bytes, uint64_t *value)
{
    return read_field(snapshot->capability, CAPABILITY_COPY_BYTES, offset - CAPABILITY_COPY_START, bytes, value);
}

bool snapshot_tso_field(const struct snapshot_thread *thread, size_t offset, size_t bytes, uint64_t *value)
{
    return read_field(thread->tso, TSO_COPY_BYTES, offset, bytes, value);
}
