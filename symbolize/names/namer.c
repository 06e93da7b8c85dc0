#include "symbolize/names/namer.h"

#include "symbolize/names/binder.h"
#include "symbolize/names/definitions.h"
#include "symbolize/names/instances.h"
#include "symbolize/names/native.h"
#include "symbolize/names/own_uses.h"
#include "symbolize/names/placement.h"
#include "symbolize/names/source_name.h"
#include "symbolize/names/wording.h"

#include <inttypes.h>

enum {
    MAX_OWNER_DISTANCE_BYTES = 1 << 20, /* from a local closure to its top-level binding */
    MAX_PROCEDURE_BYTES = 1 << 20,
    SLOW_ENTRY_BYTES = 256,
    MAX_FLOATED_STEPS = 2,
};

struct namer {
    struct evidence evidence;
    struct native *native;
    struct regions regions;
    struct placement placement;
    struct own_packages own_packages;
    struct own_uses own_uses;
    char library_package[NAME_CHARS]; /* "" unless the file is named like a Haskell library */
    bool plugin_read, plugin;
};

struct namer *namer_create(const struct image *image, const struct image *debug, const char *path,
                           const struct warnings *warnings)
{
    struct namer *namer = xcalloc(1, sizeof(*namer));
    evidence_init(&namer->evidence, image, debug, path, warnings);
    namer->native = native_create(&namer->evidence);
    encoding_package_of_library(path, namer->library_package);
    return namer;
}

void namer_destroy(struct namer *namer)
{
    if (!namer)
        return;
    regions_deinit(&namer->regions);
    placement_deinit(&namer->placement);
    own_packages_deinit(&namer->own_packages);
    own_uses_deinit(&namer->own_uses);
    native_destroy(namer->native);
    evidence_deinit(&namer->evidence);
    free(namer);
}

static bool needs_ghc_library(const struct image *image)
{
    const struct image_section *dynamic = image_section_named(image, ".dynamic");
    Elf_Data *data = dynamic ? elf_getdata(dynamic->handle, NULL) : NULL;
    GElf_Dyn entry;
    for (int i = 0; data && gelf_getdyn(data, i, &entry); i++) {
        const char *file =
            entry.d_tag == DT_NEEDED ? elf_strptr(image->elf, dynamic->header.sh_link, entry.d_un.d_val) : NULL;
        char package[NAME_CHARS];
        if (file && encoding_package_of_library(file, package) && !strcmp(package, "ghc"))
            return true;
    }
    return false;
}

static bool is_plugin(struct namer *namer)
{
    if (!namer->plugin_read)
        namer->plugin = needs_ghc_library(namer->evidence.image) && evidence_symbols(&namer->evidence)->exports_plugin;
    namer->plugin_read = true;
    return namer->plugin;
}

/* Module.<0x21f3a40 under f>, where the remark is " under f" */
static void locate_in_module(struct strings *strings, uint64_t address, const char *remark, struct name *name)
{
    char place[sizeof(".<0x0123456789abcdef")];
    snprintf(place, sizeof(place), ".<0x%" PRIx64, address);
    name->function = wording_join(strings, name->module, place, remark ?: "", ">", NULL);
    name->flags |= NAME_UNNAMED | (*name->module == '~' ? NAME_GUESS : 0);
}

/* The package of code whose own evidence does not say. */
static const char *find_package(struct namer *namer, const char *module, uint64_t address, struct strings *strings)
{
    if (*namer->library_package)
        return wording_text(strings, namer->library_package, SIZE_MAX);
    if (!strcmp(module, "Main"))
        return "main";
    struct module_guess place;
    placement_find(&namer->placement, &namer->evidence, address, &place);
    return *place.package ? wording_join(strings, "~", place.package, NULL) : "";
}

static void add_locations(struct region *region, uint32_t procedure, uint64_t address, const struct source_name *source,
                          struct strings *strings, struct name *name)
{
    struct location here = debug_facts_location_at(region, procedure, address);
    if (here.file) {
        name->source_file = wording_path(strings, here.file, here.file_length);
        name->line = here.span.line;
        name->column = here.span.column;
        name->end_line = here.span.end_line;
        name->end_column = here.span.end_column;
    }
    /* Methods of different instances share a label, so theirs is the place of their own top-level procedure. */
    bool method = source->path && source->path[path_name_length(source->path)] == '{';
    struct location defined = source->path && !method ? definitions_find(region, source->path) : (struct location){0};
    if (source->inlined && !defined.file)
        defined = here;
    uint32_t owner = region->procedures.items[source->procedure].owner;
    for (uint32_t giver = method && owner != NO_PROCEDURE ? owner : source->procedure; !defined.file;
         giver = source->procedure) {
        struct debug_facts facts;
        debug_facts_of_procedure(region, giver, &facts);
        if (facts.location.own)
            defined = facts.location;
        if (giver == source->procedure)
            break;
    }
    /* DWARF may have lost a private function's name and still have its lines. */
    size_t row_count = 0;
    const struct dwarf_row *rows = defined.file ? NULL : debug_facts_rows(region, source->procedure, &row_count);
    for (size_t i = 0; i < row_count; i++)
        if (region_owns_file(region, rows[i].file, strlen(rows[i].file)) && rows[i].line &&
            (!defined.file || rows[i].line < defined.span.line))
            defined = (struct location){rows[i].file, strlen(rows[i].file), {.line = rows[i].line}, true};
    if (defined.file) {
        name->function_file = wording_path(strings, defined.file, defined.file_length);
        name->function_line = defined.span.line;
    }
}

/* A constructor's table describes it, also where the table is a copy for one use in another module. */
static bool name_constructor(const struct info_table *table, struct strings *strings, struct name *name)
{
    struct module_guess place;
    char constructor[NAME_CHARS];
    if (!place_of_description(table->description, &place, constructor))
        return false;
    name->package = wording_text(strings, place.package, SIZE_MAX);
    name->module = wording_text(strings, place.module, SIZE_MAX);
    name->function =
        wording_join(strings, place.module, ".", constructor + binder_class_prefix_length(constructor), NULL);
    name->flags &= (uint8_t) ~(NAME_GUESS | NAME_UNNAMED);
    return true;
}

static void name_in_region(struct namer *namer, struct region *region, uint32_t index, uint64_t address,
                           struct strings *strings, struct name *name)
{
    const struct procedure *procedure = &region->procedures.items[index];
    struct source_name source = source_name_at(region, index, address);
    struct debug_facts facts;
    debug_facts_of_procedure(region, index, &facts);
    bool certain = source.reached || address >= region->certain_address;
    name->module = wording_join(strings, certain || !*region->module ? "" : "~", region->module, NULL);
    if (!*region->package)
        name->package = find_package(namer, region->module, address, strings);
    else
        name->package = wording_join(strings, certain || *namer->library_package ? "" : "~", region->package, NULL);
    name->type = wording_type(strings, facts.type);
    name->evidence = facts.evidence;
    const char *dot = *region->module ? "." : "";
    uint64_t owner_address = procedure_entry(&region->procedures.items[source.procedure]);
    char path[NAME_CHARS];
    if (source.inlined_path) {
        instances_spell(region, source.inlined_path, path);
        name->inlined = wording_join(strings, region->module, dot, path, NULL);
    }
    instances_spell(region, source.path ?: source.under ?: source.copy ?: "", path);
    if (source.path) {
        name->function = wording_join(strings, source.guess ? "~" : "", region->module, dot, path, NULL);
        name->flags |= source.guess ? NAME_GUESS : 0;
    } else if (*region->module) {
        locate_in_module(strings, owner_address,
                         wording_join(strings,
                                      source.under  ? " under "
                                      : source.copy ? " copy of "
                                                    : "",
                                      path, NULL),
                         name);
    } else {
        wording_locate(strings, namer->evidence.path, owner_address, name);
    }
    if (*facts.raw) {
        name->raw = wording_join(strings, region->module, dot, facts.raw, NULL);
    } else {
        struct name located = *name;
        locate_in_module(strings, procedure_entry(procedure), NULL, &located);
        name->raw = located.function;
    }
    if (region->source != EVIDENCE_SYMBOL)
        add_locations(region, index, address, &source, strings, name);
    struct info_table table;
    if (closure_is_constructor(procedure->type) &&
        info_table_at(namer->evidence.image, procedure_entry(procedure), &table))
        name_constructor(&table, strings, name);
}

static bool previous_procedure(struct namer *namer, uint64_t address, struct info_table *table)
{
    uint64_t floor =
        MAX(native_gap_start(namer->native, address), address - MIN(address, (uint64_t)MAX_PROCEDURE_BYTES));
    for (table->entry_address = address + 1;
         info_table_previous(namer->evidence.image, floor, table->entry_address - 1, table);)
        if (!closure_is_continuation(table->type))
            return true;
    return false;
}

/* The table of the procedure at `address`, where no region holds it. */
static bool find_stray(struct namer *namer, uint64_t address, struct info_table *table, struct procedure_extent *extent)
{
    const struct image *image = namer->evidence.image;
    if (address > INT64_MAX)
        return false;
    /* The address may lie in a table, or in the slow entry before it. */
    bool ahead = info_table_next(image, address + 1, address + SLOW_ENTRY_BYTES, table) &&
                 !closure_is_continuation(table->type) &&
                 MIN(table->start_address, table->slow_entry_address ?: UINT64_MAX) <= address;
    if (!ahead && !previous_procedure(namer, address, table))
        return false;
    uint64_t end = MIN(procedure_end(&namer->evidence, table->entry_address),
                       native_next_function(namer->native, table->entry_address));
    *extent = (struct procedure_extent){table->start_address, table->entry_address, end, table->type};
    return address < end;
}

static uint64_t stray_owner(struct namer *namer, struct info_table table)
{
    uint64_t entry_address = table.entry_address, limit = entry_address + MAX_OWNER_DISTANCE_BYTES;
    while (closure_is_local(table.type) || closure_is_continuation(table.type))
        if (!info_table_next(namer->evidence.image, table.entry_address + 1, limit, &table))
            return entry_address;
    evidence_touch_addresses(&namer->evidence, entry_address, table.entry_address);
    return table.type == CLOSURE_FUN_STATIC || table.type == CLOSURE_THUNK_STATIC ? table.entry_address : entry_address;
}

static void name_stray(struct namer *namer, const struct info_table *table, struct strings *strings, struct name *name)
{
    struct module_guess place;
    name->evidence = EVIDENCE_CONSTRUCTOR;
    if (name_constructor(table, strings, name)) {
        name->raw = name->function;
        return;
    }
    uint64_t owner_address = stray_owner(namer, *table);
    placement_find(&namer->placement, &namer->evidence, owner_address, &place);
    name->package = find_package(namer, "", owner_address, strings);
    wording_locate(strings, namer->evidence.path, owner_address, name);
    if (*place.module) {
        name->module = wording_join(strings, "~", place.module, NULL);
        locate_in_module(strings, owner_address, NULL, name);
    } else if (*name->package == '~') {
        wording_locate(strings, name->package, owner_address, name);
        name->flags |= NAME_GUESS;
    }
    struct name located = *name;
    wording_locate(strings, namer->evidence.path, table->entry_address, &located);
    name->raw = located.raw;
    if (!*place.package)
        name->evidence = EVIDENCE_RECOVERED;
}

/* False if no procedure is known at the address, and then the name only locates it. */
static bool describe(struct namer *namer, uint64_t address, struct strings *strings, struct name *name,
                     struct procedure_extent *extent)
{
    *name = NAME_EMPTY;
    evidence_touch_addresses(&namer->evidence, address, address + 1);
    const struct image_segment *segment = image_segment_at(namer->evidence.image, address);
    bool code = segment && segment->executable, known = true;
    struct region *region;
    struct info_table table;
    uint32_t index;
    if (code && native_name(namer->native, address, strings, name, extent)) {
        if (!*name->package && *namer->library_package)
            name->package = wording_text(strings, namer->library_package, SIZE_MAX);
    } else if (code && (region = regions_find(&namer->regions, &namer->evidence, address, &index))) {
        const struct procedure *procedure = &region->procedures.items[index];
        *extent = (struct procedure_extent){procedure->start_address, procedure_entry(procedure),
                                            procedure->start_address + procedure->bytes, procedure->type};
        name_in_region(namer, region, index, address, strings, name);
        name->closure_type = extent->closure_type;
    } else if (code && find_stray(namer, address, &table, extent)) {
        name_stray(namer, &table, strings, name);
        name->closure_type = extent->closure_type;
    } else {
        /* Code without call-frame information is at least one frame for each stretch between known functions. */
        uint64_t start = code ? MAX(native_gap_start(namer->native, address), segment->address) : address;
        *extent = (struct procedure_extent){start, start, address + 1, 0};
        wording_locate(strings, namer->evidence.path, start, name);
        name->kind = NAME_C;
        known = false;
    }
    name->procedure_address = extent->entry_address;
    if (name->kind != NAME_RTS && is_plugin(namer))
        name->flags |= NAME_PLUGIN;
    if (name->kind == NAME_HASKELL &&
        (name->flags & NAME_PLUGIN || own_packages_include(&namer->own_packages, &namer->evidence, name->package)))
        name->flags |= NAME_OWN;
    return known;
}

void namer_name(struct namer *namer, uint64_t address, struct strings *strings, struct name *name)
{
    struct procedure_extent extent;
    describe(namer, address, strings, name, &extent);
    struct dwarf_unit unit;
    if (*name->source_file && *name->source_file != '/' && namer->evidence.dwarf &&
        dwarf_reader_unit_at(namer->evidence.dwarf, address, &unit) && *unit.directory == '/')
        name->compile_directory = wording_path(strings, unit.directory, SIZE_MAX);
}

struct code_range namer_module(struct namer *namer, uint64_t address, struct strings *strings, struct name *name)
{
    struct procedure_extent extent;
    describe(namer, address, strings, name, &extent);
    uint32_t index;
    const struct region *region =
        name->kind == NAME_HASKELL ? regions_find(&namer->regions, &namer->evidence, address, &index) : NULL;
    if (region && address >= region->certain_address && address < region->end_address && *region->package &&
        !strcmp(name->module, region->module))
        return (struct code_range){MAX(region->start_address, region->certain_address), region->end_address};
    return (struct code_range){MIN(extent.start_address, address), MAX(extent.end_address, address + 1)};
}

/* `used` is the name of `address`. */
static uint64_t find_own_user(struct namer *namer, uint64_t address, const struct name *used, int steps_left,
                              struct strings *strings)
{
    uint64_t places[OWN_USES_MOST], found = 0;
    size_t count = own_uses_find(&namer->own_uses,
                                 &(struct own_uses_input){&namer->regions, &namer->evidence, &namer->own_packages},
                                 address, !(used->flags & NAME_OWN), places);
    SCOPED_FREE char *only = NULL;
    for (size_t i = 0; i < count; i++) {
        struct name user;
        namer_name(namer, places[i], strings, &user);
        /* Recursion says nothing, and every entry loads its own closure in case it must wait for the collector. */
        if (user.procedure_address == used->procedure_address)
            continue;
        /* A constant that GHC floated out of a function has no source line, and belongs to whoever uses it. */
        bool floated = !user.line && user.evidence != EVIDENCE_SYMBOL && user.closure_type == CLOSURE_THUNK_STATIC;
        uint64_t further = floated && steps_left ? find_own_user(namer, places[i], &user, steps_left - 1, strings) : 0;
        if (further)
            namer_name(namer, further, strings, &user);
        user = name_as_inlined(&user);
        SCOPED_FREE char *function = name_top_level(&user);
        if (only && strcmp(only + (*only == '~'), function + (*function == '~')) != 0)
            return 0;
        if (!only)
            only = TAKE_POINTER(function);
        found = further ?: places[i];
    }
    return found;
}

uint64_t namer_own_user(struct namer *namer, uint64_t address)
{
    if (!own_packages_exist(&namer->own_packages, &namer->evidence))
        return 0;
    SCOPED(strings_deinit) struct strings strings = {0};
    struct name used;
    namer_name(namer, address, &strings, &used);
    bool is_entry = used.closure_type == CLOSURE_FUN_STATIC && used.procedure_address == address;
    return used.kind == NAME_HASKELL && (is_entry || !(used.flags & NAME_OWN))
               ? find_own_user(namer, address, &used, MAX_FLOATED_STEPS, &strings)
               : 0;
}

uint64_t namer_own_range(struct namer *namer, struct code_range *range)
{
    struct own_uses *uses = &namer->own_uses;
    own_uses_gather(uses, &(struct own_uses_input){&namer->regions, &namer->evidence, &namer->own_packages});
    *range = (struct code_range){uses->start_address, uses->end_address};
    bool all_own = is_plugin(namer);
    /* A stripped program has own code whose place is only guessed. */
    bool unplaced = !uses->own_bytes && namer->evidence.image->entry_address && !*namer->library_package &&
                    own_packages_exist(&namer->own_packages, &namer->evidence);
    if (!all_own && !unplaced)
        return uses->own_bytes;
    VEC_FOR_EACH (segment, &namer->evidence.image->segments)
        if (segment->executable)
            *range = (struct code_range){segment->address, segment->address + segment->file_bytes};
    return all_own ? range->end_address - range->start_address : 0;
}

bool namer_ipe_entry(struct namer *namer, uint64_t address, struct ipe_entry *entry)
{
    struct ipe *ipe = evidence_ipe(&namer->evidence);
    return ipe && ipe_find(ipe, address, entry);
}

bool namer_procedure_at(struct namer *namer, uint64_t address, struct procedure_extent *procedure)
{
    SCOPED(strings_deinit) struct strings strings = {0};
    struct name name;
    return describe(namer, address, &strings, &name, procedure);
}

uint64_t namer_next_point(struct namer *namer, uint64_t address, bool return_points)
{
    const struct image *image = namer->evidence.image;
    const struct symbol_table *symbols = evidence_symbols(&namer->evidence);
    size_t rank = symbol_table_rank(symbols, address);
    while (rank < symbols->code.count && !symbols->code.items[rank].size)
        rank++;
    uint64_t next = MIN(rank < symbols->code.count ? symbols->code.items[rank].address : UINT64_MAX,
                        native_next_function(namer->native, address));
    VEC_FOR_EACH (segment, &image->segments) {
        uint64_t from = MAX(address + 1, segment->address);
        if (address == UINT64_MAX || !segment->executable || from - segment->address >= segment->file_bytes)
            continue;
        for (struct info_table table = {.entry_address = from - 1};
             info_table_next(image, table.entry_address + 1, next, &table);)
            if (return_points || !closure_is_continuation(table.type))
                next = table.entry_address;
    }
    return next == UINT64_MAX ? 0 : next;
}

/* The end of the region at `address` if its module is not the one that `function` starts with; otherwise 0. */
static uint64_t end_of_other_module(struct namer *namer, uint64_t address, const char *function)
{
    uint32_t index;
    const struct region *region = regions_find(&namer->regions, &namer->evidence, address, &index);
    if (!region || !*region->module)
        return 0;
    function += *function == '~';
    size_t length = strlen(region->module);
    if (!strncmp(function, region->module, length) && function[length] == '.')
        return 0;
    return region->source == EVIDENCE_SYMBOL && address < region->certain_address
               ? procedure_entry(&region->procedures.items[index]) + 1
               : region->end_address;
}

void namer_procedures_of(struct namer *namer, const char *function, procedure_extents *procedures)
{
    /* A name that holds an address has its procedures just below that. */
    const char *place = strstr(function, "<0x");
    uint64_t last = place ? strtoull(place + 1, NULL, 16) : UINT64_MAX;
    uint64_t address = place ? last - MIN(last, (uint64_t)MAX_OWNER_DISTANCE_BYTES) : 0;
    SCOPED(strings_deinit) struct strings strings = {0};
    while ((address = namer_next_point(namer, address, false)) && address <= last) {
        uint64_t end_address = end_of_other_module(namer, address, function);
        struct name name;
        struct procedure_extent extent;
        if (end_address)
            address = MAX(address, end_address - 1);
        else if (describe(namer, address, &strings, &name, &extent) && extent.entry_address == address &&
                 !strcmp(name.function, function))
            VEC_PUSH(procedures, extent);
    }
}
