#include "symbolize/names/native.h"

#include "symbolize/elf/binutils.h"
#include "symbolize/elf/encoding.h"
#include "symbolize/elf/fde_index.h"
#include "symbolize/elf/info_table.h"
#include "symbolize/names/variants.h"
#include "symbolize/names/wording.h"
#include "symbolize/rts/detect.h"
#include "symbolize/rts/routine_names.h"
#include "symbolize/x86_64/idioms.h"

enum {
    PLT_STUB_BYTES = 16,
    /* libbfd reads every dynamic symbol and relocation to name the stubs, which in a large library costs 100 MB. */
    MAX_BINUTILS_RELOCATION_BYTES = 256 << 10,
    MAX_CMM_ROUTINE_BYTES = 16 << 10,
    FRAME_CODE_BYTES = 8, /* this much after a frame's table is surely its own code */
};

struct native {
    struct evidence *evidence;
    bool runtime_read, functions_read, stubs_read;
    bool runtime_library;
    struct rts_code *runtime;
    struct routine_names *routines;
    struct fde_index functions;
    struct variants variants;
    struct strings stub_names;
    struct map stubs; /* by address: its name */
};

struct native *native_create(struct evidence *evidence)
{
    struct native *native = xcalloc(1, sizeof(*native));
    native->evidence = evidence;
    return native;
}

void native_destroy(struct native *native)
{
    routine_names_destroy(native->routines);
    if (native->runtime)
        rts_code_destroy(native->runtime);
    fde_index_deinit(&native->functions);
    variants_deinit(&native->variants);
    strings_deinit(&native->stub_names);
    map_deinit(&native->stubs);
    free(native);
}

static const struct rts_code *runtime_of(struct native *native)
{
    if (!native->runtime_read) {
        native->runtime = rts_code_create(native->evidence->image);
        native->runtime_library = rts_is_own_library(native->evidence->image);
    }
    native->runtime_read = true;
    return native->runtime;
}

/* Only for a file that has a runtime. */
static const struct routine_names *routines_of(struct native *native)
{
    if (!native->routines)
        native->routines = routine_names_create(native->runtime, native->evidence->relocations);
    return native->routines;
}

static const struct fde_index *functions_of(struct native *native)
{
    if (!native->functions_read)
        fde_index_init(&native->functions, native->evidence->image, NULL, NULL);
    native->functions_read = true;
    return &native->functions;
}

static struct address_range gap_at(struct native *native, uint64_t address)
{
    struct address_range gap = {0, UINT64_MAX};
    fde_index_clip_to_gap(functions_of(native), address, &gap);
    return gap;
}

uint64_t native_gap_start(struct native *native, uint64_t address)
{
    return gap_at(native, address).start;
}

uint64_t native_next_function(struct native *native, uint64_t address)
{
    const struct fde_index *index = functions_of(native);
    size_t rank = COUNT_AT_MOST(index->ranges.items, index->ranges.count, start, address);
    return rank < index->ranges.count ? index->ranges.items[rank].start : UINT64_MAX;
}

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static bool is_frame(unsigned type)
{
    return (type >= CLOSURE_RET_BCO && type <= CLOSURE_STOP_FRAME) ||
           (type >= CLOSURE_ATOMICALLY_FRAME && type <= CLOSURE_CATCH_STM_FRAME) || type == CLOSURE_ANN_FRAME;
}

/* The runtime's frames are plumbing, except for the few that tell the programmer something. */
static void mark_frame(struct name *name)
{
    const char *marker = name->closure_type == CLOSURE_CATCH_FRAME || name->closure_type == CLOSURE_CATCH_STM_FRAME
                             ? "[catch]"
                         : name->closure_type == CLOSURE_ATOMICALLY_FRAME ? "[atomically]"
                         : name->closure_type == CLOSURE_ANN_FRAME        ? "[annotation]"
                         : name->closure_type == CLOSURE_RET_BCO          ? "[bytecode]"
                                                                          : NULL;
    if (marker) {
        name->function = marker;
        name->kind = NAME_MARKER;
        name->flags = 0;
    } else if (is_frame(name->closure_type)) {
        name->flags |= NAME_PLUMBING;
    }
}

static bool is_plumbing(const char *symbol)
{
    static const char *const starts[] = {
        "stg_ap_",      "stg_sel_", "stg_gc_",       "__stg_gc_",     "stg_ret_",          "stg_PAP",
        "stg_AP",       "stg_IND",  "stg_BLACKHOLE", "stg_stk_save_", "stg_CAF_BLACKHOLE", "__stg_EAGER_BLACKHOLE",
        "stg_WHITEHOLE"};
    for (size_t i = 0; i < ARRAY_LENGTH(starts); i++)
        if (starts_with(symbol, starts[i]))
            return true;
    return false;
}

static void mark_runtime(struct name *name)
{
    name->kind = NAME_RTS;
    name->package = "rts";
}

static void name_cmm_symbol(const char *symbol, struct strings *strings, struct name *name)
{
    char text[NAME_CHARS];
    const char *suffix = strrchr(symbol, '_');
    name_copy(text, symbol, suffix && !strcmp(suffix, "_info") ? (size_t)(suffix - symbol) : SIZE_MAX);
    size_t length = strlen(text);
    if (length > 2 && !strcmp(text + length - 2, "zh"))
        memcpy(text + length - 2, "#", sizeof("#"));
    name->function = wording_text(strings, text, SIZE_MAX);
    name->flags = is_plumbing(symbol) ? NAME_PLUMBING : 0;
    mark_runtime(name);
    mark_frame(name);
}

/* Without the version, and the suffix of a part or a clone: "evacuate.cold", "memcpy@GLIBC_2.2.5". */
static const char *c_function_name(const char *symbol, struct strings *strings)
{
    static const char *const suffixes[] = {".cold", ".part.", ".isra.", ".constprop.", ".lto_priv.", ".llvm.", "@"};
    SCOPED_FREE char *text = xstrdup(symbol);
    for (size_t i = 0; i < ARRAY_LENGTH(suffixes); i++) {
        char *suffix = strstr(text + 1, suffixes[i]);
        if (suffix)
            *suffix = 0;
    }
    SCOPED_FREE char *demangled = binutils_demangle(text);
    return wording_text(strings, demangled ?: text, SIZE_MAX);
}

static void add_lines(struct native *native, uint64_t address, struct strings *strings, struct name *name)
{
    struct evidence *evidence = native->evidence;
    /* Distributions compress the C library's debug data, and its lines are not worth a tenth of a second. */
    if (!evidence->dwarf_read && dwarf_reader_is_dear(evidence->debug ?: evidence->image))
        return;
    struct dwarf_reader *dwarf = evidence_dwarf(evidence);
    struct dwarf_row row;
    if (dwarf && dwarf_reader_row_at(dwarf, address, &row)) {
        name->source_file = wording_text(strings, row.file, SIZE_MAX);
        name->line = row.line;
        name->column = row.column;
    }
    if (dwarf && dwarf_reader_definition_at(dwarf, name->procedure_address, &row)) {
        name->function_file = wording_text(strings, row.file, SIZE_MAX);
        name->function_line = row.line;
    }
}

/* A C function can be called Foo_get_info too, but has no table before it. */
static bool is_haskell(const struct image *image, const struct symbol *symbol)
{
    struct info_table table;
    struct haskell_symbol parts;
    if (info_table_at(image, symbol->address, &table))
        return !is_frame(table.type) && table.type <= CLOSURE_THUNK_SELECTOR &&
               encoding_parse_symbol(symbol->name, &parts);
    return encoding_parse_symbol(symbol->name, &parts) && parts.role == SYMBOL_SLOW_ENTRY;
}

static void name_symbol(struct native *native, const struct symbol *symbol, struct strings *strings, struct name *name,
                        struct procedure_extent *procedure)
{
    struct info_table table;
    if (!info_table_at(native->evidence->image, symbol->address, &table))
        table = (struct info_table){.start_address = symbol->address};
    *procedure =
        (struct procedure_extent){table.start_address, symbol->address, symbol->address + symbol->size, table.type};
    name->raw = wording_text(strings, symbol->name, SIZE_MAX);
    name->evidence = EVIDENCE_SYMBOL;
    name->closure_type = table.type;
    const struct rts_code *runtime = runtime_of(native);
    if (starts_with(symbol->name, "stg_") || starts_with(symbol->name, "__stg_")) {
        name_cmm_symbol(symbol->name, strings, name);
        return;
    }
    name->function = c_function_name(symbol->name, strings);
    if (native->runtime_library || (runtime && rts_code_routine(runtime, symbol->address).role != ROLE_OTHER))
        mark_runtime(name);
}

static void add_stub(void *context, uint64_t address, const char *text)
{
    struct native *native = context;
    if (!starts_with(text, "*ABS*"))
        *map_upsert(&native->stubs, address, NULL) =
            strings_intern_length(&native->stub_names, text, strcspn(text, "@"));
}

/* The symbol that a stub jumps to. */
static const char *stub_symbol(struct native *native, uint64_t start_address, uint64_t bytes)
{
    uint64_t slot_address;
    if (!idiom_stub_slot(native->evidence->image, start_address, bytes, &slot_address))
        return NULL;
    struct pointer_target target = relocations_target(native->evidence->relocations, slot_address);
    const struct symbol *resolver = symbol_table_at(evidence_symbols(native->evidence), target.address);
    return target.symbol ?: resolver ? resolver->name : NULL;
}

static const struct image_section *plt_at(const struct image *image, uint64_t address)
{
    VEC_FOR_EACH (section, &image->sections)
        if (address - section->header.sh_addr < section->header.sh_size && (section->header.sh_flags & SHF_EXECINSTR))
            return starts_with(section->name, ".plt") || starts_with(section->name, ".iplt") ? section : NULL;
    return NULL;
}

static void name_stub(struct native *native, const GElf_Shdr *plt, uint64_t address, struct strings *strings,
                      struct name *name, struct procedure_extent *procedure)
{
    const struct image *image = native->evidence->image;
    const struct image_section *relocations = image_section_named(image, ".rela.dyn");
    if (!native->stubs_read && (!relocations || relocations->header.sh_size <= MAX_BINUTILS_RELOCATION_BYTES))
        binutils_each_plt_stub(image, add_stub, native);
    native->stubs_read = true;
    uint64_t bytes = plt->sh_entsize == PLT_STUB_BYTES / 2 ? PLT_STUB_BYTES / 2 : PLT_STUB_BYTES;
    uint64_t start = address - (address - plt->sh_addr) % bytes;
    *procedure = (struct procedure_extent){start, start, start + bytes, 0};
    const uint64_t *known = map_find(&native->stubs, start);
    const char *target =
        known ? strings_text(&native->stub_names, (uint32_t)*known) : stub_symbol(native, start, bytes);
    if (!target || !*target) {
        wording_locate(strings, native->evidence->path, start, name);
        return;
    }
    name->function = wording_join(strings, c_function_name(target, strings), "@plt", NULL);
    name->raw = wording_join(strings, target, "@plt", NULL);
    name->evidence = EVIDENCE_CODE;
}

static bool name_variant(struct native *native, uint64_t entry_address, struct strings *strings, struct name *name)
{
    bool shared;
    const struct symbol *resolver = variants_resolver(&native->variants, native->evidence->image,
                                                      evidence_symbols(native->evidence), entry_address, &shared);
    if (!resolver)
        return false;
    name->function = name->raw =
        wording_join(strings, shared ? "~" : "", c_function_name(resolver->name, strings), NULL);
    name->flags |= shared ? NAME_GUESS : 0;
    name->evidence = EVIDENCE_CODE;
    return true;
}

static void name_unnamed_function(struct native *native, struct address_range range, struct strings *strings,
                                  struct name *name, struct procedure_extent *procedure)
{
    *procedure = (struct procedure_extent){range.start, range.start, range.end, 0};
    const struct rts_code *runtime = runtime_of(native);
    struct rts_routine routine = runtime ? rts_code_routine(runtime, range.start) : (struct rts_routine){0};
    const struct symbol *label = symbol_table_at(evidence_symbols(native->evidence), range.start);
    struct named_routine known;
    if (label) { /* assembly often gives no size */
        name->function = c_function_name(label->name, strings);
        name->raw = wording_text(strings, label->name, SIZE_MAX);
        name->evidence = EVIDENCE_SYMBOL;
    } else if (routine.role && routine_names_find(routines_of(native), range.start, &known) && known.symbol) {
        name->function = name->raw = wording_text(strings, known.symbol, SIZE_MAX);
        name->evidence = EVIDENCE_CODE;
    } else if (!name_variant(native, range.start, strings, name)) {
        wording_locate(strings, native->evidence->path, range.start, name);
    }
    if (routine.role != ROLE_OTHER || native->runtime_library)
        mark_runtime(name);
}

/* Cmm that was not divided into routines: what lies between the symbols and functions around it. */
static struct named_routine stretch_of_cmm(struct native *native, uint64_t address)
{
    const struct image *image = native->evidence->image;
    const struct symbol_table *symbols = evidence_symbols(native->evidence);
    struct address_range range = gap_at(native, address);
    size_t rank = symbol_table_rank(symbols, address);
    if (rank)
        range.start =
            MAX(range.start, MIN(symbols->code.items[rank - 1].address + symbols->code.items[rank - 1].size, address));
    if (rank < symbols->code.count)
        range.end = MIN(range.end, symbols->code.items[rank].address);
    range.start = MAX(range.start, address - MIN(address, (uint64_t)MAX_CMM_ROUTINE_BYTES));
    range.end = MIN(range.end, address + MAX_CMM_ROUTINE_BYTES);
    struct info_table table, next;
    if (!info_table_previous(image, range.start, address, &table))
        table = (struct info_table){.start_address = range.start, .entry_address = range.start};
    if (info_table_next(image, address + 1, range.end, &next))
        range.end = MAX(next.start_address, address + 1);
    /* Many routines have no table, so one that lies further back says nothing of this code. */
    if (address - table.entry_address >= FRAME_CODE_BYTES)
        table.type = 0;
    return (struct named_routine){.table = table, .end_address = range.end};
}

static void name_unnamed_cmm(struct native *native, uint64_t address, struct strings *strings, struct name *name,
                             struct procedure_extent *procedure)
{
    struct named_routine routine;
    if (!routine_names_find(routines_of(native), address, &routine))
        routine = stretch_of_cmm(native, address);
    const struct info_table *table = &routine.table;
    *procedure =
        (struct procedure_extent){table->start_address, table->entry_address, routine.end_address, table->type};
    name->closure_type = table->type;
    if (routine.symbol) {
        name->raw = wording_text(strings, routine.symbol, SIZE_MAX);
        name->evidence = EVIDENCE_CODE;
        name_cmm_symbol(routine.symbol, strings, name);
        return;
    }
    wording_locate(strings, native->evidence->path, table->entry_address, name);
    name->evidence = table->type ? EVIDENCE_RECOVERED : EVIDENCE_NONE;
    mark_runtime(name);
    mark_frame(name);
}

bool native_name(struct native *native, uint64_t address, struct strings *strings, struct name *name,
                 struct procedure_extent *procedure)
{
    struct evidence *evidence = native->evidence;
    const struct symbol *symbol = symbol_table_covering(evidence_symbols(evidence), address);
    if (symbol) {
        evidence_touch(evidence, symbol->name);
        if (is_haskell(evidence->image, symbol))
            return false;
    }
    const struct image_section *plt = symbol ? NULL : plt_at(evidence->image, address);
    ptrdiff_t function = symbol ? -1 : fde_index_find(functions_of(native), address);
    struct name found = NAME_EMPTY;
    found.kind = NAME_C;
    if (symbol)
        name_symbol(native, symbol, strings, &found, procedure);
    else if (plt)
        name_stub(native, &plt->header, address, strings, &found, procedure);
    else if (function >= 0)
        name_unnamed_function(native, native->functions.ranges.items[function], strings, &found, procedure);
    else if (runtime_of(native) && (native->runtime_library || rts_code_is_cmm(native->runtime, address)))
        name_unnamed_cmm(native, address, strings, &found, procedure);
    else
        return false;
    found.procedure_address = procedure->entry_address;
    if (!plt)
        add_lines(native, address, strings, &found);
    *name = found;
    return true;
}
