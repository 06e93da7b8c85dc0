/* The requests behind `ghcprof symbols`: where a file's entry and return points are, and all that is known of one. */
#pragma once

#include "symbolize/ipe_entry.h"
#include "symbolize/symbolizer.h"

enum {
    POINTS_BATCH = 1024
};

struct described_point {
    struct name name;
    uint8_t table_type; /* of the info table whose pointer the address is, or 0 */
    bool in_code;
    bool has_entry;
    struct ipe_entry entry; /* as GHC wrote it, but cleaned; its file ends with a NUL */
};

/* The next points above `address`, in order. There are none at the end. */
MUST_CHECK struct error *points_next_addresses(struct symbolizer *symbolizer, uint32_t file, uint64_t address,
                                               uint64_t addresses[POINTS_BATCH], size_t *count);
/* At most POINTS_BATCH. The strings are kept in `strings`. */
MUST_CHECK struct error *points_describe(struct symbolizer *symbolizer, uint32_t file, const uint64_t *addresses,
                                         size_t count, struct strings *strings, struct described_point *points);
