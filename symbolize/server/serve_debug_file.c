/* The child's half of finding separate debug data: what to look for, and whether a candidate belongs to the file. */
#include "symbolize/server/served_file.h"

#include <elfutils/libdwelf.h>
#include <zlib.h>

struct error *serve_debug_link(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    (void)request;
    uint8_t has_dwarf = image_section_named(file->image, ".debug_info") && image_section_named(file->image, ".symtab");
    buffer_append(reply, &has_dwarf, 1);
    GElf_Word checksum;
    wire_put_text(reply, dwelf_elf_gnu_debuglink(file->image->elf, &checksum) ?: "");
    return NULL;
}

static bool has_linked_checksum(const struct image *image, const struct image *debug)
{
    GElf_Word checksum;
    return dwelf_elf_gnu_debuglink(image->elf, &checksum) && crc32_z(0, debug->bytes, debug->length) == checksum;
}

static bool has_same_code(const struct image *image, const struct image *debug)
{
    const struct image_section *text = image_section_named(image, ".text");
    if (!text || !text->header.sh_size)
        return false;
    struct cursor ours = image_cursor(image, text->header.sh_addr), theirs = image_cursor(debug, text->header.sh_addr);
    const uint8_t *our_bytes, *their_bytes;
    return cursor_take(&ours, text->header.sh_size, &our_bytes) &&
           cursor_take(&theirs, text->header.sh_size, &their_bytes) &&
           !memcmp(our_bytes, their_bytes, text->header.sh_size);
}

static struct error *check_belongs(const struct image *image, const struct image *debug)
{
    if (*image->build_id && *debug->build_id)
        return strcmp(image->build_id, debug->build_id) != 0
                   ? error_create(ERROR_DAMAGED, "its build id is %s, not %s", debug->build_id, image->build_id)
                   : NULL;
    bool belongs = has_linked_checksum(image, debug) || has_same_code(image, debug);
    image_release_pages(image, image->bytes, image->length);
    image_release_pages(debug, debug->bytes, debug->length);
    return belongs ? NULL : error_create(ERROR_DAMAGED, "neither its checksum nor its code matches");
}

/* The reply is one byte: whether the candidate was taken. A stripped copy of the same file is not, and is no error. */
struct error *serve_debug_file(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    (void)request;
    SCOPED(image_destroy_scoped) struct image *debug = NULL;
    TRY(image_open(file->received_fd, &debug));
    if (!debug->sections.count)
        return error_create(ERROR_DAMAGED, "it is truncated, or has no section headers");
    TRY(check_belongs(file->image, debug));
    uint8_t useful =
        !file->debug && (image_section_named(debug, ".symtab") || image_section_named(debug, ".debug_info"));
    if (useful) {
        if (file->namer)
            namer_destroy(TAKE_POINTER(file->namer));
        file->debug = TAKE_POINTER(debug);
        file->debug_fd = take_fd(&file->received_fd);
    }
    buffer_append(reply, &useful, 1);
    return NULL;
}
