#include "symbolize/names/debug_facts.h"

#include "symbolize/names/binder.h"
#include "symbolize/names/labels.h"

static struct location location_of_entry(const struct region *region, const struct ipe_entry *entry)
{
    if (!entry->span.line)
        return (struct location){0};
    return (struct location){entry->file, entry->file_length, entry->span,
                             region_owns_file(region, entry->file, entry->file_length)};
}

static struct location location_of_row(const struct region *region, const struct dwarf_row *row)
{
    size_t length = strlen(row->file);
    return (struct location){
        row->file, length, {.line = row->line, .column = row->column}, region_owns_file(region, row->file, length)};
}

const struct dwarf_row *debug_facts_rows(const struct region *region, uint32_t index, size_t *count)
{
    const struct procedure *procedure = &region->procedures.items[index];
    const dwarf_rows *rows = &region->rows;
    size_t first = COUNT_AT_MOST(rows->items, rows->count, address, procedure->start_address - 1);
    *count = COUNT_AT_MOST(rows->items, rows->count, address, procedure->start_address + procedure->bytes - 1) - first;
    return *count ? &rows->items[first] : NULL;
}

/* "sat_s3m7_info" without its suffix. */
static void take_raw(struct debug_facts *facts, const char *text)
{
    const char *suffix = strrchr(text, '_');
    size_t length = suffix && !strcmp(suffix, "_info") ? (size_t)(suffix - text) : strlen(text);
    name_copy(facts->raw, text, length);
}

static bool take_symbol(struct debug_facts *facts, const char *text)
{
    struct haskell_symbol parts;
    if (!encoding_parse_symbol(text, &parts))
        return false;
    name_copy(facts->raw, parts.binder, SIZE_MAX);
    name_copy(facts->binder, parts.binder,
              parts.internal ? binder_length_without_unique(parts.binder, true) : SIZE_MAX);
    binder_strip_field(facts->binder);
    facts->exported = !parts.internal;
    return true;
}

static void take_table_name(const struct region *region, const struct procedure *procedure, const char *table_name,
                            struct debug_facts *facts)
{
    /* Before 9.6 the names of external tables are their symbols. */
    struct haskell_symbol parts;
    if (encoding_parse_symbol(table_name, &parts) && !strcmp(parts.module, region->module) &&
        take_symbol(facts, table_name))
        return;
    take_raw(facts, table_name);
    if (closure_is_constructor(procedure->type)) { /* Name_con, or Name_Module_3_con at a use */
        name_copy(facts->binder, facts->raw, 1 + strcspn(facts->raw + (*facts->raw != 0), "_"));
        return;
    }
    size_t length = binder_length_without_unique(facts->raw, closure_is_local(procedure->type));
    name_copy(facts->binder, facts->raw, length);
    binder_strip_field(facts->binder);
    facts->exported = !facts->raw[length] && !closure_is_local(procedure->type);
}

static void add_ipe(struct region *region, const struct procedure *procedure, struct debug_facts *facts)
{
    struct ipe_entry entry;
    if (!ipe_find(region->evidence->ipe, procedure_entry(procedure), &entry))
        return;
    evidence_touch(region->evidence, entry.table_name);
    facts->evidence = EVIDENCE_IPE;
    facts->type = entry.type;
    facts->location = location_of_entry(region, &entry);
    if (!facts->exported)
        take_table_name(region, procedure, entry.table_name, facts);
    if (!facts->location.own)
        return;
    /* Without a source note, GHC gives the binder's name and the place of that name. */
    facts->located_by_binder =
        binder_has_prefix(entry.label) || (!strcmp(entry.label, facts->binder) && label_may_be_binder(&entry));
    if (!facts->located_by_binder && label_is_note(region, &entry))
        path_of_label(entry.label, facts->label);
}

/* Without a source note, GHC names a subprogram after its first block: L7133701809754965885 or c98q. */
static bool is_block_name(const char *name, bool has_row)
{
    return !has_row || (name[0] == 'L' && name[1] && !name[1 + strspn(name + 1, "0123456789")]);
}

static void add_dwarf(struct region *region, uint32_t index, struct debug_facts *facts)
{
    /* Since 9.2 a subprogram starts one byte before its entry. */
    const struct procedure *procedure = &region->procedures.items[index];
    uint64_t entry_address = procedure_entry(procedure);
    size_t rank = COUNT_AT_MOST(region->subprograms.items, region->subprograms.count, address, entry_address);
    const struct dwarf_subprogram *subprogram = rank ? &region->subprograms.items[rank - 1] : NULL;
    if (!subprogram || entry_address - subprogram->address > 1)
        return;
    facts->evidence = EVIDENCE_DWARF;
    if (!*facts->raw && !take_symbol(facts, subprogram->linkage_name))
        take_raw(facts, subprogram->linkage_name);
    size_t count;
    const struct dwarf_row *rows = debug_facts_rows(region, index, &count);
    for (size_t i = 0; i < count && !facts->location.own; i++) {
        struct location location = location_of_row(region, &rows[i]);
        if (!i || location.own)
            facts->location = location;
    }
    /* The name is that of the entry block's source note, which also gives that block its row. */
    bool has_row = count && rows->address <= entry_address;
    if (!is_block_name(subprogram->name, has_row) && location_of_row(region, rows).own)
        path_of_label(subprogram->name, facts->label);
}

void debug_facts_of_procedure(struct region *region, uint32_t index, struct debug_facts *facts)
{
    const struct procedure *procedure = &region->procedures.items[index];
    facts->raw[0] = facts->binder[0] = facts->label[0] = 0;
    facts->type = "";
    facts->location = (struct location){0};
    facts->exported = facts->located_by_binder = false;
    facts->evidence = EVIDENCE_RECOVERED;
    const struct symbol *symbol = symbol_table_at(evidence_symbols(region->evidence), procedure_entry(procedure));
    /* -fexpose-internal-symbols puts its label before the info table. */
    const struct symbol *before = symbol_table_at(evidence_symbols(region->evidence), procedure->start_address);
    if (!symbol && before && before->name[0] == '_')
        symbol = before;
    if (symbol) {
        evidence_touch(region->evidence, symbol->name);
        if (take_symbol(facts, symbol->name))
            facts->evidence = EVIDENCE_SYMBOL;
    }
    if (region->source == EVIDENCE_IPE)
        add_ipe(region, procedure, facts);
    else if (region->source == EVIDENCE_DWARF)
        add_dwarf(region, index, facts);
}

struct location debug_facts_location_at(struct region *region, uint32_t index, uint64_t address)
{
    const struct procedure *procedure = &region->procedures.items[index];
    if (region->source == EVIDENCE_DWARF) {
        size_t count;
        const struct dwarf_row *rows = debug_facts_rows(region, index, &count);
        size_t rank = COUNT_AT_MOST(rows, count, address, address);
        return rank ? location_of_row(region, &rows[rank - 1]) : (struct location){0};
    }
    if (region->source != EVIDENCE_IPE)
        return (struct location){0};
    struct ipe *ipe = region->evidence->ipe;
    struct ipe_entry entry;
    size_t rank = ipe_rank(ipe, address);
    bool found = rank && ipe_address(ipe, rank - 1) >= procedure_entry(procedure) && ipe_read(ipe, rank - 1, &entry);
    if ((found && entry.span.line) || ipe_find(ipe, procedure_entry(procedure), &entry))
        return location_of_entry(region, &entry);
    return (struct location){0};
}

bool debug_facts_note(struct region *region, size_t number, char path[NAME_CHARS], struct location *location)
{
    struct ipe_entry entry;
    if (!ipe_read(region->evidence->ipe, number, &entry) || !label_is_note(region, &entry))
        return false;
    *location = location_of_entry(region, &entry);
    path_of_label(entry.label, path);
    return *path;
}
