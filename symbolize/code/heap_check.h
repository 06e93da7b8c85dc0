/* Heap checks in compiled Haskell: their size, the closures built after them, and the place to count entries. */
#pragma once

#include "symbolize/elf/relocations.h"
#include "symbolize/x86_64/listing.h"

enum {
    HEAP_CHECK_MAX_CLOSURES = 64,
    /* From BaseReg. */
    BASE_GC_THUNK = RTS_CAP_GC_THUNK - RTS_CAP_TO_BASEREG,
    BASE_GC_FUNCTION = RTS_CAP_GC_FUNCTION - RTS_CAP_TO_BASEREG,
    BASE_HP_LIM = RTS_CAP_HP_LIM - RTS_CAP_TO_BASEREG,
    BASE_HP_ALLOC = RTS_CAP_HP_ALLOC - RTS_CAP_TO_BASEREG,
};

struct heap_check {
    uint32_t bytes;
    const struct instruction *success, *failure;
};

struct built_closure {
    struct pointer_target info;
    uint32_t bytes;
};

/* Whether `instruction` is the addition to Hp that begins a heap check. */
bool heap_check_at(const struct listing *listing, const struct instruction *instruction, struct heap_check *check);

/* The closures on the first path from the check that builds any. Gives their number. */
size_t heap_check_closures(const struct listing *listing, const struct heap_check *check, const struct image *image,
                           struct relocations *relocations, struct built_closure closures[HEAP_CHECK_MAX_CLOSURES]);

/* The address or symbol that an instruction loads, stores or jumps to, also through the GOT. Zeroed if none. */
struct pointer_target instruction_reference(const struct instruction *instruction, const struct image *image,
                                            struct relocations *relocations);

/*
 * The instruction that runs exactly once for each entry of a function. It lies after the stack and heap checks, as a
 * failed check enters the function again, and after the point to which self tail calls jump.
 */
MUST_CHECK struct error *heap_check_count_point(const struct listing *listing, uint64_t entry_address,
                                                uint64_t *address);
