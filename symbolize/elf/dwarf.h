/* What naming needs from DWARF: the unit at an address, its subprograms and its lines. */
#pragma once

#include "symbolize/elf/image.h"

struct dwarf_reader;

/* Strings are unchecked, and last as long as the reader. */
struct dwarf_unit {
    uint64_t start_address, end_address; /* of the unit's run of code around the address */
    uint64_t offset;                     /* in .debug_info */
    const char *file;                    /* as given to the compiler; never NULL */
    const char *directory;               /* that the compiler ran in; never NULL */
    bool haskell;
};

struct dwarf_subprogram {
    uint64_t address;
    const char *name, *linkage_name; /* never NULL */
};

struct dwarf_row {
    uint64_t address;
    const char *file;
    uint32_t line, column;
};

typedef VEC(struct dwarf_subprogram) dwarf_subprograms;
typedef VEC(struct dwarf_row) dwarf_rows;

/* NULL if the file has no DWARF; also, with a warning that starts with `path`, if it cannot be read. */
struct dwarf_reader *dwarf_reader_create(const struct image *image, const char *path, const struct warnings *warnings);
void dwarf_reader_destroy(struct dwarf_reader *reader);
/* Whether reading would first have to decompress a megabyte or more. */
bool dwarf_reader_is_dear(const struct image *image);

bool dwarf_reader_unit_at(struct dwarf_reader *reader, uint64_t address, struct dwarf_unit *unit);
/* Each appends those of the unit's run, sorted by address. */
void dwarf_reader_subprograms(struct dwarf_reader *reader, const struct dwarf_unit *unit, dwarf_subprograms *found);
void dwarf_reader_rows(struct dwarf_reader *reader, const struct dwarf_unit *unit, dwarf_rows *found);
bool dwarf_reader_row_at(struct dwarf_reader *reader, uint64_t address, struct dwarf_row *row);
/* Where the C function whose code holds `address` is declared. */
bool dwarf_reader_definition_at(struct dwarf_reader *reader, uint64_t address, struct dwarf_row *row);
