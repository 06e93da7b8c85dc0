#include "symbolize/names/variants.h"

#include "symbolize/x86_64/scan.h"

enum {
    MAX_RESOLVER_BYTES = 4096,
    SHARED = 1, /* a value of the map is the resolver's place in the table, above this bit */
};

struct resolver_scan {
    struct variants *variants;
    const struct symbol *symbols, *resolver;
};

static void add_variant(void *context, uint64_t target, enum scan_use use)
{
    const struct resolver_scan *scan = context;
    if (use != SCAN_ADDRESS)
        return;
    bool added;
    uint64_t *value = map_upsert(&scan->variants->resolvers, target, &added);
    const struct symbol *best = added ? scan->resolver : &scan->symbols[*value >> 1];
    bool shared = (*value & SHARED) || strcmp(best->name, scan->resolver->name) != 0;
    if ((COMPARE(scan->resolver->rank, best->rank) ?: strcmp(scan->resolver->name, best->name)) < 0)
        best = scan->resolver;
    *value = (uint64_t)(best - scan->symbols) << 1 | shared;
}

const struct symbol *variants_resolver(struct variants *variants, const struct image *image,
                                       const struct symbol_table *symbols, uint64_t entry_address, bool *shared)
{
    if (!variants->read)
        VEC_FOR_EACH (symbol, &symbols->code)
            if (symbol->resolver)
                scan_c_function(image, symbol->address, MIN(symbol->size, (uint32_t)MAX_RESOLVER_BYTES), add_variant,
                                &(struct resolver_scan){variants, symbols->code.items, symbol});
    variants->read = true;
    const uint64_t *value = map_find(&variants->resolvers, entry_address);
    *shared = value && (*value & SHARED);
    return value ? &symbols->code.items[*value >> 1] : NULL;
}

void variants_deinit(struct variants *variants)
{
    map_deinit(&variants->resolvers);
}
