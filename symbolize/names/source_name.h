/*
 * The one rule that turns what is known about a procedure into the name that the programmer wrote, whether that comes
 * from IPE, DWARF or symbols. docs/names.md states it.
 */
#pragma once

#include "symbolize/names/region.h"

struct source_name {
    const char *inlined_path; /* of another function, from which the code at this address comes; or NULL */
    const char *path;         /* within the module (binder.h), kept by the region; NULL if it is not known */
    const char *under;        /* without a path: the one named function that reaches the procedure, or NULL */
    const char *copy;         /* without either: the other module's function that it was specialised from, or NULL */
    bool guess;
    bool inlined;       /* the path is that of the code at the address, and not of its procedure */
    bool reached;       /* it is the module's for certain: named, or referred to by something that is */
    uint32_t procedure; /* the one that gave the name; without a path, the top-level one that it is part of */
};

/* The name of the code at `address`. That of a procedure's entry is the name of the procedure as a whole. */
struct source_name source_name_at(struct region *region, uint32_t procedure, uint64_t address);
