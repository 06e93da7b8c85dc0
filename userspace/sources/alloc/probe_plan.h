/* Which instructions of one file get which probe. */
#pragma once

#include "symbolize/symbolizer.h"
#include "userspace/recorder/alloc_options.h"

enum probe_kind {
    PROBE_LEAVE,
    PROBE_NEXT_BLOCK,
    PROBE_LARGE_OBJECT,
    PROBE_COLLECTION_START,
    PROBE_COLLECTION_END,
    PROBE_PAUSE_REQUEST,
    PROBE_PAUSE_COLLECT,
    PROBE_PAUSE_END,
    PROBE_COUNTED_ENTRY, /* its cookie is the function's index in alloc_options.counted */
};

struct planned_probe {
    enum probe_kind kind;
    uint64_t file_offset, cookie;
};

struct probe_plan {
    bool has_runtime;
    VEC(struct planned_probe) probes;
};

struct plan_request {
    const struct alloc_options *options;
    bool every_block; /* sample densely without watchpoints */
    struct symbolizer *symbolizer;
    const struct warnings *warnings;
};

/* A file that is no ELF file has an empty plan. After an error, the plan has the probes that can still be used. */
MUST_CHECK struct error *probe_plan_init(struct probe_plan *plan, const struct plan_request *request, int fd,
                                         const char *path);
void probe_plan_deinit(struct probe_plan *plan);
