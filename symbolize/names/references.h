/*
 * Which of a module's top-level procedures refer to which. A reference is a jump or an address in the code that lands
 * exactly on an entry or on its static closure, so no disassembler is needed.
 */
#pragma once

#include "symbolize/names/region.h"

struct references;
void references_destroy(struct references *references);

/* The top-level procedures whose code, or whose local closures' code, refers to this one. */
const uint32_t *references_to(struct region *region, uint32_t procedure, size_t *count);

/* One operand that refers to a top-level procedure. */
struct reference {
    uint64_t address;
    uint32_t target, procedure; /* the operand is in `procedure`, which may be a local closure */
};

/* Those in a stretch of code, by address. Only regions with IPE or DWARF keep them. */
const struct reference *references_within(struct region *region, uint64_t start_address, uint64_t end_address,
                                          size_t *count);
/* Whether a static constructor holds the procedure, so that any code might reach it. */
bool references_from_data(struct region *region, uint32_t procedure);
/* The exported dictionary that holds the procedure, as a symbol; NULL unless there is exactly one. */
const char *references_dictionary(struct region *region, uint32_t procedure);
/* The procedure to which this one does nothing but jump, or NO_PROCEDURE. */
uint32_t references_alias_of(const struct region *region, uint32_t procedure);
