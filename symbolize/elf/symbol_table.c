#include "symbolize/elf/symbol_table.h"

#include "base/sort.h"
#include "symbolize/elf/encoding.h"

enum {
    MAX_NESTED = 8 /* labels inside a function that are looked past */
};

struct loading {
    struct symbol_table *table;
    const struct image *image;
    bool has_llvm_labels;
};

/* Aliases are many in libc: prefer the sized, exported one with the fewest leading underscores. */
static uint32_t rank_of(const struct image_symbol *symbol)
{
    return (uint32_t)!symbol->size << 8 | (uint32_t)MIN(strspn(symbol->name, "_"), (size_t)7) << 2 |
           (symbol->binding == STB_GLOBAL ? 0U
            : symbol->binding == STB_WEAK ? 1U
                                          : 2U);
}

static bool ends_with(const char *text, size_t length, const char *end)
{
    return length >= strlen(end) && !strcmp(text + length - strlen(end), end);
}

static void add_closure(struct symbol_table *table, const struct image_symbol *symbol)
{
    size_t length = strlen(symbol->name);
    uint32_t key = ends_with(symbol->name, length, "_closure") ? encoding_module_key(symbol->name) : 0;
    if (!key)
        return;
    VEC_PUSH(&table->closures, (struct closure_symbol){key, symbol->address, symbol->name});
    table->exports_plugin |= ends_with(symbol->name, length, "_plugin_closure");
}

static void add_symbol(void *context, const struct image_symbol *symbol)
{
    struct loading *loading = context;
    const struct image_segment *segment = image_segment_at(loading->image, symbol->address);
    if (!segment || symbol->type == STT_TLS || symbol->type == STT_FILE || symbol->type == STT_SECTION)
        return;
    loading->has_llvm_labels |= symbol->binding == STB_LOCAL && strchr(symbol->name, '$');
    if (!segment->executable)
        add_closure(loading->table, symbol);
    else
        VEC_PUSH(&loading->table->code, (struct symbol){.address = symbol->address,
                                                        .name = symbol->name,
                                                        .size = (uint32_t)MIN(symbol->size, UINT32_MAX),
                                                        .module_key = encoding_module_key(symbol->name),
                                                        .rank = rank_of(symbol),
                                                        .resolver = symbol->type == STT_GNU_IFUNC});
}

static void keep_one_for_each_address(struct symbol_table *table)
{
    size_t kept = 0;
    VEC_FOR_EACH (symbol, &table->code) {
        struct symbol *last = kept ? &table->code.items[kept - 1] : NULL;
        if (!last || last->address != symbol->address)
            table->code.items[kept++] = *symbol;
        else if ((COMPARE(symbol->rank, last->rank) ?: strcmp(symbol->name, last->name)) < 0)
            *last = *symbol;
    }
    table->code.count = kept;
}

/*
 * With -fllvm each block that has a table is a function with a local symbol, such as c7qj_info$def, that holds only a
 * unique. They are dropped, and a return point counts towards its procedure's size, as with GHC's own back end.
 */
static void drop_llvm_labels(struct symbol_table *table)
{
    size_t kept = 0;
    struct symbol *procedure = NULL;
    VEC_FOR_EACH (symbol, &table->code) {
        struct haskell_symbol parts;
        if (symbol->module_key || !ends_with(symbol->name, strlen(symbol->name), "$def") ||
            encoding_parse_symbol(symbol->name, &parts)) {
            table->code.items[kept++] = *symbol;
            procedure = symbol->module_key ? &table->code.items[kept - 1] : NULL;
        } else if (procedure && (symbol->name[0] == 'c' || symbol->name[0] == '_' || symbol->name[0] == 'u')) {
            procedure->size = (uint32_t)MIN(symbol->address + symbol->size - procedure->address, UINT32_MAX);
        } else {
            procedure = NULL;
        }
    }
    table->code.count = kept;
}

void symbol_table_init(struct symbol_table *table, const struct image *image, const struct image *debug)
{
    *table = (struct symbol_table){0};
    struct loading loading = {.table = table, .image = image};
    image_each_symbol(image, add_symbol, &loading);
    image_release_pages(image, image->bytes, image->length);
    if (debug) {
        image_each_symbol(debug, add_symbol, &loading);
        image_release_pages(debug, debug->bytes, debug->length);
    }
    VEC_SORT_BY_KEY(&table->code);
    VEC_SORT_BY_KEY(&table->closures);
    keep_one_for_each_address(table);
    if (loading.has_llvm_labels)
        drop_llvm_labels(table);
}

void symbol_table_deinit(struct symbol_table *table)
{
    VEC_DEINIT(&table->code);
    VEC_DEINIT(&table->closures);
}

const struct closure_symbol *symbol_table_closures(const struct symbol_table *table, uint32_t module_key, size_t *count)
{
    size_t first = COUNT_AT_MOST(table->closures.items, table->closures.count, module_key, module_key - 1ULL);
    *count =
        module_key ? COUNT_AT_MOST(table->closures.items, table->closures.count, module_key, module_key) - first : 0;
    return *count ? &table->closures.items[first] : NULL;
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
