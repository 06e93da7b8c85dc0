#include "symbolize/ipe/ipe.h"

#include "base/sort.h"
#include "symbolize/ipe/nodes.h"

#include <zstd.h>

enum {
    WORD = 8,
    MAX_ENTRIES = 1 << 26,
    MAX_BLOCK_BYTES = 1 << 28,        /* of one module's entries or strings, decompressed */
    MAX_DECOMPRESSED_BYTES = 1 << 30, /* of all of them */
    POINTER_ENTRY_WORDS = 7,
    RELEASE_EVERY_BYTES = 4 << 20,
};

struct indexed_entry {
    uint64_t address;
    uint32_t node;
    uint32_t position; /* in its node; for IPE_POINTERS, in words from the module's first entry */
};

struct ipe {
    const struct image *image;
    struct relocations *relocations;
    char *path;
    const struct warnings *warnings;
    bool warned;
    VEC(struct ipe_node) nodes;
    VEC(struct indexed_entry) entries;
    VEC(void *) decompressed;
    uint64_t decompressed_bytes, pointers_read;
    const char *last_module; /* while entries of the oldest format are gathered */
};

static void warn_once(struct ipe *ipe, const char *problem)
{
    if (!ipe->warned)
        warnings_add(ipe->warnings, "%s: %s, so some of its code has no source names", ipe->path, problem);
    ipe->warned = true;
}

static void warn_damaged(struct ipe *ipe)
{
    warn_once(ipe, "its -finfo-table-map data is damaged or was removed");
}

static void add_node(struct ipe *ipe, const struct ipe_node *node)
{
    ipe->pointers_read += node->count;
    /* Each entry has a word of the file to itself, unless nodes overlap. */
    if (ipe->pointers_read > MIN((uint64_t)MAX_ENTRIES, ipe->image->length / WORD)) {
        warn_once(ipe, "it has too many -finfo-table-map entries");
        return;
    }
    for (uint32_t i = 0; i < node->count; i++) {
        uint64_t address =
            relocations_target(ipe->relocations, node->pointers_address + i * node->pointer_stride).address;
        const struct image_segment *segment = image_segment_at(ipe->image, address);
        if (address && segment && segment->executable)
            VEC_PUSH(&ipe->entries, (struct indexed_entry){address, (uint32_t)ipe->nodes.count, i});
    }
    VEC_PUSH(&ipe->nodes, *node);
}

static void scan_for_nodes(struct ipe *ipe, const struct image_segment *segment)
{
    uint64_t first = (segment->address + WORD - 1) & -(uint64_t)WORD;
    struct cursor data = image_cursor(ipe->image, first);
    for (uint64_t word; CURSOR_READ(&data, &word);) {
        if (data.position % RELEASE_EVERY_BYTES == 0)
            image_release_pages(ipe->image, ipe->image->bytes, ipe->image->length);
        /* Every node starts with a null link, and has its count in the third word. */
        struct cursor ahead = data;
        uint64_t words[NODE_WORDS];
        if (word || !cursor_read(&ahead, 2 * WORD, &words[1]) || !words[2] || words[2] > MAX_ENTRIES)
            continue;
        words[0] = 0;
        for (size_t i = 3; i < NODE_WORDS; i++)
            if (!CURSOR_READ(&ahead, &words[i]))
                words[i] = 0;
        struct ipe_node node;
        enum node_match match = ipe_node_at(ipe->image, ipe->relocations, first + data.position - WORD, words, &node);
        if (match == NODE_FOUND)
            add_node(ipe, &node);
        else if (match == NODE_DAMAGED)
            warn_damaged(ipe);
    }
}

static void scan_for_pointer_entries(struct ipe *ipe, const struct image_segment *segment)
{
    uint64_t first = (segment->address + WORD - 1) & -(uint64_t)WORD;
    for (uint64_t offset = 0; offset + POINTER_ENTRY_WORDS * WORD <= segment->file_bytes; offset += WORD) {
        if (offset % RELEASE_EVERY_BYTES == 0)
            image_release_pages(ipe->image, ipe->image->bytes, ipe->image->length);
        struct ipe_entry entry;
        if (!ipe_pointer_entry_at(ipe->image, ipe->relocations, first + offset, &entry))
            continue;
        if (!ipe->last_module || strcmp(ipe->last_module, entry.module) != 0)
            VEC_PUSH(&ipe->nodes, (struct ipe_node){.format = IPE_POINTERS, .pointers_address = first + offset});
        ipe->last_module = entry.module;
        uint32_t node = (uint32_t)ipe->nodes.count - 1;
        uint32_t position = (uint32_t)((first + offset - ipe->nodes.items[node].pointers_address) / WORD);
        VEC_PUSH(&ipe->entries, (struct indexed_entry){entry.address, node, position});
    }
}

/* A file that takes the runtime from a library must import the function that registers entries, if it has any. */
static bool may_have_entries(const struct image *image)
{
    const struct image_section *symbols = image_section_named(image, ".dynsym");
    Elf_Data *data = symbols ? elf_getdata(symbols->handle, NULL) : NULL;
    bool imports_runtime = false;
    GElf_Sym symbol;
    for (int i = 1; data && gelf_getsym(data, i, &symbol); i++) {
        const char *name =
            symbol.st_shndx == SHN_UNDEF ? elf_strptr(image->elf, symbols->header.sh_link, symbol.st_name) : NULL;
        if (name && !strcmp(name, "registerInfoProvList"))
            return true;
        imports_runtime |= name && !strncmp(name, "stg_", 4);
    }
    return !imports_runtime;
}

struct ipe *ipe_load(const struct image *image, struct relocations *relocations, const char *path,
                     const struct warnings *warnings)
{
    if (!may_have_entries(image))
        return NULL;
    SCOPED(ipe_destroy_scoped) struct ipe *ipe = xcalloc(1, sizeof(*ipe));
    *ipe = (struct ipe){.image = image, .relocations = relocations, .path = xstrdup(path), .warnings = warnings};
    VEC_FOR_EACH (segment, &image->segments)
        if (segment->writable)
            scan_for_nodes(ipe, segment);
    bool oldest_format = !ipe->nodes.count && !ipe->warned;
    VEC_FOR_EACH (segment, &image->segments)
        if (segment->writable && oldest_format)
            scan_for_pointer_entries(ipe, segment);
    image_release_pages(image, image->bytes, image->length);
    VEC_SORT_BY_KEY(&ipe->entries);
    return ipe->entries.count ? TAKE_POINTER(ipe) : NULL;
}

void ipe_destroy(struct ipe *ipe)
{
    if (!ipe)
        return;
    VEC_FOR_EACH (block, &ipe->decompressed)
        free(*block);
    free(ipe->decompressed.items);
    free(ipe->nodes.items);
    free(ipe->entries.items);
    free(ipe->path);
    free(ipe);
}

size_t ipe_count(const struct ipe *ipe)
{
    return ipe->entries.count;
}

size_t ipe_rank(const struct ipe *ipe, uint64_t address)
{
    return COUNT_AT_MOST(ipe->entries.items, ipe->entries.count, address, address);
}

uint64_t ipe_address(const struct ipe *ipe, size_t index)
{
    return ipe->entries.items[index].address;
}

bool ipe_same_module(const struct ipe *ipe, size_t index, size_t other_index)
{
    return ipe->entries.items[index].node == ipe->entries.items[other_index].node;
}

/* Replaces a zstd frame with its content, or with nothing if it is damaged. */
static void decompress(struct ipe *ipe, struct cursor *block, uint64_t bytes)
{
    struct cursor frame = *block;
    *block = cursor_over(NULL, 0);
    size_t frame_bytes = frame.length ? ZSTD_findFrameCompressedSize(frame.bytes, frame.length) : 0;
    if (!frame_bytes || ZSTD_isError(frame_bytes) || !bytes || bytes > MAX_BLOCK_BYTES ||
        ipe->decompressed_bytes + bytes > MAX_DECOMPRESSED_BYTES)
        return;
    void *content = xmalloc(bytes);
    VEC_PUSH(&ipe->decompressed, content);
    ipe->decompressed_bytes += bytes;
    size_t length = ZSTD_decompress(content, bytes, frame.bytes, frame_bytes);
    if (!ZSTD_isError(length))
        *block = cursor_over(content, length);
}

bool ipe_read(struct ipe *ipe, size_t index, struct ipe_entry *entry)
{
    const struct indexed_entry *indexed = &ipe->entries.items[index];
    struct ipe_node *node = &ipe->nodes.items[indexed->node];
    if (node->format == IPE_POINTERS)
        return ipe_pointer_entry_at(ipe->image, ipe->relocations,
                                    node->pointers_address + (uint64_t)indexed->position * WORD, entry);
    if (node->compressed) {
        decompress(ipe, &node->entries, node->entries_bytes);
        decompress(ipe, &node->strings, node->strings_bytes);
        node->compressed = false;
    }
    if (!ipe_node_read(node, indexed->position, entry)) {
        warn_damaged(ipe);
        return false;
    }
    entry->address = indexed->address;
    return true;
}

bool ipe_find(struct ipe *ipe, uint64_t address, struct ipe_entry *entry)
{
    size_t rank = ipe_rank(ipe, address);
    return rank && ipe_address(ipe, rank - 1) == address && ipe_read(ipe, rank - 1, entry);
}
