/*
 * Divides the runtime's Cmm code, which has no call-frame information and often no info table, into its routines.
 * Two runs of code are joined only where a branch proves them one, so a routine may come out in pieces, but a name
 * never spreads to its neighbour.
 */
#pragma once

#include "symbolize/elf/fde_index.h"
#include "symbolize/elf/info_table.h"
#include "symbolize/x86_64/decoder.h"
#include "symbolize/x86_64/scan.h"

struct cmm_routine {
    struct info_table table; /* without one, the type is 0 and both addresses are the entry */
    uint64_t end_address;
};

/* An address that an instruction calls, jumps to, loads or compares with. */
struct cmm_reference {
    uint64_t address, target;
    enum scan_use use;
};

/* Both are sorted by address. */
struct cmm_code {
    VEC(struct cmm_routine) routines;
    VEC(struct cmm_reference) references;
};

/* Appends what lies in `gap`, which holds only Cmm and comes after all that was read before. */
void cmm_routines_read(struct decoder *decoder, const struct image *image, struct address_range gap,
                       struct cmm_code *code);
/*
 * How many instructions of C or Cmm fit `pattern`: a mnemonic ("pause"), one with its constant ("and:-9"), or the
 * offset of a field that is used ("field:80").
 */
size_t cmm_routines_count(struct decoder *decoder, const struct image *image, struct address_range range,
                          const char *pattern);
