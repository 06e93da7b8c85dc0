/*
 * One ELF file, opened for reading. "Address" here and in all of symbolize/ is the file's own virtual address, the
 * one that nm and objdump print: never a runtime address, and never a file offset.
 */
#pragma once

#include "base/cursor.h"
#include "base/vec.h"

#include <gelf.h>

enum {
    IMAGE_BUILD_ID_CHARS = 129
};

struct image_segment {
    uint64_t address, file_offset, file_bytes; /* file_bytes is clipped to the file */
    uint64_t memory_bytes;
    bool executable, writable;
};

struct image_section {
    const char *name;
    GElf_Shdr header;
    Elf_Scn *handle;
};

struct image {
    Elf *elf;
    const uint8_t *bytes; /* the whole file, mapped */
    size_t length;
    bool position_independent;
    uint64_t entry_address;
    char build_id[IMAGE_BUILD_ID_CHARS]; /* hexadecimal, or "" */
    VEC(struct image_segment) segments;  /* the loadable ones */
    VEC(struct image_section) sections;  /* by section index */
};

struct image_symbol {
    const char *name;
    uint64_t address, size;
    uint8_t type, binding; /* STT_*, STB_* */
    bool dynamic;
};

/* Borrows `fd`, which must outlive the image. */
MUST_CHECK struct error *image_open(int fd, struct image **image);
void image_destroy(struct image *image);
DEFINE_SCOPED(struct image, image_destroy)

static inline const struct image_segment *image_segment_at(const struct image *image, uint64_t address)
{
    VEC_FOR_EACH (segment, &image->segments)
        if (address >= segment->address && address - segment->address < segment->file_bytes)
            return segment;
    return NULL;
}

/* A cursor from `address` to the end of its segment; empty if the file holds no bytes there. */
static inline struct cursor image_cursor(const struct image *image, uint64_t address)
{
    const struct image_segment *segment = image_segment_at(image, address);
    if (!segment)
        return cursor_over(NULL, 0);
    uint64_t skip = address - segment->address;
    return cursor_over(image->bytes + segment->file_offset + skip, segment->file_bytes - skip);
}

const struct image_section *image_section_named(const struct image *image, const char *name);
/* Visits the defined symbols of .symtab and .dynsym. */
void image_each_symbol(const struct image *image, void (*visit)(void *context, const struct image_symbol *symbol),
                       void *context);
/* Gives back the resident pages of a range that was scanned once. They are read again when needed. */
void image_release_pages(const struct image *image, const void *start, size_t length);
