#include "symbolize/names/own_uses.h"

#include "base/sort.h"
#include "symbolize/names/references.h"
#include "symbolize/x86_64/scan.h"

enum {
    MAX_USES = 4 << 20,
    MAX_LEADING_PROCEDURES = 64,
};

struct use_scan {
    struct own_uses *uses;
    struct evidence *evidence;
};

static bool in_segment(const struct image *image, uint64_t address, bool writable)
{
    const struct image_segment *segment = image_segment_at(image, address);
    return segment && (writable ? segment->writable : segment->executable);
}

static void add_use(void *context, uint64_t address, uint64_t target)
{
    struct use_scan *scan = context;
    const struct image *image = scan->evidence->image;
    /* A closure, or a slot of the GOT that points at one. */
    for (int step = 0; step < 2 && in_segment(image, target, true); step++)
        target = relocations_target(scan->evidence->relocations, target & ~(uint64_t)RTS_POINTER_TAG_MASK).address;
    struct info_table table;
    if (target % sizeof(uint64_t) == 0 && in_segment(image, target, false) && scan->uses->list.count < MAX_USES &&
        info_table_at(image, target, &table) &&
        (table.type == CLOSURE_FUN_STATIC || table.type == CLOSURE_THUNK_STATIC))
        VEC_PUSH(&scan->uses->list, (struct own_use){target, address});
}

/* Gives the end of the module at `address`, or 0. */
static uint64_t scan_module(struct own_uses *uses, const struct own_uses_input *input, uint64_t address)
{
    uint32_t procedure;
    const struct region *region = regions_find(input->regions, input->evidence, address, &procedure);
    if (!region)
        return 0;
    if (own_packages_include(input->packages, input->evidence,
                             strcmp(region->module, "Main") ? region->package : "main")) {
        struct use_scan scan = {uses, input->evidence};
        uint64_t start_address = region->procedures.items->start_address;
        uses->start_address = uses->own_bytes ? MIN(uses->start_address, start_address) : start_address;
        uses->end_address = MAX(uses->end_address, region->end_address);
        uses->own_bytes += region->end_address - start_address;
        scan_relative_targets(input->evidence->image, start_address, region->end_address, add_use, &scan);
        scan_absolute_targets(input->evidence->image, start_address, region->end_address, 0, add_use, &scan);
    }
    return region->end_address;
}

static bool is_own_unit(const struct own_uses_input *input, const char *unit)
{
    char package[NAME_CHARS];
    encoding_package_of_unit(unit, package);
    return own_packages_include(input->packages, input->evidence, package);
}

static bool scan_by_symbols(struct own_uses *uses, const struct own_uses_input *input)
{
    uint32_t module_key = 0;
    uint64_t done = 0;
    VEC_FOR_EACH (symbol, &evidence_symbols(input->evidence)->code) {
        struct haskell_symbol parts;
        if (!symbol->module_key || symbol->module_key == module_key || symbol->address < done)
            continue;
        module_key = symbol->module_key;
        if (encoding_parse_symbol(symbol->name, &parts) && is_own_unit(input, parts.unit))
            done = scan_module(uses, input, symbol->address);
    }
    return module_key;
}

static void scan_by_ipe(struct own_uses *uses, const struct own_uses_input *input)
{
    struct ipe *ipe = evidence_ipe(input->evidence);
    for (size_t i = 0; ipe && i < ipe_count(ipe); i++) {
        struct ipe_entry entry;
        if ((!i || !ipe_same_module(ipe, i - 1, i)) && ipe_read(ipe, i, &entry) &&
            (!*entry.unit || is_own_unit(input, entry.unit)))
            scan_module(uses, input, entry.address);
    }
}

void own_uses_gather(struct own_uses *uses, const struct own_uses_input *input)
{
    if (uses->read)
        return;
    uses->read = true;
    if (own_packages_exist(input->packages, input->evidence) && !scan_by_symbols(uses, input))
        scan_by_ipe(uses, input);
    VEC_SORT_BY_KEY(&uses->list);
}

/* Fills `leading` with the procedure, and with all in its module from which it can be reached. 0 if they are many. */
static size_t find_leading(struct region *region, uint32_t procedure, uint32_t leading[MAX_LEADING_PROCEDURES])
{
    size_t count = 0;
    leading[count++] = procedure;
    for (size_t next = 0; next < count; next++) {
        size_t referrer_count;
        const uint32_t *referrers = references_to(region, leading[next], &referrer_count);
        for (size_t i = 0; i < referrer_count; i++) {
            size_t known = 0;
            while (known < count && leading[known] != referrers[i])
                known++;
            if (known == MAX_LEADING_PROCEDURES)
                return 0;
            if (known == count)
                leading[count++] = referrers[i];
        }
    }
    return count;
}

size_t own_uses_find(struct own_uses *uses, const struct own_uses_input *input, uint64_t address, bool indirect,
                     uint64_t found[OWN_USES_MOST])
{
    own_uses_gather(uses, input);
    uint32_t leading[MAX_LEADING_PROCEDURES], procedure;
    struct region *region =
        uses->list.count ? regions_find(input->regions, input->evidence, address, &procedure) : NULL;
    if (!region || (leading[0] = region->procedures.items[procedure].owner) == NO_PROCEDURE)
        return 0;
    size_t count = 0, leading_count = indirect ? find_leading(region, leading[0], leading) : 1;
    for (size_t i = 0; i < leading_count; i++) {
        uint64_t target = procedure_entry(&region->procedures.items[leading[i]]);
        size_t after = COUNT_AT_MOST(uses->list.items, uses->list.count, target_address, target);
        for (; after && uses->list.items[after - 1].target_address == target; after--) {
            if (count == OWN_USES_MOST)
                return 0;
            found[count++] = uses->list.items[after - 1].address;
        }
    }
    return count;
}

void own_uses_deinit(struct own_uses *uses)
{
    VEC_DEINIT(&uses->list);
}
