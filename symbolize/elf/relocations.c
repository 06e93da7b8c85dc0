#include "symbolize/elf/relocations.h"

enum {
    WORD = 8,
    MAX_TABLES = 4,          /* .rela.dyn and .rela.plt are the usual two */
    TABLE_SHIFT = 30,        /* a slot holds its table's number above its index in that table, plus one */
    RELEASE_EVERY = 1 << 17, /* relocations */
};

struct relocation_table {
    struct cursor entries, symbols;
    size_t names_section;
};

struct relocations {
    const struct image *image;
    bool indexed;
    struct relocation_table tables[MAX_TABLES];
    uint32_t table_count;
    uint64_t first_word, word_count; /* of the writable part of the file */
    uint32_t *slots;                 /* for each such word: its relocation, or 0 */
};

struct relocations *relocations_create(const struct image *image)
{
    struct relocations *relocations = xcalloc(1, sizeof(*relocations));
    relocations->image = image;
    return relocations;
}

void relocations_destroy(struct relocations *relocations)
{
    if (relocations)
        free(relocations->slots);
    free(relocations);
}

static struct cursor section_bytes(const struct image *image, const GElf_Shdr *header)
{
    if (header->sh_offset > image->length)
        return cursor_over(NULL, 0);
    return cursor_over(image->bytes + header->sh_offset, MIN(header->sh_size, image->length - header->sh_offset));
}

static uint32_t *slot_of(const struct relocations *relocations, uint64_t address)
{
    const struct image_segment *segment = image_segment_at(relocations->image, address);
    if (!segment || address % WORD)
        return NULL;
    uint64_t word = (segment->file_offset + (address - segment->address)) / WORD - relocations->first_word;
    return word < relocations->word_count ? &relocations->slots[word] : NULL;
}

static void allocate_slots(struct relocations *relocations)
{
    uint64_t start = UINT64_MAX, end = 0;
    VEC_FOR_EACH (segment, &relocations->image->segments)
        if (segment->writable) {
            start = MIN(start, segment->file_offset);
            end = MAX(end, segment->file_offset + segment->file_bytes);
        }
    if (start >= end)
        return;
    relocations->first_word = start / WORD;
    relocations->word_count = end / WORD - start / WORD;
    relocations->slots = xcalloc(relocations->word_count + 1, sizeof(*relocations->slots));
}

static void index_table(struct relocations *relocations, const GElf_Shdr *header)
{
    const struct image *image = relocations->image;
    struct relocation_table *table = &relocations->tables[relocations->table_count];
    table->entries = section_bytes(image, header);
    if (header->sh_link < image->sections.count) {
        table->symbols = section_bytes(image, &image->sections.items[header->sh_link].header);
        table->names_section = image->sections.items[header->sh_link].header.sh_link;
    }
    struct cursor cursor = table->entries;
    Elf64_Rela entry;
    for (uint32_t i = 1; i < 1U << TABLE_SHIFT && CURSOR_READ(&cursor, &entry); i++) {
        uint32_t *slot = slot_of(relocations, entry.r_offset);
        if (slot)
            *slot = relocations->table_count << TABLE_SHIFT | i;
        if (i % RELEASE_EVERY == 0)
            image_release_pages(image, cursor.bytes, cursor.position);
    }
    relocations->table_count++;
}

static void build_index(struct relocations *relocations)
{
    relocations->indexed = true;
    VEC_FOR_EACH (section, &relocations->image->sections) {
        if (section->header.sh_type != SHT_RELA || !(section->header.sh_flags & SHF_ALLOC) ||
            relocations->table_count == MAX_TABLES)
            continue;
        if (!relocations->slots)
            allocate_slots(relocations);
        index_table(relocations, &section->header);
    }
}

static struct pointer_target apply(const struct relocations *relocations, uint32_t slot)
{
    struct relocation_table table = relocations->tables[slot >> TABLE_SHIFT];
    Elf64_Rela entry;
    Elf64_Sym symbol;
    if (!cursor_seek(&table.entries, (slot % (1U << TABLE_SHIFT) - 1) * sizeof(entry)) ||
        !CURSOR_READ(&table.entries, &entry))
        return (struct pointer_target){0};
    if (ELF64_R_TYPE(entry.r_info) == R_X86_64_RELATIVE || ELF64_R_TYPE(entry.r_info) == R_X86_64_IRELATIVE)
        return (struct pointer_target){.address = (uint64_t)entry.r_addend};
    if (!ELF64_R_SYM(entry.r_info) || !cursor_seek(&table.symbols, ELF64_R_SYM(entry.r_info) * sizeof(symbol)) ||
        !CURSOR_READ(&table.symbols, &symbol))
        return (struct pointer_target){0};
    return (struct pointer_target){.address =
                                       symbol.st_shndx == SHN_UNDEF ? 0 : symbol.st_value + (uint64_t)entry.r_addend,
                                   .symbol = elf_strptr(relocations->image->elf, table.names_section, symbol.st_name)};
}

struct pointer_target relocations_target(struct relocations *relocations, uint64_t slot_address)
{
    if (!relocations->indexed)
        build_index(relocations);
    const uint32_t *slot = slot_of(relocations, slot_address);
    if (slot && *slot)
        return apply(relocations, *slot);
    struct cursor cursor = image_cursor(relocations->image, slot_address);
    struct pointer_target target = {0};
    return CURSOR_READ(&cursor, &target.address) ? target : (struct pointer_target){0};
}
