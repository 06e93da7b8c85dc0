/* Tells Haskell and Cmm code from C by the info tables that lie among it, reading only the neighbourhood. */
#pragma once

#include "symbolize/elf/fde_index.h"

/* The nearest info pointers at or below, and above, an address; 0 where there is none nearby. */
struct nearby_tables {
    uint64_t below, above;
};

/* `gap` is the stretch without call-frame information around `address`, inside one segment. */
struct nearby_tables haskell_text_tables(const struct image *image, struct address_range gap, uint64_t address);
/* Whether the tables are so close together that nothing but Haskell lies between them. */
bool haskell_text_is_dense(struct nearby_tables tables);
/* Widens a range of Haskell code over the dense tables on both sides of it. */
void haskell_text_widen(const struct image *image, struct address_range gap, struct address_range *range);
