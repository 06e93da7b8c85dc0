/* Reads the offsets of a runtime's structures out of the Cmm routines that use them. */
#pragma once

#include "bpf/layout.h"
#include "symbolize/rts/call_graph.h"
#include "symbolize/x86_64/decoder.h"

/* Two places in the path of a failed heap check. Both are 0 if it was not found. */
struct heap_check {
    uint64_t leaves_address;          /* where stg_gc_noregs sets the reason for returning to the scheduler */
    uint64_t return_to_sched_address; /* stg_returnToSched, where it then jumps */
};

struct heap_check layout_find_heap_check(const struct rts_code *code, struct decoder *decoder);
/* False, with a zeroed layout, unless the code shows a layout that is known. */
bool layout_read(const struct rts_code *code, struct decoder *decoder, const struct heap_check *heap_check,
                 struct rts_layout *layout);
