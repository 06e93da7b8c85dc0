#include "symbolize/elf/image.h"

#include <elfutils/libdwelf.h>
#include <sys/mman.h>

enum {
    SYMBOLS_AHEAD = 8,
    MAX_HEADERS = 1 << 20,
    PAGE_BYTES = 4096
};

static void read_segments(struct image *image)
{
    size_t count = 0;
    if (elf_getphdrnum(image->elf, &count))
        return;
    for (size_t i = 0; i < MIN(count, (size_t)MAX_HEADERS); i++) {
        GElf_Phdr header;
        if (!gelf_getphdr(image->elf, (int)i, &header) || header.p_type != PT_LOAD)
            continue;
        uint64_t offset = MIN(header.p_offset, image->length);
        VEC_PUSH(&image->segments, (struct image_segment){.address = header.p_vaddr,
                                                          .file_offset = offset,
                                                          .file_bytes = MIN(header.p_filesz, image->length - offset),
                                                          .memory_bytes = header.p_memsz,
                                                          .executable = header.p_flags & PF_X,
                                                          .writable = header.p_flags & PF_W});
    }
}

static void read_sections(struct image *image)
{
    size_t count = 0, names = 0;
    if (elf_getshdrnum(image->elf, &count) || elf_getshdrstrndx(image->elf, &names))
        return;
    for (size_t i = 0; i < MIN(count, (size_t)MAX_HEADERS); i++) {
        struct image_section section = {.handle = elf_getscn(image->elf, i)};
        if (!gelf_getshdr(section.handle, &section.header))
            section.header = (GElf_Shdr){0};
        section.name = elf_strptr(image->elf, names, section.header.sh_name) ?: "";
        VEC_PUSH(&image->sections, section);
    }
}

struct error *image_open(int fd, struct image **result)
{
    elf_version(EV_CURRENT);
    SCOPED(image_destroy_scoped) struct image *image = xcalloc(1, sizeof(*image));
    image->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Ehdr header;
    if (!image->elf || elf_kind(image->elf) != ELF_K_ELF || !gelf_getehdr(image->elf, &header))
        return error_create(ERROR_DAMAGED, "not an ELF file");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_machine != EM_X86_64)
        return error_create(ERROR_DAMAGED, "not an x86-64 ELF file");
    image->bytes = (const uint8_t *)elf_rawfile(image->elf, &image->length);
    if (!image->bytes)
        return error_create(ERROR_DAMAGED, "cannot read the ELF file: %s", elf_errmsg(-1));
    image->position_independent = header.e_type == ET_DYN;
    image->entry_address = header.e_entry;
    read_segments(image);
    read_sections(image);

    const void *id = NULL;
    ssize_t id_bytes = dwelf_elf_gnu_build_id(image->elf, &id);
    for (ssize_t i = 0; i < id_bytes && i < IMAGE_BUILD_ID_CHARS / 2; i++)
        snprintf(image->build_id + 2 * i, 3, "%02x", ((const uint8_t *)id)[i]);
    *result = TAKE_POINTER(image);
    return NULL;
}

void image_destroy(struct image *image)
{
    if (!image)
        return;
    elf_end(image->elf);
    free(image->segments.items);
    free(image->sections.items);
    free(image);
}

const struct image_section *image_section_named(const struct image *image, const char *name)
{
    VEC_FOR_EACH (section, &image->sections)
        if (!strcmp(section->name, name))
            return section;
    return NULL;
}

/* Hashed tables list their symbols in another order than their names, so each name is a cache miss. */
static void prefetch_name(const struct image *image, const struct image_section *table, Elf_Data *data, int index)
{
    GElf_Sym raw;
    if (table->header.sh_link >= image->sections.count || !gelf_getsym(data, index, &raw))
        return;
    uint64_t offset = image->sections.items[table->header.sh_link].header.sh_offset + raw.st_name;
    if (offset < image->length)
        __builtin_prefetch(image->bytes + offset);
}

void image_each_symbol(const struct image *image, void (*visit)(void *context, const struct image_symbol *symbol),
                       void *context)
{
    VEC_FOR_EACH (section, &image->sections) {
        if (section->header.sh_type != SHT_SYMTAB && section->header.sh_type != SHT_DYNSYM)
            continue;
        Elf_Data *data = elf_getdata(section->handle, NULL);
        GElf_Sym raw;
        for (int i = 1; data && gelf_getsym(data, i, &raw); i++) {
            prefetch_name(image, section, data, i + SYMBOLS_AHEAD);
            const char *name = elf_strptr(image->elf, section->header.sh_link, raw.st_name);
            if (!name || !*name || raw.st_shndx == SHN_UNDEF)
                continue;
            visit(context, &(struct image_symbol){.name = name,
                                                  .address = raw.st_value,
                                                  .size = raw.st_size,
                                                  .type = GELF_ST_TYPE(raw.st_info),
                                                  .binding = GELF_ST_BIND(raw.st_info),
                                                  .dynamic = section->header.sh_type == SHT_DYNSYM});
        }
    }
}

void image_release_pages(const struct image *image, const void *start, size_t length)
{
    /* Where libelf could not map the file it read it into the heap, and dropping those pages would zero them. */
    if ((uintptr_t)image->bytes % PAGE_BYTES)
        return;
    uintptr_t first = MAX((uintptr_t)start, (uintptr_t)image->bytes) & ~(uintptr_t)(PAGE_BYTES - 1);
    uintptr_t end = MIN((uintptr_t)start + length, (uintptr_t)image->bytes + image->length);
    if (first < end)
        madvise((void *)first, end - first, MADV_DONTNEED);
}
