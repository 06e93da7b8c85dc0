/*
 * The info-table provenance entries (IPE) that -finfo-table-map leaves in a file's data, in every format since
 * GHC 9.2. They are found by their shape, so symbols are not needed. docs/names.md lists the formats.
 */
#pragma once

#include "symbolize/elf/relocations.h"
#include "symbolize/ipe_entry.h"

struct ipe;

/* NULL if the file has none. Damaged modules are left out, with one warning that starts with `path`. */
struct ipe *ipe_load(const struct image *image, struct relocations *relocations, const char *path,
                     const struct warnings *warnings);
void ipe_destroy(struct ipe *ipe);
DEFINE_SCOPED(struct ipe, ipe_destroy)

/* Entries are numbered by address. */
size_t ipe_count(const struct ipe *ipe);
/* The number of entries at or below `address`. */
size_t ipe_rank(const struct ipe *ipe, uint64_t address);
uint64_t ipe_address(const struct ipe *ipe, size_t index);
bool ipe_same_module(const struct ipe *ipe, size_t index, size_t other_index);
/* False, with the warning if it is the first, if the entry is damaged. */
bool ipe_read(struct ipe *ipe, size_t index, struct ipe_entry *entry);
/* The entry of exactly this info pointer. */
bool ipe_find(struct ipe *ipe, uint64_t address, struct ipe_entry *entry);

/* "12:3", "12:3-9" or "(12,3)-(14,9)". */
bool source_span_parse(const char *text, struct source_span *span);
