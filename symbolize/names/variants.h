/*
 * The C library has a variant of memcpy, memcmp and their like for each kind of processor, and exports none of them.
 * What it exports under the name is a resolver, which loads the address of each variant and returns one.
 */
#pragma once

#include "base/map.h"
#include "symbolize/elf/symbol_table.h"

/* Zeroed is unread. */
struct variants {
    bool read;
    struct map resolvers; /* by a variant's address: see variants.c */
};

/* The resolver that can return `entry_address`, or NULL. `shared` says that one of another name can too. */
const struct symbol *variants_resolver(struct variants *variants, const struct image *image,
                                       const struct symbol_table *symbols, uint64_t entry_address, bool *shared);
void variants_deinit(struct variants *variants);
