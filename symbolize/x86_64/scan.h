/*
 * What code refers to, found by matching bytes at every position. That is far quicker than decoding, but some targets
 * are chance, so a caller counts only those that land exactly on something it knows.
 */
#pragma once

#include "symbolize/elf/image.h"

/* Visits the target of each jump and relative address in [start, end), as GHC emits them. */
void scan_relative_targets(const struct image *image, uint64_t start_address, uint64_t end_address,
                           void (*visit)(void *context, uint64_t address, uint64_t target), void *context);
/* Code at a fixed address has plain addresses too, as 32-bit operands. Visits those in the file from `lowest` on. */
void scan_absolute_targets(const struct image *image, uint64_t start_address, uint64_t end_address, uint64_t lowest,
                           void (*visit)(void *context, uint64_t address, uint64_t target), void *context);
/* Whether a direct jump starts at `address`. */
bool scan_jump_at(const struct image *image, uint64_t address, uint64_t *target);

enum scan_use {
    SCAN_CALL,
    SCAN_JUMP,
    SCAN_BRANCH, /* conditional */
    SCAN_ADDRESS,
};

/* Visits the calls, long jumps and loaded addresses of compiled C. */
void scan_c_function(const struct image *image, uint64_t start_address, size_t bytes,
                     void (*visit)(void *context, uint64_t target, enum scan_use use), void *context);
