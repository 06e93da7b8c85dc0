/* The layout of tests/unit/deep.snapshots, which tests/probes/save_snapshots.c writes. */
#pragma once

#include "bpf/layout.h"

#include <stdint.h>

/* Comes first. The tables follow, and then the sampler's records, end to end. */
struct saved_header {
    struct rts_layout layout;
    uint64_t code_start, code_end;
    uint64_t table_count;
};

/* What lay before a code address that some record holds. */
struct saved_table {
    uint64_t address;
    uint8_t bytes[-RTS_INFO_LAYOUT];
};
