/*
 * A region is one Haskell module's run of code, with its procedures. Naming works a region at a time, so a profile
 * pays only for the modules that it touches.
 */
#pragma once

#include "base/strings.h"
#include "symbolize/elf/encoding.h"
#include "symbolize/elf/info_table.h"
#include "symbolize/name.h"
#include "symbolize/names/evidence.h"

#define NO_PROCEDURE UINT32_MAX

struct procedure {
    uint64_t start_address; /* of its info table */
    uint32_t bytes;         /* from there to its end */
    uint32_t owner;         /* the top-level procedure that it is part of, perhaps itself; or NO_PROCEDURE */
    uint8_t table_bytes;    /* 0 for a slow entry, whose owner is its function */
    uint8_t type;
};

/* The lines of one method of one instance. */
struct method_place {
    uint64_t name_hash;
    const char *path;
    uint32_t line, end_line;
};

struct region {
    struct evidence *evidence;
    enum name_evidence source; /* EVIDENCE_IPE, _DWARF or _SYMBOL: what says that this is one module */
    uint64_t start_address, end_address;
    uint64_t certain_address; /* code below this may be another module's */
    uint32_t module_key;      /* of its symbols, or 0 */
    struct strings strings;
    const char *module, *package; /* "" if unknown */
    const char *main_file;        /* the module's source, where its name does not show that; or "" */
    VEC(struct procedure) procedures;

    dwarf_subprograms subprograms;
    dwarf_rows rows;
    struct references *references;   /* see references.h */
    struct definitions *definitions; /* see definitions.h */
    struct instances *instances;     /* see instances.h */
    struct map noted_names;          /* see labels.h */
    VEC(struct method_place) method_places;
    struct map method_lines; /* by first line: the method's place in that vector plus one, or 0 for several instances */
    bool noted_names_read, method_places_read;

    /* Arrays by procedure, each made when it is first needed. */
    struct own_name *own_names;     /* see own_name.h */
    struct final_name *final_names; /* see source_name.h */
    struct kept_contents *contents; /* see inlined.h */
};

/* The regions that have been read. A zeroed one is empty. */
struct regions {
    VEC(struct region_slot) by_source[EVIDENCE_IPE + 1];
    size_t procedure_count;
};

struct region_slot {
    uint64_t start_address;
    struct region *region;
};

/* The region and procedure at `address`, or NULL. The region lasts until the next call. */
struct region *regions_find(struct regions *regions, struct evidence *evidence, uint64_t address, uint32_t *procedure);
void regions_deinit(struct regions *regions);

/* The procedure whose table or code holds `address`, or NO_PROCEDURE. */
uint32_t region_procedure_at(const struct region *region, uint64_t address);
/* Where a procedure starts, or the first of the local closures that precede a top-level one. */
uint64_t region_start_with_locals(const struct region *region, uint32_t procedure);
/* Whether a source file is the module's own, rather than one that code was inlined from. */
bool region_owns_file(const struct region *region, const char *file, size_t length);
/* Where the procedure that starts at `entry_address` ends, in code that no region holds. */
uint64_t procedure_end(struct evidence *evidence, uint64_t entry_address);

static inline uint64_t procedure_entry(const struct procedure *procedure)
{
    return procedure->start_address + procedure->table_bytes;
}
