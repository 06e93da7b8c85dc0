/* Names the addresses of one ELF file, from all the evidence that it holds. Runs inside the symbolizer's process. */
#pragma once

#include "base/strings.h"
#include "symbolize/elf/image.h"
#include "symbolize/ipe/ipe.h"
#include "symbolize/symbolizer.h"

struct namer;

/*
 * Cheap: tables are built when first needed. `debug` is a separate debug file or unstripped copy, or NULL. `path` is
 * the file's name as its process saw it. The images and `warnings` must outlive the namer.
 */
struct namer *namer_create(const struct image *image, const struct image *debug, const char *path,
                           const struct warnings *warnings);
void namer_destroy(struct namer *namer);

/*
 * `address` is an instruction, a byte inside a C call instruction, or an info pointer. Always gives a function, if
 * only file:<0x...>. The name's strings are kept in `strings`.
 */
void namer_name(struct namer *namer, uint64_t address, struct strings *strings, struct name *name);

/* See symbolizer_module. */
struct code_range namer_module(struct namer *namer, uint64_t address, struct strings *strings, struct name *name);
/* See symbolizer_own_range. Gives the bytes of own code. */
uint64_t namer_own_range(struct namer *namer, struct code_range *range);
/* See symbolizer_own_users. */
uint64_t namer_own_user(struct namer *namer, uint64_t address);

/* The IPE entry of exactly this info pointer. */
bool namer_ipe_entry(struct namer *namer, uint64_t address, struct ipe_entry *entry);

/* One machine-code procedure. info_table.h finds the tables of the return points inside it. */
struct procedure_extent {
    uint64_t start_address; /* of its info table; the entry, if it has none */
    uint64_t entry_address, end_address;
    uint8_t closure_type; /* 0 without a table */
};

typedef VEC(struct procedure_extent) procedure_extents;

/* The Haskell, Cmm or C procedure that holds `address`. False if none is known. */
bool namer_procedure_at(struct namer *namer, uint64_t address, struct procedure_extent *procedure);
/* Appends, by address, every procedure to which namer_name gives exactly this `function`. */
void namer_procedures_of(struct namer *namer, const char *function, procedure_extents *procedures);
/* The first entry of a procedure above `address`, or of a return point too; 0 if there is none. */
uint64_t namer_next_point(struct namer *namer, uint64_t address, bool return_points);
