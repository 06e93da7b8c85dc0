/* The symbols of a file's code, sorted by address. A symbol names only what lies within its size. */
#pragma once

#include "symbolize/elf/image.h"

struct symbol {
    uint64_t address;
    const char *name;
    uint32_t size;       /* 0 where the file does not say */
    uint32_t module_key; /* encoding_module_key */
    uint32_t rank;       /* among the symbols of one address, the lowest is kept */
    bool resolver;       /* STT_GNU_IFUNC: it returns the function of this name that suits the processor */
};

/* A Haskell module's static closure. */
struct closure_symbol {
    uint64_t module_key, address;
    const char *name;
};

struct symbol_table {
    VEC(struct symbol) code;             /* one for each address */
    VEC(struct closure_symbol) closures; /* by module */
    bool exports_plugin;                 /* a closure is called `plugin` */
};

/* `debug` may be NULL. */
void symbol_table_init(struct symbol_table *table, const struct image *image, const struct image *debug);
void symbol_table_deinit(struct symbol_table *table);

/* The number of symbols at or below `address`. */
size_t symbol_table_rank(const struct symbol_table *table, uint64_t address);
/* The symbol that starts at `address`, or NULL. */
const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address);
/* The symbol whose size covers `address`, or NULL. */
const struct symbol *symbol_table_covering(const struct symbol_table *table, uint64_t address);
/* The closures of one module, some perhaps twice. */
const struct closure_symbol *symbol_table_closures(const struct symbol_table *table, uint32_t module_key,
                                                   size_t *count);
