/* The ranges that .eh_frame describes. They are a file's C functions: Haskell code has no entries there. */
#pragma once

#include "symbolize/elf/image.h"

struct address_range {
    uint64_t start, end;
};

struct fde_index {
    VEC(struct address_range) ranges; /* sorted, and never empty ones */
};

/* The bytes of .eh_frame and their address; an empty cursor if there is none. */
struct cursor fde_table_bytes(const struct image *image, uint64_t *address);

/*
 * Reads what it can, and stops at damage. If `marker` is not NULL, `marked` becomes the range of the first entry whose
 * bytes hold it, or stays as it was.
 */
void fde_index_init(struct fde_index *index, const struct image *image, const char *marker,
                    struct address_range *marked);
void fde_index_deinit(struct fde_index *index);

/* The position of the range that holds `address`, or -1. */
ptrdiff_t fde_index_find(const struct fde_index *index, uint64_t address);
/* Narrows `range` to the stretch between two entries that holds `address`. */
void fde_index_clip_to_gap(const struct fde_index *index, uint64_t address, struct address_range *range);
