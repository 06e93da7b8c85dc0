#include "symbolize/elf/dwarf.h"

#include "base/map.h"
#include "base/sort.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

enum {
    DEAR_BYTES = 1 << 20,
    MAX_SUBPROGRAMS = 1 << 22, /* of a unit */
};

struct unit_run {
    uint64_t start_address, end_address, offset;
};

struct dwarf_reader {
    Dwarf *dwarf;
    VEC(struct unit_run) runs;
    struct map definitions; /* by address: its place in `definition_rows` plus one, or 0 */
    dwarf_rows definition_rows;
    char *path;
    const struct warnings *warnings;
    bool warned;
};

static void warn_once(struct dwarf_reader *reader)
{
    if (!reader->warned)
        warnings_add(reader->warnings, "%s: its DWARF cannot be read (%s), so some of its code has no source names",
                     reader->path, dwarf_errmsg(-1));
    reader->warned = true;
}

/* With split sections each procedure has a range of its own, and those that the linker dropped start near 0. */
static void read_runs(struct dwarf_reader *reader, const struct image *image)
{
    Dwarf_Aranges *ranges;
    size_t count = 0;
    if (dwarf_getaranges(reader->dwarf, &ranges, &count)) {
        warn_once(reader);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct unit_run run;
        Dwarf_Word length;
        if (dwarf_getarangeinfo(dwarf_onearange(ranges, i), &run.start_address, &length, &run.offset) ||
            run.start_address < sizeof(Elf64_Ehdr) || length > INT32_MAX || run.start_address > INT64_MAX)
            continue;
        run.end_address = run.start_address + length;
        struct unit_run *last = reader->runs.count ? &reader->runs.items[reader->runs.count - 1] : NULL;
        if (last && last->offset == run.offset)
            last->end_address = MAX(last->end_address, run.end_address);
        else
            VEC_PUSH(&reader->runs, run);
    }
    image_release_pages(image, image->bytes, image->length);
}

static const struct image_section *info_section(const struct image *image)
{
    const struct image_section *section =
        image_section_named(image, ".debug_info") ?: image_section_named(image, ".zdebug_info");
    return section && section->header.sh_type != SHT_NOBITS ? section : NULL;
}

bool dwarf_reader_is_dear(const struct image *image)
{
    const struct image_section *section = info_section(image);
    return section && section->header.sh_flags & SHF_COMPRESSED && section->header.sh_size >= DEAR_BYTES;
}

struct dwarf_reader *dwarf_reader_create(const struct image *image, const char *path, const struct warnings *warnings)
{
    if (!info_section(image))
        return NULL;
    struct dwarf_reader *reader = xcalloc(1, sizeof(*reader));
    *reader = (struct dwarf_reader){
        .dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL), .path = xstrdup(path), .warnings = warnings};
    if (!reader->dwarf) {
        warn_once(reader);
        dwarf_reader_destroy(reader);
        return NULL;
    }
    read_runs(reader, image);
    return reader;
}

void dwarf_reader_destroy(struct dwarf_reader *reader)
{
    if (!reader)
        return;
    dwarf_end(reader->dwarf);
    free(reader->runs.items);
    map_deinit(&reader->definitions);
    free(reader->definition_rows.items);
    free(reader->path);
    free(reader);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute)) ?: "";
}

static bool unit_die(struct dwarf_reader *reader, uint64_t offset, Dwarf_Die *die)
{
    if (dwarf_offdie(reader->dwarf, offset, die))
        return true;
    warn_once(reader);
    return false;
}

bool dwarf_reader_unit_at(struct dwarf_reader *reader, uint64_t address, struct dwarf_unit *unit)
{
    size_t rank = COUNT_AT_MOST(reader->runs.items, reader->runs.count, start_address, address);
    const struct unit_run *run = rank ? &reader->runs.items[rank - 1] : NULL;
    Dwarf_Die die;
    if (!run || address >= run->end_address || !unit_die(reader, run->offset, &die))
        return false;
    *unit = (struct dwarf_unit){.start_address = run->start_address,
                                .end_address = run->end_address,
                                .offset = run->offset,
                                .file = text_of(&die, DW_AT_name),
                                .directory = text_of(&die, DW_AT_comp_dir),
                                .haskell = dwarf_srclang(&die) == DW_LANG_Haskell};
    return true;
}

static bool in_run(const struct dwarf_unit *unit, uint64_t address, uint64_t slack)
{
    return address + slack >= unit->start_address && address < unit->end_address;
}

void dwarf_reader_subprograms(struct dwarf_reader *reader, const struct dwarf_unit *unit, dwarf_subprograms *found)
{
    Dwarf_Die parent, die;
    if (!unit_die(reader, unit->offset, &parent))
        return;
    int status = dwarf_child(&parent, &die);
    for (size_t i = 0; !status && i < MAX_SUBPROGRAMS; i++, status = dwarf_siblingof(&die, &die)) {
        Dwarf_Addr address;
        if (dwarf_tag(&die) != DW_TAG_subprogram || dwarf_lowpc(&die, &address) || !in_run(unit, address, 1))
            continue;
        const char *linkage_name = text_of(&die, DW_AT_linkage_name);
        VEC_PUSH(found,
                 (struct dwarf_subprogram){address, text_of(&die, DW_AT_name),
                                           *linkage_name ? linkage_name : text_of(&die, DW_AT_MIPS_linkage_name)});
    }
    if (status < 0)
        warn_once(reader);
    VEC_SORT_BY_KEY(found);
}

static bool read_row(Dwarf_Line *line, struct dwarf_row *row)
{
    bool ends_sequence;
    int number, column;
    if (!line || dwarf_lineendsequence(line, &ends_sequence) || ends_sequence || dwarf_lineaddr(line, &row->address) ||
        dwarf_lineno(line, &number) || dwarf_linecol(line, &column) || number <= 0)
        return false;
    row->line = (uint32_t)number;
    row->column = (uint32_t)column;
    row->file = dwarf_linesrc(line, NULL, NULL);
    return row->file;
}

void dwarf_reader_rows(struct dwarf_reader *reader, const struct dwarf_unit *unit, dwarf_rows *found)
{
    enum {
        LONGEST_TABLE_BYTES = 64
    }; /* the first row may be that of an info table, which precedes the range */
    Dwarf_Die die;
    Dwarf_Lines *lines;
    size_t count = 0;
    if (!unit_die(reader, unit->offset, &die) || !dwarf_hasattr(&die, DW_AT_stmt_list))
        return;
    if (dwarf_getsrclines(&die, &lines, &count))
        return; /* a module without a single line has no table */
    for (size_t i = 0; i < count; i++) {
        struct dwarf_row row;
        if (read_row(dwarf_onesrcline(lines, i), &row) && in_run(unit, row.address, LONGEST_TABLE_BYTES))
            VEC_PUSH(found, row);
    }
    VEC_SORT_BY_KEY(found);
}

bool dwarf_reader_row_at(struct dwarf_reader *reader, uint64_t address, struct dwarf_row *row)
{
    struct dwarf_unit unit;
    Dwarf_Die die;
    return dwarf_reader_unit_at(reader, address, &unit) && unit_die(reader, unit.offset, &die) &&
           read_row(dwarf_getsrc_die(&die, address), row);
}

struct definition_search {
    uint64_t address;
    const char *file;
    int line;
};

static int try_function(Dwarf_Die *function, void *context)
{
    struct definition_search *search = context;
    if (dwarf_haspc(function, search->address) <= 0)
        return DWARF_CB_OK;
    if (!dwarf_decl_line(function, &search->line))
        search->file = dwarf_decl_file(function);
    return DWARF_CB_ABORT;
}

bool dwarf_reader_definition_at(struct dwarf_reader *reader, uint64_t address, struct dwarf_row *row)
{
    bool added;
    uint64_t *known = map_upsert(&reader->definitions, address, &added);
    struct dwarf_unit unit;
    Dwarf_Die die;
    if (added && dwarf_reader_unit_at(reader, address, &unit) && !unit.haskell && unit_die(reader, unit.offset, &die)) {
        struct definition_search search = {.address = address};
        dwarf_getfuncs(&die, try_function, &search, 0);
        if (search.file && search.line > 0) {
            VEC_PUSH(&reader->definition_rows, (struct dwarf_row){address, search.file, (uint32_t)search.line, 0});
            *known = reader->definition_rows.count;
        }
    }
    if (*known)
        *row = reader->definition_rows.items[*known - 1];
    return *known;
}
