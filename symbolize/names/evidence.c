#include "symbolize/names/evidence.h"

#include "symbolize/elf/encoding.h"

enum {
    GRANULE_SHIFT = 16, /* the kernel maps this much around a fault */
    MAX_TOUCHED_GRANULES = 192,
};

void evidence_init(struct evidence *evidence, const struct image *image, const struct image *debug, const char *path,
                   const struct warnings *warnings)
{
    char package[NAME_CHARS];
    *evidence = (struct evidence){.image = image,
                                  .debug = debug,
                                  .path = xstrdup(path),
                                  .warnings = warnings,
                                  .relocations = relocations_create(image),
                                  .keeps_exports = encoding_package_of_library(path, package)};
}

void evidence_deinit(struct evidence *evidence)
{
    symbol_table_deinit(&evidence->symbols);
    ipe_destroy(evidence->ipe);
    dwarf_reader_destroy(evidence->dwarf);
    relocations_destroy(evidence->relocations);
    relocations_destroy(evidence->debug_relocations);
    map_deinit(&evidence->touched);
    free(evidence->path);
}

const struct symbol_table *evidence_symbols(struct evidence *evidence)
{
    if (!evidence->symbols_read)
        symbol_table_init(&evidence->symbols, evidence->image, evidence->debug);
    evidence->symbols_read = true;
    return &evidence->symbols;
}

struct ipe *evidence_ipe(struct evidence *evidence)
{
    if (evidence->ipe_read)
        return evidence->ipe;
    evidence->ipe_read = true;
    /* The .ipe section can be stripped, and then only an unstripped copy has it. */
    if (evidence->debug && image_section_named(evidence->debug, ".ipe") &&
        !image_section_named(evidence->image, ".ipe")) {
        evidence->debug_relocations = relocations_create(evidence->debug);
        evidence->ipe = ipe_load(evidence->debug, evidence->debug_relocations, evidence->path, evidence->warnings);
    }
    if (!evidence->ipe)
        evidence->ipe = ipe_load(evidence->image, evidence->relocations, evidence->path, evidence->warnings);
    return evidence->ipe;
}

struct dwarf_reader *evidence_dwarf(struct evidence *evidence)
{
    if (evidence->dwarf_read)
        return evidence->dwarf;
    evidence->dwarf_read = true;
    if (evidence->debug)
        evidence->dwarf = dwarf_reader_create(evidence->debug, evidence->path, evidence->warnings);
    if (!evidence->dwarf)
        evidence->dwarf = dwarf_reader_create(evidence->image, evidence->path, evidence->warnings);
    return evidence->dwarf;
}

void evidence_touch(struct evidence *evidence, const void *bytes)
{
    map_upsert(&evidence->touched, (uintptr_t)bytes >> GRANULE_SHIFT, NULL);
    if (evidence->touched.count < MAX_TOUCHED_GRANULES)
        return;
    map_clear(&evidence->touched);
    image_release_pages(evidence->image, evidence->image->bytes, evidence->image->length);
    if (evidence->debug)
        image_release_pages(evidence->debug, evidence->debug->bytes, evidence->debug->length);
}

void evidence_touch_addresses(struct evidence *evidence, uint64_t start_address, uint64_t end_address)
{
    struct cursor cursor = image_cursor(evidence->image, start_address);
    for (size_t offset = 0; offset < MIN(cursor.length, end_address - start_address); offset += 1U << GRANULE_SHIFT)
        evidence_touch(evidence, cursor.bytes + offset);
}
