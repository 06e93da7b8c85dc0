/* What is known about one code address. The same record travels from the symbolizer into recordings and views. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* These numbers are stored in recordings: append, never renumber. */
enum name_kind {
    NAME_HASKELL,
    NAME_RTS, /* the runtime's C and Cmm */
    NAME_C,   /* any other user code */
    NAME_KERNEL,
    NAME_MARKER, /* [gc], [rts], [elided] and their like */
};

enum name_evidence {
    EVIDENCE_NONE,
    EVIDENCE_SYMBOL,
    EVIDENCE_DWARF,
    EVIDENCE_IPE,
    EVIDENCE_RECOVERED,   /* info tables and code references */
    EVIDENCE_CONSTRUCTOR, /* neighbouring constructor descriptions */
    EVIDENCE_CODE,        /* a runtime routine or PLT stub, known by its instructions */
};

enum name_flag {
    NAME_GUESS = 1,    /* `function` starts with '~' */
    NAME_UNNAMED = 2,  /* `function` only locates the procedure: Module.<0x...> or file:<0x...> */
    NAME_PLUMBING = 4, /* update, apply and other runtime frames that are hidden as callers */
    NAME_PLUGIN = 8,   /* code of a compiler plugin */
    NAME_OWN = 16,     /* Haskell that was built with the program, and not installed under it */
};

/* No string is NULL; what is unknown is "" or 0. All have been through text_clean. */
struct name {
    const char *function; /* as a flame graph shows it: "Data.Map.Internal.insert", "c_burn", "[catch]" */
    const char *inlined;  /* another function of the module, from which this address seems to come; else "" */
    const char *raw;      /* with its unique, as -ddump-stg prints it; for C, the symbol */
    const char *package;  /* without version or hash; starts with '~' if it is a guess */
    const char *module;   /* starts with '~' if it is a guess */
    const char *type;     /* the Haskell type of the closure, where IPE has it */

    const char *function_file; /* where the function is defined */
    uint32_t function_line;

    const char *source_file; /* what this address was compiled from: another module's file if it was inlined */
    uint32_t line, column, end_line, end_column;
    const char *compile_directory; /* what a relative `source_file` is relative to, where DWARF says */

    uint64_t procedure_address; /* the entry of the machine-code procedure that holds the address */
    uint8_t kind;               /* enum name_kind */
    uint8_t evidence;           /* enum name_evidence */
    uint8_t flags;              /* enum name_flag */
    uint8_t closure_type;       /* enum closure_type of that procedure */
};

#define NAME_EMPTY                                                                                                     \
    ((struct name){.function = "",                                                                                     \
                   .inlined = "",                                                                                      \
                   .raw = "",                                                                                          \
                   .package = "",                                                                                      \
                   .module = "",                                                                                       \
                   .type = "",                                                                                         \
                   .function_file = "",                                                                                \
                   .source_file = "",                                                                                  \
                   .compile_directory = ""})

/*
 * The top-level function that a name is part of, with its module and instance: "Shop.Catalog.search" for
 * "Shop.Catalog.search.found". A guess keeps its '~', and "M.<0x1f0 under f>" gives the guess "~M.f". Any other name
 * without a function, and one that is not Haskell, comes back whole. Reads only `function`, `module` and `kind`, so it
 * works on every recording. The caller frees the result.
 */
char *name_top_level(const struct name *name);

/* The same name, but for the function that was inlined at its address, if there is one. */
struct name name_as_inlined(const struct name *name);

/* "constructor", "function" or "thunk"; NULL for any other closure. */
const char *name_closure_kind(const struct name *name);
/* In a heap, one name may stand for a constant, its thunks and its closures. This word tells them apart; or NULL. */
const char *name_kind_in_heap(const struct name *name);

/*
 * A path is what follows the module in a Haskell name: a top-level name, then its instance in braces if it is a
 * method, then local names. These give the length of the top-level name alone, and with its instance.
 */
size_t path_name_length(const char *path);
size_t path_top_length(const char *path);
