/* The constants and addresses that a C function handles, followed through its registers from its first instruction. */
#pragma once

#include "symbolize/elf/fde_index.h"

enum {
    CONSTANTS_ARGUMENTS = 6
};

/* Visits each one that the function stores in memory, in order. */
void constants_each_stored(const struct image *image, struct address_range function,
                           void (*visit)(void *context, uint64_t constant), void *context);
/* Visits each write to a variable at a fixed address. */
void constants_each_variable_written(const struct image *image, struct address_range function,
                                     void (*visit)(void *context, struct address_range bytes), void *context);
/* Visits the arguments of each call and jump, in order, with 0 for those that are not known. */
void constants_each_call(const struct image *image, struct address_range function,
                         void (*visit)(void *context, const uint64_t arguments[CONSTANTS_ARGUMENTS]), void *context);
