/* Works out, for one allocation sample, which code allocated, what it allocated, and how many bytes it stands for. */
#pragma once

#include "symbolize/code.h"
#include "userspace/process/locations.h"
#include "userspace/sources/alloc/totals.h"
#include "userspace/unwind/stack.h"

/* What the symbolizer has said about addresses. Zeroed is ready. */
struct attribution {
    struct map shapes, frames, heap_checks;
    VEC(struct code_heap_check) checks;
    struct strings strings;
    unsigned short random_state[3];
};

struct attribution_input {
    const struct snapshot *snapshot;
    struct space *space;
    struct locations *locations;
    struct alloc_totals *totals;
    uint32_t header_bytes; /* of a heap object */
};

/*
 * Puts the allocating code innermost in `stack`, and fills in the sample's weight, closure and activity. False if no
 * allocation was seen after all: the next sample then stands for its bytes too.
 */
bool attribution_complete(struct attribution *attribution, const struct attribution_input *input, struct stack *stack,
                          struct recording_sample *sample);
/* The same as the `complete_record` of a source whose state is a struct alloc_totals. */
bool attribution_complete_record(struct attribution *attribution, struct event_source *source,
                                 struct walked_snapshot *record);
void attribution_deinit(struct attribution *attribution);
