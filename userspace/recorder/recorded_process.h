/* What the recorder keeps for one process. Private to this folder. */
#pragma once

#include "userspace/recorder/allocated.h"
#include "userspace/recorder/recorder.h"

enum {
    PREVIOUS_STACKS = 8
};

/* The stack of an OS thread's previous sample, root first, with the locations that its addresses became. */
struct previous_stack {
    address_list addresses;
    VEC(uint32_t) locations;
    uint64_t validity; /* the segment and the mappings under which that holds */
};

struct recorded_process {
    struct process_hint hint; /* as the sampler last got it */
    uint64_t own_code_known;  /* the files and the mappings for which the hint says where own code is */
    bool sampled;
    uint64_t sampled_ns; /* of its latest sample, or reading of its counters */
    uint32_t id;         /* in the segment process->recorded_in */
    struct allocated allocated;
    uint64_t reported_bytes; /* the part of its total that is in the recording */
    struct previous_stack previous[PREVIOUS_STACKS];
    address_list gc_caller; /* innermost first: what began the latest collection that was sampled */
    uint64_t gc_caller_ns;
    struct compiler_run *compiler; /* NULL unless it links the ghc library */
    uint32_t compiler_sought_at;   /* process->examined_changes */
    void *source_states[RECORDER_MAX_SOURCES];
};

/* Makes it on first use. */
struct recorded_process *recorded_process_of(struct process *process);
void recorded_process_destroy(struct recorded_process *recorded, const struct recorder *recorder);
