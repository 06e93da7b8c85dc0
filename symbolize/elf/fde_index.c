#include "symbolize/elf/fde_index.h"

#include "base/map.h"

#include <dwarf.h>
#include <elfutils/libdw.h>

/* A DW_EH_PE value. `cursor_address` is the address of the cursor's first byte. */
static bool read_encoded(struct cursor *cursor, uint64_t cursor_address, uint8_t encoding, uint64_t *value)
{
    uint64_t base = (encoding & 0x70) == DW_EH_PE_pcrel ? cursor_address + cursor->position : 0;
    uint32_t narrow;
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        if (!CURSOR_READ(cursor, value))
            return false;
        break;
    case DW_EH_PE_udata4:
    case DW_EH_PE_sdata4:
        if (!CURSOR_READ(cursor, &narrow))
            return false;
        *value = encoding & DW_EH_PE_signed ? (uint64_t)(int32_t)narrow : narrow;
        break;
    default:
        return false;
    }
    *value += base;
    return true;
}

struct cursor fde_table_bytes(const struct image *image, uint64_t *address)
{
    const struct image_section *section = image_section_named(image, ".eh_frame");
    if (section) {
        struct cursor bytes = image_cursor(image, *address = section->header.sh_addr);
        return cursor_over(bytes.bytes, MIN(bytes.length, section->header.sh_size));
    }
    GElf_Phdr segment;
    for (int i = 0; !image->sections.count && gelf_getphdr(image->elf, i, &segment); i++) {
        struct cursor header = image_cursor(image, segment.p_vaddr);
        uint8_t encodings[4];
        if (segment.p_type == PT_GNU_EH_FRAME && CURSOR_READ(&header, &encodings) &&
            read_encoded(&header, segment.p_vaddr, encodings[1], address))
            return image_cursor(image, *address);
    }
    return cursor_over(NULL, 0);
}

static uint8_t address_encoding(const Dwarf_CIE *cie)
{
    struct cursor data = cursor_over(cie->augmentation_data, cie->augmentation_data_size);
    for (const char *letter = cie->augmentation; *letter; letter++) {
        uint8_t encoding;
        uint64_t personality;
        if (!strchr("RLP", *letter))
            continue;
        if (!CURSOR_READ(&data, &encoding) || (*letter == 'P' && !read_encoded(&data, 0, encoding, &personality)))
            return DW_EH_PE_omit;
        if (*letter == 'R')
            return encoding;
    }
    return DW_EH_PE_absptr;
}

static int compare_ranges(const void *a, const void *b)
{
    return COMPARE(((const struct address_range *)a)->start, ((const struct address_range *)b)->start);
}

void fde_index_init(struct fde_index *index, const struct image *image, const char *marker,
                    struct address_range *marked)
{
    *index = (struct fde_index){0};
    uint64_t table_address = 0;
    struct cursor table = fde_table_bytes(image, &table_address);
    Elf_Data data = {.d_buf = (void *)table.bytes, .d_size = table.length, .d_type = ELF_T_BYTE};
    SCOPED_MAP struct map encodings = {0}; /* by the offset of each CIE */
    Dwarf_CFI_Entry entry;
    for (Dwarf_Off offset = 0, next = 0;
         table.length && !dwarf_next_cfi(image->bytes, &data, true, offset, &next, &entry) && next > offset;
         offset = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            *map_upsert(&encodings, offset, NULL) = address_encoding(&entry.cie);
            continue;
        }
        const uint64_t *encoding = map_find(&encodings, entry.fde.CIE_pointer);
        struct cursor body = cursor_over(entry.fde.start, (size_t)(entry.fde.end - entry.fde.start));
        uint64_t body_address = table_address + (uint64_t)(entry.fde.start - table.bytes), start, length;
        if (!encoding || !read_encoded(&body, body_address, *encoding, &start) ||
            !read_encoded(&body, 0, *encoding & 0x0f, &length) || start + length <= start)
            continue;
        VEC_PUSH(&index->ranges, (struct address_range){start, start + length});
        if (marker && memmem(body.bytes, body.length, marker, strlen(marker))) {
            *marked = (struct address_range){start, start + length};
            marker = NULL;
        }
    }
    VEC_SORT(&index->ranges, compare_ranges);
}

void fde_index_deinit(struct fde_index *index)
{
    VEC_DEINIT(&index->ranges);
}

ptrdiff_t fde_index_find(const struct fde_index *index, uint64_t address)
{
    size_t below = COUNT_AT_MOST(index->ranges.items, index->ranges.count, start, address);
    return below && address < index->ranges.items[below - 1].end ? (ptrdiff_t)below - 1 : -1;
}

void fde_index_clip_to_gap(const struct fde_index *index, uint64_t address, struct address_range *range)
{
    size_t below = COUNT_AT_MOST(index->ranges.items, index->ranges.count, start, address);
    if (below)
        range->start = MAX(range->start, MIN(index->ranges.items[below - 1].end, address));
    if (below < index->ranges.count)
        range->end = MIN(range->end, index->ranges.items[below].start);
}
