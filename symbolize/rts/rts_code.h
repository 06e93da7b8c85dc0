/*
 * The GHC runtime's code in one file, recognised without symbols: which addresses are its own, and what its main
 * routines are. Runs inside the symbolizer's process.
 */
#pragma once

#include "symbolize/elf/image.h"
#include "symbolize/unwind_rule.h"

struct rts_code;

/* NULL if the file holds no runtime. Takes a millisecond or two. `image` must outlive the result. */
struct rts_code *rts_code_create(const struct image *image);
void rts_code_destroy(struct rts_code *code);

struct rts_routine {
    enum code_role role; /* ROLE_OTHER, with all else zero, if the address is in no C function of the runtime */
    uint64_t start_address, end_address;
    const char *name; /* "evacuate", "GarbageCollect": as in GHC's source; NULL if it is not known */
};

struct rts_routine rts_code_routine(const struct rts_code *code, uint64_t address);
/* Whether the address is in the runtime's Cmm: primops, apply and update code, heap checks. */
bool rts_code_is_cmm(const struct rts_code *code, uint64_t address);
