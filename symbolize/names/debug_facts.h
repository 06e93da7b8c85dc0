/* What IPE, DWARF and symbols say about a procedure, in one form, so that one rule can name it from any of them. */
#pragma once

#include "symbolize/names/region.h"

struct location {
    const char *file; /* NULL if unknown */
    size_t file_length;
    struct source_span span;
    bool own; /* the file is the module's */
};

struct debug_facts {
    char raw[NAME_CHARS];    /* with its unique; "" if nothing is known */
    char binder[NAME_CHARS]; /* without it; "" if only the unique is known */
    char label[NAME_CHARS];  /* the path of the definition that it was compiled from, if that is in this module */
    const char *type;
    struct location location;
    bool exported;
    bool located_by_binder; /* the location is that of the binder's own name, and there is no label */
    enum name_evidence evidence;
};

void debug_facts_of_procedure(struct region *region, uint32_t procedure, struct debug_facts *facts);
/* Where the code at `address`, in that procedure, was compiled from. */
struct location debug_facts_location_at(struct region *region, uint32_t procedure, uint64_t address);
/* The path and place of the IPE entry of that number. False unless it has a source note of this module. */
bool debug_facts_note(struct region *region, size_t number, char path[NAME_CHARS], struct location *location);
/* The DWARF rows that lie in the procedure. */
const struct dwarf_row *debug_facts_rows(const struct region *region, uint32_t procedure, size_t *count);
