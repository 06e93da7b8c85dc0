/* Reads a running runtime's own counters, with no symbols. It stops nothing, and takes a few reads each time. */
#pragma once

#include "base/memory_reader.h"
#include "base/vec.h"
#include "bpf/protocol.h"
#include "symbolize/symbolizer.h"
#include "userspace/model/vitals.h"

/* A count is since the runtime started. What could not be read is 0. */
struct gauge_reading {
    struct collector_counts collector;
    uint32_t capability_count; /* without those that setNumCapabilities has disabled */
    uint64_t running_threads, runnable_threads, sparks;
    uint64_t sparks_by_fate[SPARK_FATE_COUNT];
};

/* A variable of the runtime that is the array of capabilities, or points to it. */
struct capability_array {
    uint64_t address;
    bool is_pointer;
};

struct gauge {
    struct memory_reader memory;
    /* Runtime addresses. */
    uint64_t statistics, code_start, code_end, variables_start, variables_end;
    uint64_t youngest_generation;
    uint16_t total_offset;               /* of a threaded capability's total of allocation; otherwise 0 */
    VEC(struct capability_array) arrays; /* that may be the real one, which is the longest */
    uint64_t reads_without_arrays;
};

/* `file` holds the runtime, with a confirmed layout. */
void gauge_init(struct gauge *gauge, struct memory_reader memory, const struct file_info *file, uint64_t load_bias);
void gauge_deinit(struct gauge *gauge);
void gauge_read(struct gauge *gauge, struct gauge_reading *reading);
