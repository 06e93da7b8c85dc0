/* The symbols of a file's code, sorted by address. A symbol names only what lies within its size. */
#pragma once

#include "symbolize/image.h"

struct symbol {
    uint64_t address;
    const char *name;
    uint32_t size; /* 0 where the file does not say */
    uint32_t rank; /* among the symbols of one address, the lowest is kept */
};

struct symbol_table {
    VEC(struct symbol) code; /* one for each address */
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
