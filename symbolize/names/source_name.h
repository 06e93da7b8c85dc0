/*
 * The one rule that turns what is known about a procedure into the name that the programmer wrote, whether that comes
 * from IPE, DWARF or symbols. docs/names.md states it.
 */
#pragma once

#include "symbolize/names/region.h"

struct source_name {
    const char *path;  /* within the module (binder.h), kept by the region; NULL if it is not known */
    const char *under; /* without a path: the one named function that reaches the procedure, or NULL */
    bool guess;
    bool reached;       /* it is the module's for certain: named, or referred to by something that is */
    uint32_t procedure; /* the one that gave the name; without a path, the top-level one that it is part of */
};

struct source_name source_name_of(struct region *region, uint32_t procedure);
