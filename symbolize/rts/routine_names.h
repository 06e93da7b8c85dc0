/* The symbols that the runtime's C functions and Cmm routines had before their file was stripped. */
#pragma once

#include "symbolize/elf/info_table.h"
#include "symbolize/elf/relocations.h"
#include "symbolize/rts/rts_code.h"

struct routine_names;

/* Decodes all of the runtime's Cmm, so it is worth putting off until a name is missing. The arguments must outlive it.
 */
struct routine_names *routine_names_create(const struct rts_code *code, struct relocations *relocations);
void routine_names_destroy(struct routine_names *names);

struct named_routine {
    struct info_table table; /* without one, the type is 0 and both addresses are the entry */
    uint64_t end_address;
    const char *symbol; /* "stg_upd_frame_info", "threadPaused"; NULL if it is not known */
};

/* False if no routine of the runtime holds `address`. */
bool routine_names_find(const struct routine_names *names, uint64_t address, struct named_routine *found);
