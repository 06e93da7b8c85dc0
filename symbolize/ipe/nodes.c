#include "symbolize/ipe/nodes.h"

#include "symbolize/elf/info_table.h"

#include <ctype.h>

enum {
    WORD = 8,
    MAX_MODULE_ENTRIES = 1 << 26,
    INLINE_HEADER_BYTES = 24,
    POINTERS_TRIED = 4,
};

/* Starts each block of the .ipe section. */
static const uint64_t BLOCK_MAGIC = 0x4950450049504500;

static bool read_number(const char **text, const char *before, uint32_t *value)
{
    size_t skip = strlen(before);
    if (strncmp(*text, before, skip) != 0 || !isdigit((unsigned char)(*text)[skip]))
        return false;
    uint64_t number = 0;
    for (*text += skip; isdigit((unsigned char)**text) && number <= UINT32_MAX; ++*text)
        number = number * 10 + (uint64_t)(**text - '0');
    *value = (uint32_t)number;
    return number <= UINT32_MAX;
}

bool source_span_parse(const char *text, struct source_span *result)
{
    struct source_span span = {0};
    bool whole;
    if (*text == '(') {
        whole = read_number(&text, "(", &span.line) && read_number(&text, ",", &span.column) &&
                read_number(&text, ")-(", &span.end_line) && read_number(&text, ",", &span.end_column) &&
                !strcmp(text, ")");
    } else {
        whole = read_number(&text, "", &span.line) && read_number(&text, ":", &span.column);
        span.end_line = span.line;
        span.end_column = span.column;
        whole = whole && (!*text || read_number(&text, "-", &span.end_column)) && !*text;
    }
    *result = whole ? span : (struct source_span){0};
    return whole;
}

/* Splits "file:span". */
static void set_location(struct ipe_entry *entry, const char *location)
{
    entry->file = location;
    entry->file_length = strlen(location);
    for (const char *colon = strchr(location, ':'); colon; colon = strchr(colon + 1, ':'))
        if (source_span_parse(colon + 1, &entry->span)) {
            entry->file_length = (size_t)(colon - location);
            return;
        }
}

static bool string_at(struct cursor strings, uint64_t offset, const char **text)
{
    return cursor_seek(&strings, offset) && cursor_string(&strings, text);
}

static bool is_decimal(const char *text)
{
    return *text && !text[strspn(text, "0123456789")];
}

static bool is_module_name(const char *text)
{
    return isupper((unsigned char)*text) || (unsigned char)*text >= 0x80;
}

bool ipe_node_read(const struct ipe_node *node, uint64_t position, struct ipe_entry *entry)
{
    /* Each entry is a row of offsets into the strings: name, description, type, label, then these. */
    static const struct {
        uint8_t stride, skip, fields, module, file, span;
    } layouts[] = {[IPE_INLINE_32] = {32, WORD, 6, 4, 5, 0},
                   [IPE_INLINE_40] = {40, WORD, 7, 4, 5, 6},
                   [IPE_TABLE_32] = {32, 0, 7, 4, 5, 6},
                   [IPE_TABLE_24] = {24, 0, 6, 0, 4, 5}};
    const __typeof__(*layouts) *layout = &layouts[node->format];
    struct cursor entries = node->entries, strings = node->strings;
    uint32_t row[7] = {0};
    const char *span = "";
    *entry = (struct ipe_entry){.unit = ""};
    if (!cursor_seek(&entries, position * layout->stride + layout->skip) ||
        !cursor_read(&entries, layout->fields * sizeof(*row), row) || !string_at(strings, row[0], &entry->table_name) ||
        !string_at(strings, row[2], &entry->type) || !string_at(strings, row[3], &entry->label) ||
        !string_at(strings, layout->module ? row[layout->module] : node->module, &entry->module) ||
        (!layout->module && !string_at(strings, node->unit, &entry->unit)) ||
        !string_at(strings, row[layout->file], &entry->file) ||
        (layout->span && !string_at(strings, row[layout->span], &span)))
        return false;
    entry->file_length = strlen(entry->file);
    if (!layout->span)
        set_location(entry, entry->file);
    else if (*span && !source_span_parse(span, &entry->span))
        return false;
    return is_module_name(entry->module);
}

static struct cursor pointed_at(const struct image *image, struct relocations *relocations, uint64_t slot_address)
{
    uint64_t address = relocations_target(relocations, slot_address).address;
    return address ? image_cursor(image, address) : cursor_over(NULL, 0);
}

static bool points_at_tables(const struct image *image, struct relocations *relocations, const struct ipe_node *node)
{
    if (cursor_left((struct cursor[]){image_cursor(image, node->pointers_address)}) / node->pointer_stride <
        node->count)
        return false;
    for (uint64_t i = 0; i < MIN(node->count, (uint64_t)POINTERS_TRIED); i++) {
        struct info_table table;
        uint64_t slot_address = node->pointers_address + i * node->pointer_stride;
        if (info_table_at(image, relocations_target(relocations, slot_address).address, &table))
            return true;
    }
    return false;
}

static bool skip_magic(struct cursor *block)
{
    struct cursor ahead = *block;
    uint64_t word;
    if (!CURSOR_READ(&ahead, &word) || word != BLOCK_MAGIC)
        return false;
    *block = cursor_over(ahead.bytes + ahead.position, cursor_left(&ahead));
    return true;
}

/*
 * next, compressed, count, tables, entries, entries' size, strings, strings' size, unit and module. The node of the
 * .ipe section has an id after `next`, which is 0 in the file, so from its second word on it reads the same.
 */
static enum node_match table_node_at(const struct image *image, struct relocations *relocations, uint64_t address,
                                     const uint64_t *words, struct ipe_node *node)
{
    uint64_t count = words[2], entries_bytes = words[5];
    bool narrow = entries_bytes == count * 24 || entries_bytes == count * 24 + WORD;
    if (words[1] > 1 || (!narrow && entries_bytes != count * 32))
        return NODE_ABSENT;
    *node = (struct ipe_node){.count = count,
                              .pointers_address = relocations_target(relocations, address + 3 * WORD).address,
                              .pointer_stride = WORD,
                              .entries = pointed_at(image, relocations, address + 4 * WORD),
                              .strings = pointed_at(image, relocations, address + 6 * WORD),
                              .strings_bytes = words[7],
                              .unit = (uint32_t)words[8],
                              .module = (uint32_t)(words[8] >> 32),
                              .compressed = words[1]};
    if (!node->pointers_address || !points_at_tables(image, relocations, node))
        return NODE_ABSENT;
    bool sectioned = skip_magic(&node->entries);
    node->format = sectioned || entries_bytes == count * 24 ? IPE_TABLE_24 : IPE_TABLE_32;
    node->entries_bytes = count * (node->format == IPE_TABLE_24 ? 24 : 32);
    if (sectioned != skip_magic(&node->strings))
        return NODE_DAMAGED;
    if (node->compressed)
        return NODE_FOUND;
    node->strings.length = MIN(node->strings.length, node->strings_bytes);
    struct ipe_entry entry;
    return ipe_node_read(node, 0, &entry) && ipe_node_read(node, count - 1, &entry) ? NODE_FOUND : NODE_DAMAGED;
}

static bool inline_entries_fit(const struct ipe_node *node)
{
    struct ipe_entry entry;
    return ipe_node_read(node, 0, &entry) && ipe_node_read(node, node->count - 1, &entry) &&
           (node->count == 1 || ipe_node_read(node, 1, &entry));
}

/* next, strings, count, then the entries. The first one's description is a closure type in decimal. */
static enum node_match inline_node_at(const struct image *image, struct relocations *relocations, uint64_t address,
                                      const uint64_t *words, struct ipe_node *node)
{
    const char *description;
    if (!words[4] || !words[5] || !words[6])
        return NODE_ABSENT;
    *node = (struct ipe_node){.format = IPE_INLINE_32,
                              .count = words[2],
                              .pointers_address = address + INLINE_HEADER_BYTES,
                              .pointer_stride = 32,
                              .entries = image_cursor(image, address + INLINE_HEADER_BYTES),
                              .strings = pointed_at(image, relocations, address + WORD)};
    struct info_table table;
    if (!string_at(node->strings, words[4] >> 32, &description) || !is_decimal(description) ||
        !info_table_at(image, relocations_target(relocations, node->pointers_address).address, &table))
        return NODE_ABSENT;
    struct ipe_node wide = *node;
    wide.format = IPE_INLINE_40;
    wide.pointer_stride = 40;
    /* The wider entry ends in a zero, and its file has no span after it. */
    struct ipe_entry entry;
    bool joined = ipe_node_read(node, 0, &entry) && entry.span.line;
    if (!joined && !(words[7] >> 32) && inline_entries_fit(&wide))
        *node = wide;
    return inline_entries_fit(node) && points_at_tables(image, relocations, node) ? NODE_FOUND : NODE_DAMAGED;
}

enum node_match ipe_node_at(const struct image *image, struct relocations *relocations, uint64_t address,
                            const uint64_t words[NODE_WORDS], struct ipe_node *node)
{
    if (words[0] || !words[2] || words[2] > MAX_MODULE_ENTRIES)
        return NODE_ABSENT;
    return table_node_at(image, relocations, address, words, node)
               ?: inline_node_at(image, relocations, address, words, node);
}

bool ipe_pointer_entry_at(const struct image *image, struct relocations *relocations, uint64_t address,
                          struct ipe_entry *entry)
{
    uint64_t info_pointer = relocations_target(relocations, address).address;
    const struct image_segment *segment = image_segment_at(image, info_pointer);
    if (!segment || !segment->executable)
        return false;
    const char *texts[6]; /* name, description, type, label, module, location */
    static const uint8_t order[] = {1, 0, 2, 3, 4, 5};
    for (size_t i = 0; i < ARRAY_LENGTH(texts); i++) {
        struct cursor text = pointed_at(image, relocations, address + (order[i] + 1U) * WORD);
        if (!i)
            text.length = MIN(text.length, sizeof("65"));
        if (!cursor_string(&text, &texts[order[i]]) || !is_decimal(texts[1]))
            return false;
    }
    *entry = (struct ipe_entry){.address = info_pointer,
                                .table_name = texts[0],
                                .type = texts[2],
                                .label = texts[3],
                                .unit = "",
                                .module = texts[4]};
    set_location(entry, texts[5]);
    struct info_table table;
    return strstr(entry->table_name, "_info") && is_module_name(entry->module) &&
           info_table_at(image, info_pointer, &table);
}
