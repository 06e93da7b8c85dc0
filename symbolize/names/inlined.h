/*
 * Which of the module's functions the code inside a procedure came from, where that is not the procedure's own name.
 * IPE shows it at the return points, and DWARF by the lines.
 */
#pragma once

#include "symbolize/names/region.h"

/* The path of the function that the code at `address` is proved to come from, kept by the region; or NULL. */
const char *inlined_at(struct region *region, uint32_t procedure, uint64_t address);
/* The same for an instruction that calls or passes something, which IPE describes at the call's return point. */
const char *inlined_at_call(struct region *region, uint32_t procedure, uint64_t address);

/* Top-level names, kept by the region; NULL if there is none. */
struct contents {
    const char *first;
    const char *only; /* set if all that is known of the code comes from this one function */
};

/* What a procedure holds, with the local closures of a top-level one. */
struct contents inlined_contents(struct region *region, uint32_t procedure);
/* Whether some of that code comes from the top-level function of this path. */
bool inlined_holds(struct region *region, uint32_t procedure, const char *path);
