/* The tables of one file that names are drawn from. Each is read when it is first asked for. */
#pragma once

#include "base/map.h"
#include "symbolize/elf/dwarf.h"
#include "symbolize/elf/symbol_table.h"
#include "symbolize/ipe/ipe.h"

struct evidence {
    const struct image *image, *debug;
    char *path;
    const struct warnings *warnings;
    struct relocations *relocations;
    bool keeps_exports; /* a Haskell library has every external binding; an executable only those that it uses */

    bool symbols_read, ipe_read, dwarf_read;
    struct symbol_table symbols;
    struct ipe *ipe;
    struct relocations *debug_relocations;
    struct dwarf_reader *dwarf;
    struct map touched; /* the parts of the mapped files that were read since their pages were last released */
};

void evidence_init(struct evidence *evidence, const struct image *image, const struct image *debug, const char *path,
                   const struct warnings *warnings);
void evidence_deinit(struct evidence *evidence);

const struct symbol_table *evidence_symbols(struct evidence *evidence);
/* These two give NULL if the file has none. */
struct ipe *evidence_ipe(struct evidence *evidence);
struct dwarf_reader *evidence_dwarf(struct evidence *evidence);

/* Say what was read, so that the files' resident pages can be kept to some megabytes. */
void evidence_touch(struct evidence *evidence, const void *bytes);
void evidence_touch_addresses(struct evidence *evidence, uint64_t start_address, uint64_t end_address);
