#include "symbolize/names/references.h"

#include "base/sort.h"
#include "symbolize/x86_64/scan.h"

enum {
    WORD = 8,
    DATA_MARGIN_BYTES = 1024, /* around the module's known closures, where its private constructors may lie */
    MAX_DATA_BYTES = 16 << 20,
};

static const char SEVERAL_DICTIONARIES[] = "";

struct references {
    uint32_t *first_referrer; /* by procedure, and one more: where its referrers start */
    uint32_t *referrers;
    VEC(struct reference) operands;
    struct map held; /* the procedures in static constructors: the symbol of the dictionary, or 0 */
};

struct reference_scan {
    struct region *region;
    VEC(uint64_t) edges; /* target above referrer */
    struct map closures; /* by data address: its procedure, or NO_PROCEDURE */
    uint64_t data_start, data_end;
    uint32_t current; /* the procedure being scanned */
};

void references_destroy(struct references *references)
{
    if (!references)
        return;
    free(references->first_referrer);
    free(references->referrers);
    free(references->operands.items);
    map_deinit(&references->held);
    free(references);
}

static uint32_t top_level_entered_at(const struct region *region, uint64_t address)
{
    if (address % WORD || address < region->start_address || address >= region->end_address)
        return NO_PROCEDURE;
    uint32_t index = region_procedure_at(region, address);
    if (index == NO_PROCEDURE)
        return index;
    const struct procedure *procedure = &region->procedures.items[index];
    bool entered = procedure->owner == index && procedure_entry(procedure) == address;
    return entered && !closure_is_constructor(procedure->type) ? index : NO_PROCEDURE;
}

uint32_t references_alias_of(const struct region *region, uint32_t procedure)
{
    uint64_t entry_address = procedure_entry(&region->procedures.items[procedure]), target;
    if (!scan_jump_at(region->evidence->image, entry_address, &target))
        return NO_PROCEDURE;
    return top_level_entered_at(region, target);
}

static uint64_t pointer_at(const struct reference_scan *scan, uint64_t address)
{
    return relocations_target(scan->region->evidence->relocations, address).address;
}

static bool is_data(const struct reference_scan *scan, uint64_t address)
{
    const struct image_segment *segment = image_segment_at(scan->region->evidence->image, address);
    return segment && segment->writable;
}

/* The procedure of the static closure at `address`, or of the one that a GOT slot there points at. */
static uint32_t procedure_of_closure(struct reference_scan *scan, uint64_t address)
{
    address &= ~(uint64_t)RTS_POINTER_TAG_MASK;
    bool added;
    uint64_t *procedure = map_upsert(&scan->closures, address, &added);
    if (!added)
        return (uint32_t)*procedure;
    uint64_t header = pointer_at(scan, address);
    if (is_data(scan, header))
        header = pointer_at(scan, address = header & ~(uint64_t)RTS_POINTER_TAG_MASK);
    *procedure = top_level_entered_at(scan->region, header);
    if (*procedure != NO_PROCEDURE) {
        scan->data_start = MIN(scan->data_start, address);
        scan->data_end = MAX(scan->data_end, address);
    }
    return (uint32_t)*procedure;
}

static void add_reference(void *context, uint64_t address, uint64_t target)
{
    struct reference_scan *scan = context;
    const struct region *region = scan->region;
    while (scan->current + 1 < region->procedures.count &&
           region->procedures.items[scan->current + 1].start_address <= address)
        scan->current++;
    const struct procedure *current = &region->procedures.items[scan->current];
    if (target - current->start_address < current->bytes || current->owner == NO_PROCEDURE || !current->table_bytes)
        return;
    uint32_t referred =
        is_data(scan, target) ? procedure_of_closure(scan, target) : top_level_entered_at(region, target);
    if (referred == NO_PROCEDURE || referred == current->owner)
        return;
    VEC_PUSH(&scan->edges, (uint64_t)referred << 32 | current->owner);
    if (region->source != EVIDENCE_SYMBOL)
        VEC_PUSH(&region->references->operands, (struct reference){address, referred, scan->current});
}

/* Whether the word at `address` starts a closure; if so, whether that is a constructor. */
static bool starts_closure(const struct reference_scan *scan, struct pointer_target word, bool *constructor)
{
    const struct image *image = scan->region->evidence->image;
    if (!word.address) {
        const char *suffix = word.symbol ? strrchr(word.symbol, '_') : NULL;
        if (!suffix || strcmp(suffix, "_info") != 0)
            return false;
        *constructor = suffix - word.symbol > 4 && !strncmp(suffix - 4, "_con", 4);
        return true;
    }
    const struct image_segment *segment = image_segment_at(image, word.address);
    if (!segment || !segment->executable)
        return false;
    /* Tables of static references are constructors too, but the runtime's, with no package in their description. */
    struct info_table table;
    *constructor = info_table_at(image, word.address, &table) && table.description && strchr(table.description, ':');
    evidence_touch_addresses(scan->region->evidence, word.address, word.address + 1);
    return true;
}

static void hold(struct references *references, uint32_t procedure, const uint64_t *dictionary)
{
    uint64_t *holder = map_upsert(&references->held, procedure, NULL);
    if (dictionary)
        *holder = *holder && *holder != *dictionary ? (uintptr_t)SEVERAL_DICTIONARIES : *dictionary;
}

static void scan_data(struct reference_scan *scan, struct references *references)
{
    struct evidence *evidence = scan->region->evidence;
    size_t count;
    const struct closure_symbol *closures =
        symbol_table_closures(evidence_symbols(evidence), scan->region->module_key, &count);
    SCOPED_MAP struct map dictionaries = {0};
    for (size_t i = 0; i < count; i++) {
        scan->data_start = MIN(scan->data_start, closures[i].address);
        scan->data_end = MAX(scan->data_end, closures[i].address);
        if (strstr(closures[i].name, "_zdf"))
            *map_upsert(&dictionaries, closures[i].address, NULL) = (uintptr_t)closures[i].name;
    }
    if (scan->data_start > scan->data_end || scan->data_end - scan->data_start > MAX_DATA_BYTES)
        return;
    uint64_t start = (scan->data_start - DATA_MARGIN_BYTES) & -(uint64_t)WORD, end = scan->data_end + DATA_MARGIN_BYTES;
    bool constructor = false;
    const uint64_t *dictionary = NULL;
    for (uint64_t address = start; address < end; address += WORD) {
        struct pointer_target word = relocations_target(evidence->relocations, address);
        if (starts_closure(scan, word, &constructor)) {
            dictionary = map_find(&dictionaries, address);
        } else if (constructor && word.address >= start && word.address < end) {
            uint32_t procedure = procedure_of_closure(scan, word.address);
            if (procedure != NO_PROCEDURE)
                hold(references, procedure, dictionary);
        }
    }
    evidence_touch_addresses(evidence, scan->data_start, end);
}

static void index_edges(struct reference_scan *scan, struct references *references)
{
    size_t procedure_count = scan->region->procedures.count;
    VEC_SORT_BY_KEY(&scan->edges);
    references->first_referrer = xcalloc(procedure_count + 1, sizeof(uint32_t));
    references->referrers = xcalloc(scan->edges.count + 1, sizeof(uint32_t));
    uint32_t kept = 0;
    for (size_t procedure = 0, i = 0; procedure < procedure_count; procedure++) {
        for (; i < scan->edges.count && scan->edges.items[i] >> 32 == procedure; i++)
            if (!i || scan->edges.items[i] != scan->edges.items[i - 1])
                references->referrers[kept++] = (uint32_t)scan->edges.items[i];
        references->first_referrer[procedure + 1] = kept;
    }
}

static const struct references *references_of(struct region *region)
{
    if (region->references)
        return region->references;
    region->references = xcalloc(1, sizeof(*region->references));
    struct reference_scan scan = {.region = region, .data_start = UINT64_MAX};
    const struct image *image = region->evidence->image;
    uint64_t start_address = region->procedures.items->start_address;
    scan_relative_targets(image, start_address, region->end_address, add_reference, &scan);
    scan.current = 0;
    scan_absolute_targets(image, start_address, region->end_address, region->start_address, add_reference, &scan);
    evidence_touch_addresses(region->evidence, start_address, region->end_address);
    scan_data(&scan, region->references);
    index_edges(&scan, region->references);
    VEC_SORT_BY_KEY(&region->references->operands);
    free(scan.edges.items);
    map_deinit(&scan.closures);
    return region->references;
}

const uint32_t *references_to(struct region *region, uint32_t procedure, size_t *count)
{
    const struct references *references = references_of(region);
    *count = references->first_referrer[procedure + 1] - references->first_referrer[procedure];
    return &references->referrers[references->first_referrer[procedure]];
}

const struct reference *references_within(struct region *region, uint64_t start_address, uint64_t end_address,
                                          size_t *count)
{
    const struct references *references = references_of(region);
    size_t first = COUNT_AT_MOST(references->operands.items, references->operands.count, address, start_address - 1);
    *count = COUNT_AT_MOST(references->operands.items, references->operands.count, address, end_address - 1) - first;
    return *count ? &references->operands.items[first] : NULL;
}

bool references_from_data(struct region *region, uint32_t procedure)
{
    return map_find(&references_of(region)->held, procedure);
}

const char *references_dictionary(struct region *region, uint32_t procedure)
{
    const uint64_t *holder = map_find(&references_of(region)->held, procedure);
    return holder && *holder != (uintptr_t)SEVERAL_DICTIONARIES ? (const char *)(uintptr_t)*holder : NULL;
}
