#include "symbolize/names/symbol_table.h"

enum {
    MAX_NESTED = 8 /* labels inside a function that are looked past */
};

struct loading {
    struct symbol_table *table;
    const struct image *image;
};

/* Aliases are many in libc: prefer the sized, exported one with the fewest leading underscores. */
static uint32_t rank_of(const struct image_symbol *symbol)
{
    return (uint32_t)!symbol->size << 8 | (uint32_t)MIN(strspn(symbol->name, "_"), (size_t)7) << 2 |
           (symbol->binding == STB_GLOBAL ? 0U
            : symbol->binding == STB_WEAK ? 1U
                                          : 2U);
}

static void add_symbol(void *context, const struct image_symbol *symbol)
{
    struct loading *loading = context;
    const struct image_segment *segment = image_segment_at(loading->image, symbol->address);
    if (!segment || !segment->executable || symbol->type == STT_TLS || symbol->type == STT_FILE ||
        symbol->type == STT_SECTION)
        return;
    VEC_PUSH(&loading->table->code, (struct symbol){.address = symbol->address,
                                                    .name = symbol->name,
                                                    .size = (uint32_t)MIN(symbol->size, UINT32_MAX),
                                                    .rank = rank_of(symbol)});
}

static int compare_symbols(const void *left, const void *right)
{
    const struct symbol *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->rank, b->rank) ?: strcmp(a->name, b->name);
}

void symbol_table_init(struct symbol_table *table, const struct image *image, const struct image *debug)
{
    *table = (struct symbol_table){0};
    struct loading loading = {table, image};
    image_each_symbol(image, add_symbol, &loading);
    if (debug)
        image_each_symbol(debug, add_symbol, &loading);
    VEC_SORT(&table->code, compare_symbols);
    size_t kept = 0;
    VEC_FOR_EACH (symbol, &table->code)
        if (!kept || table->code.items[kept - 1].address != symbol->address)
            table->code.items[kept++] = *symbol;
    table->code.count = kept;
    image_release_pages(image, image->bytes, image->length);
}

void symbol_table_deinit(struct symbol_table *table)
{
    VEC_DEINIT(&table->code);
}

size_t symbol_table_rank(const struct symbol_table *table, uint64_t address)
{
    return COUNT_AT_MOST(table->code.items, table->code.count, address, address);
}

const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address)
{
    size_t rank = symbol_table_rank(table, address);
    return rank && table->code.items[rank - 1].address == address ? &table->code.items[rank - 1] : NULL;
}

const struct symbol *symbol_table_covering(const struct symbol_table *table, uint64_t address)
{
    size_t rank = symbol_table_rank(table, address);
    for (size_t i = 1; i <= MIN(rank, (size_t)MAX_NESTED); i++) {
        const struct symbol *symbol = &table->code.items[rank - i];
        if (symbol->size)
            return address - symbol->address < symbol->size ? symbol : NULL;
    }
    return NULL;
}
