/* One BPF record, taken apart: what a thread's registers and memory held at one instant. It points into the record. */
#pragma once

#include "bpf/compiler_protocol.h"
#include "bpf/pause_protocol.h"
#include "userspace/unwind/c_walk.h"
#include "userspace/unwind/stg_walk.h"

enum {
    SNAPSHOT_MAX_THREADS = MAX_CALLBACK_DEPTH + 1
};

struct snapshot_thread {
    enum thread_role role;
    const uint8_t *tso; /* TSO_COPY_BYTES */
    const char *label;  /* not terminated, and not cleaned */
    size_t label_length;
    size_t first_slice, slice_count;
    bool too_deep; /* its slices end early because of a limit */
};

/* Something that one of ghc's frames held. */
struct snapshot_clue {
    enum clue_kind kind;
    bool of_waiter;
    uint64_t frame;
    const struct clue_span *span;
    const char *text; /* not terminated, and not cleaned */
    size_t length;
};

/* Zero it once, and reuse it. */
struct snapshot {
    const struct record_header *header;
    uint32_t unknown_registers; /* a bit for each enum unwind_register that the header lacks */
    const uint64_t *kernel_frames;
    size_t kernel_frame_count;
    uint64_t capability_address;
    const uint8_t *capability; /* CAPABILITY_COPY_BYTES, or NULL */
    const uint8_t *allocation; /* or NULL */
    size_t allocation_bytes;
    uint16_t allocation_kind;
    const struct collector_counts *collector; /* or NULL */
    enum pause_step pause_step;
    const struct pause_times *pause_times; /* or NULL */
    const struct closure_head *closures;
    size_t closure_count;
    struct snapshot_clue clues[MAX_CLUES];
    size_t clue_count;
    struct snapshot_thread threads[SNAPSHOT_MAX_THREADS];
    size_t thread_count;
    VEC(struct stg_slice) slices;
    VEC(struct c_run) c_runs;
};

/* `record` is 8-aligned. False if it is malformed. */
MUST_CHECK bool snapshot_read(struct snapshot *snapshot, const void *record, size_t length);
void snapshot_deinit(struct snapshot *snapshot);

/* A field of up to 8 bytes, by its offset in the Capability or the TSO. False if it was not copied. */
MUST_CHECK bool snapshot_capability_field(const struct snapshot *snapshot, size_t offset, size_t bytes,
                                          uint64_t *value);
MUST_CHECK bool snapshot_tso_field(const struct snapshot_thread *thread, size_t offset, size_t bytes, uint64_t *value);
