/* The constants and addresses that a C function handles, followed through its registers from its first instruction. */
#pragma once

#include "symbolize/elf/fde_index.h"

/* Visits each one that the function stores in memory, in order. */
void constants_each_stored(const struct image *image, struct address_range function,
                           void (*visit)(void *context, uint64_t constant), void *context);
