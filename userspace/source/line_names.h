/*
 * -g keeps every line, but a private function's name only if a source note starts one of its procedures. The others,
 * such as most functions that were inlined, are named nowhere in the binary. This reads them from the source.
 */
#pragma once

#include "base/strings.h"
#include "symbolize/name.h"
#include "userspace/source/source.h"

/* For one binary. Set the first two fields, and leave the rest zeroed. */
struct line_names {
    struct source_origin origin;
    uint64_t built_ns; /* a source that was changed later is not believed */

    bool invoker_read;
    struct invoker invoker;
    struct strings paths, names;
    VEC(struct defined_lines) files; /* by the id of the path */
};

void line_names_deinit(struct line_names *lines);
/* Names the code at `address`, or what was inlined there, if its line is in another function than `name` says. New text
 * is kept in `strings`. */
void line_names_improve(struct line_names *lines, uint64_t address, struct strings *strings, struct name *name);
