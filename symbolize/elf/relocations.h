/* What a pointer in a file's data, or a slot of its GOT, will refer to once the file is loaded. */
#pragma once

#include "symbolize/elf/image.h"

struct relocations;

struct pointer_target {
    uint64_t address;   /* in this file; 0 if the symbol is defined in another, or the word is null */
    const char *symbol; /* as in the file, unchecked; NULL if the pointer is to an address alone */
};

/* Cheap: the index is built by the first look-up. The image must outlive it. */
struct relocations *relocations_create(const struct image *image);
void relocations_destroy(struct relocations *relocations);
DEFINE_SCOPED(struct relocations, relocations_destroy)

/* A word without a relocation gives its own value, as in a fixed-address or RELR file. Zeroed if there is no word. */
struct pointer_target relocations_target(struct relocations *relocations, uint64_t slot_address);
