#include "symbolize/names/region.h"

#include "base/sort.h"
#include "symbolize/names/definitions.h"
#include "symbolize/names/instances.h"
#include "symbolize/names/references.h"

enum {
    MAX_REGION_BYTES = 64 << 20,
    MAX_PROCEDURE_BYTES = 4 << 20,
    CONSTRUCTOR_CODE_BYTES = 16,
    MAX_KEPT_PROCEDURES = 1 << 19, /* past this, the regions are dropped, to be read again when needed */
    MAX_UNSIZED_SYMBOLS = 1 << 16, /* in a row */
};

static struct region *region_create(struct evidence *evidence, enum name_evidence source, uint64_t start_address,
                                    uint64_t end_address)
{
    struct region *region = xcalloc(1, sizeof(*region));
    *region = (struct region){.evidence = evidence,
                              .source = source,
                              .start_address = start_address,
                              .end_address = end_address,
                              .module = "",
                              .package = "",
                              .main_file = ""};
    return region;
}

static void region_destroy(struct region *region)
{
    references_destroy(region->references);
    definitions_destroy(region->definitions);
    free(region->own_names);
    free(region->final_names);
    free(region->contents);
    instances_destroy(region->instances);
    map_deinit(&region->noted_names);
    map_deinit(&region->method_lines);
    free(region->method_places.items);
    strings_deinit(&region->strings);
    free(region->procedures.items);
    free(region->subprograms.items);
    free(region->rows.items);
    free(region);
}

void regions_deinit(struct regions *regions)
{
    for (size_t source = 0; source < ARRAY_LENGTH(regions->by_source); source++) {
        VEC_FOR_EACH (slot, &regions->by_source[source])
            region_destroy(slot->region);
        VEC_DEINIT(&regions->by_source[source]);
    }
    regions->procedure_count = 0;
}

/* The first symbol with a size that starts above `address`, or NULL. */
static const struct symbol *next_sized_symbol(const struct symbol_table *symbols, uint64_t address)
{
    size_t rank = symbol_table_rank(symbols, address);
    for (size_t i = rank; i < MIN(symbols->code.count, rank + MAX_UNSIZED_SYMBOLS); i++)
        if (symbols->code.items[i].size)
            return &symbols->code.items[i];
    return NULL;
}

uint64_t procedure_end(struct evidence *evidence, uint64_t entry_address)
{
    const struct symbol *next = next_sized_symbol(evidence_symbols(evidence), entry_address);
    uint64_t limit =
        entry_address + MIN(image_cursor(evidence->image, entry_address).length, (size_t)MAX_PROCEDURE_BYTES);
    limit = next ? MIN(limit, next->address) : limit;
    struct info_table table = {.entry_address = entry_address};
    while (info_table_next(evidence->image, table.entry_address + 1, limit + 1, &table))
        if (!closure_is_continuation(table.type))
            return MAX(MIN(table.start_address, table.slow_entry_address ?: UINT64_MAX), entry_address + 1);
    return limit;
}

uint32_t region_procedure_at(const struct region *region, uint64_t address)
{
    size_t rank = COUNT_AT_MOST(region->procedures.items, region->procedures.count, start_address, address);
    const struct procedure *procedure = rank ? &region->procedures.items[rank - 1] : NULL;
    return procedure && address - procedure->start_address < procedure->bytes ? (uint32_t)rank - 1 : NO_PROCEDURE;
}

static void take_package(struct region *region, const char *unit, size_t length)
{
    char text[NAME_CHARS], package[NAME_CHARS];
    name_copy(text, unit, length);
    encoding_package_of_unit(text, package);
    region->package = strings_keep(&region->strings, package);
}

/* A constructor's description, "unit:Module.Name", gives the package of a module whose other evidence lacks it. */
static void learn_from_constructor(struct region *region, const char *description)
{
    const char *colon = strchr(description, ':');
    size_t length = strlen(region->module);
    if (colon && length && !strncmp(colon + 1, region->module, length) && colon[1 + length] == '.' &&
        !strchr(colon + 2 + length, '.'))
        take_package(region, description, (size_t)(colon - description));
}

static void scan_tables(struct region *region)
{
    struct evidence *evidence = region->evidence;
    for (struct info_table table = {.entry_address = region->start_address - 1};
         info_table_next(evidence->image, table.entry_address + 1, region->end_address, &table);) {
        if (closure_is_continuation(table.type))
            continue;
        if (table.description && table.entry_address < region->certain_address) {
            region->procedures.count = 0; /* it ends a module that has no symbols */
            continue;
        }
        if (table.description && !*region->package)
            learn_from_constructor(region, table.description);
        VEC_PUSH(&region->procedures,
                 (struct procedure){.start_address = table.start_address,
                                    .table_bytes = (uint8_t)(table.entry_address - table.start_address),
                                    .type = table.type});
        /* Until the procedures are sorted, a slow entry keeps the distance to its function in `owner`. */
        if (table.slow_entry_address >= region->start_address && table.slow_entry_address < table.start_address)
            VEC_PUSH(&region->procedures,
                     (struct procedure){.start_address = table.slow_entry_address,
                                        .owner = (uint32_t)(table.entry_address - table.slow_entry_address)});
    }
    evidence_touch_addresses(evidence, region->start_address, region->end_address);
}

/* GHC emits a top-level binding's local closures just before it. */
static void find_procedures(struct region *region)
{
    scan_tables(region);
    VEC_SORT_BY_KEY(&region->procedures);
    uint64_t end_address = region->end_address;
    uint32_t owner = NO_PROCEDURE;
    for (uint32_t i = (uint32_t)region->procedures.count; i--;) {
        struct procedure *procedure = &region->procedures.items[i];
        procedure->bytes = (uint32_t)(end_address - procedure->start_address);
        end_address = procedure->start_address;
        if (!procedure->table_bytes) {
            procedure->owner = region_procedure_at(region, procedure->start_address + procedure->owner);
            continue;
        }
        if (closure_is_constructor(procedure->type)) {
            procedure->bytes = MIN(procedure->bytes, procedure->table_bytes + (uint32_t)CONSTRUCTOR_CODE_BYTES);
            procedure->owner = i;
            owner = NO_PROCEDURE;
            continue;
        }
        procedure->owner = owner = closure_is_local(procedure->type) ? owner : i;
    }
}

static bool learn_from_symbol(struct region *region, const char *text)
{
    struct haskell_symbol parts;
    if (!encoding_parse_symbol(text, &parts) || parts.internal ||
        (*region->module && strcmp(region->module, parts.module) != 0))
        return false;
    region->module = strings_keep(&region->strings, parts.module);
    region->module_key = encoding_module_key(text);
    take_package(region, parts.unit, SIZE_MAX);
    return true;
}

static void learn_from_symbols(struct region *region)
{
    const struct symbol_table *symbols = evidence_symbols(region->evidence);
    for (size_t i = symbol_table_rank(symbols, region->start_address);
         i < symbols->code.count && symbols->code.items[i].address < region->end_address; i++)
        if (symbols->code.items[i].module_key && learn_from_symbol(region, symbols->code.items[i].name))
            return;
}

/* "src/Data/Map.hs" for Data.Map, with any suffix, as a parser's source is a .y file. */
static bool file_is_named_after(const char *module, const char *file, size_t length)
{
    const char *suffix = memrchr(file, '.', length);
    size_t module_length = strlen(module);
    if (!suffix || !module_length || (size_t)(suffix - file) < module_length)
        return false;
    const char *stem = suffix - module_length;
    for (size_t i = 0; i < module_length; i++)
        if (stem[i] != module[i] && !(stem[i] == '/' && module[i] == '.'))
            return false;
    return stem == file || stem[-1] == '/';
}

uint64_t region_start_with_locals(const struct region *region, uint32_t procedure)
{
    const struct procedure *procedures = region->procedures.items;
    uint32_t first = procedure;
    while (first && procedures[procedure].owner == procedure &&
           (procedures[first - 1].owner == procedure || !procedures[first - 1].table_bytes))
        first--;
    return procedures[first].start_address;
}

bool region_owns_file(const struct region *region, const char *file, size_t length)
{
    size_t main_length = strlen(region->main_file);
    if (main_length && length >= main_length && !memcmp(file + length - main_length, region->main_file, main_length))
        return length == main_length || file[length - main_length - 1] == '/';
    return file_is_named_after(region->module, file, length);
}

/* IPE does not say which file is the module's. If none is named after it, it is the one that most entries give. */
static void elect_main_file(struct region *region, struct ipe *ipe, size_t first, size_t end)
{
    struct ipe_entry entry, leader = {.file = ""};
    size_t lead = 0;
    for (size_t i = first; i < end; i++) {
        if (!ipe_read(ipe, i, &entry) || !entry.span.line)
            continue;
        if (file_is_named_after(region->module, entry.file, entry.file_length))
            return;
        if (!lead)
            leader = entry;
        bool same = entry.file_length == leader.file_length && !memcmp(entry.file, leader.file, entry.file_length);
        lead = same ? lead + 1 : lead - 1;
    }
    region->main_file =
        strings_text(&region->strings, strings_intern_length(&region->strings, leader.file, leader.file_length));
}

static bool continues_run(const struct ipe *ipe, size_t index)
{
    return ipe_same_module(ipe, index - 1, index) &&
           ipe_address(ipe, index) - ipe_address(ipe, index - 1) < MAX_PROCEDURE_BYTES;
}

static struct region *region_from_ipe(struct evidence *evidence, struct ipe *ipe, size_t index)
{
    size_t first = index, end = index + 1;
    while (first && continues_run(ipe, first))
        first--;
    while (end < ipe_count(ipe) && continues_run(ipe, end))
        end++;
    struct info_table table;
    uint64_t start = ipe_address(ipe, first);
    if (info_table_at(evidence->image, start, &table))
        start = MIN(table.start_address, table.slow_entry_address ?: UINT64_MAX);
    struct region *region =
        region_create(evidence, EVIDENCE_IPE, start, procedure_end(evidence, ipe_address(ipe, end - 1)));
    struct ipe_entry entry;
    if (!ipe_read(ipe, index, &entry) || region->end_address - start > INT32_MAX)
        return region; /* without procedures, so that other evidence is tried */
    region->module = strings_keep(&region->strings, entry.module);
    if (*entry.unit)
        take_package(region, entry.unit, SIZE_MAX);
    learn_from_symbols(region);
    elect_main_file(region, ipe, first, end);
    find_procedures(region);
    return region;
}

static struct region *region_from_dwarf(struct evidence *evidence, const struct dwarf_unit *unit)
{
    struct region *region = region_create(evidence, EVIDENCE_DWARF, unit->start_address, unit->end_address);
    dwarf_reader_subprograms(evidence->dwarf, unit, &region->subprograms);
    dwarf_reader_rows(evidence->dwarf, unit, &region->rows);
    VEC_FOR_EACH (subprogram, &region->subprograms)
        if (encoding_module_key(subprogram->linkage_name) && learn_from_symbol(region, subprogram->linkage_name))
            break;
    if (!*region->module)
        learn_from_symbols(region);
    region->main_file = strings_keep(&region->strings, unit->file + (strncmp(unit->file, "./", 2) ? 0 : 2));
    if (region->subprograms.count)
        find_procedures(region);
    return region;
}

/* Symbols without a size are internal ones, which have no module key and do not end a run. */
static bool may_join_run(const struct symbol *symbol, uint32_t module_key)
{
    return !symbol->size || symbol->module_key == module_key;
}

/* The run of symbols around `member`, with the gap before it: private code precedes the exports that use it. */
static struct region *region_from_symbols(struct evidence *evidence, const struct symbol *member)
{
    const struct symbol_table *symbols = evidence_symbols(evidence);
    const struct symbol *first = member, *last = member, *before = member;
    for (; before > symbols->code.items && may_join_run(before - 1, member->module_key); before--)
        first = before[-1].size ? before - 1 : first;
    for (const struct symbol *next = member;
         next < symbols->code.items + symbols->code.count && may_join_run(next, member->module_key); next++)
        last = next->size ? next : last;
    const struct image_segment *segment = image_segment_at(evidence->image, first->address);
    uint64_t start = before > symbols->code.items ? before[-1].address + before[-1].size : 0;
    start = MIN(MAX(start, segment->address), first->address);
    if (first->address - start > MAX_REGION_BYTES)
        start = first->address - MAX_REGION_BYTES;
    struct region *region = region_create(evidence, EVIDENCE_SYMBOL, start, last->address + last->size);
    region->certain_address = first->address;
    if (region->end_address - start <= INT32_MAX && learn_from_symbol(region, member->name))
        find_procedures(region);
    return region;
}

static struct region *find_kept(const struct regions *regions, enum name_evidence source, uint64_t address)
{
    const __typeof__(*regions->by_source) *kept = &regions->by_source[source];
    size_t rank = COUNT_AT_MOST(kept->items, kept->count, start_address, address);
    return rank && address < kept->items[rank - 1].region->end_address ? kept->items[rank - 1].region : NULL;
}

static struct region *keep(struct regions *regions, struct region *region)
{
    if (regions->procedure_count > MAX_KEPT_PROCEDURES)
        regions_deinit(regions);
    regions->procedure_count += region->procedures.count + 1;
    __typeof__(*regions->by_source) *kept = &regions->by_source[region->source];
    size_t rank = COUNT_AT_MOST(kept->items, kept->count, start_address, region->start_address);
    VEC_INSERT(kept, rank, ((struct region_slot){region->start_address, region}));
    return region;
}

static struct region *find_by_ipe(struct regions *regions, struct evidence *evidence, uint64_t address)
{
    struct ipe *ipe = evidence_ipe(evidence);
    size_t rank = ipe ? ipe_rank(ipe, address) : 0;
    if (!rank)
        return NULL;
    return find_kept(regions, EVIDENCE_IPE, ipe_address(ipe, rank - 1))
               ?: keep(regions, region_from_ipe(evidence, ipe, rank - 1));
}

static struct region *find_by_dwarf(struct regions *regions, struct evidence *evidence, uint64_t address)
{
    struct region *region = find_kept(regions, EVIDENCE_DWARF, address);
    struct dwarf_unit unit;
    if (region || !evidence_dwarf(evidence) || !dwarf_reader_unit_at(evidence->dwarf, address, &unit) || !unit.haskell)
        return region;
    return keep(regions, region_from_dwarf(evidence, &unit));
}

static struct region *find_by_symbols(struct regions *regions, struct evidence *evidence, uint64_t address)
{
    const struct symbol_table *symbols = evidence_symbols(evidence);
    const struct symbol *member = symbol_table_covering(symbols, address) ?: next_sized_symbol(symbols, address);
    if (!member || !member->module_key)
        return NULL;
    return find_kept(regions, EVIDENCE_SYMBOL, member->address) ?: keep(regions, region_from_symbols(evidence, member));
}

struct region *regions_find(struct regions *regions, struct evidence *evidence, uint64_t address, uint32_t *procedure)
{
    static struct region *(*const finders[])(struct regions *, struct evidence *,
                                             uint64_t) = {find_by_ipe, find_by_dwarf, find_by_symbols};
    for (size_t i = 0; i < ARRAY_LENGTH(finders); i++) {
        struct region *region = finders[i](regions, evidence, address);
        *procedure = region ? region_procedure_at(region, address) : NO_PROCEDURE;
        if (*procedure != NO_PROCEDURE)
            return region;
    }
    return NULL;
}
