#include "symbolize/elf/info_table.h"

enum {
    WORD = 8,
    STANDARD_BYTES = sizeof(struct info_fields),
    MAX_FIELD = 1 << 16, /* payload words, arity or constructor tag */
    MAX_ARGUMENT_PATTERN = 40,
    /* No code starts with so small a word: it would be `add %al,(%rax)` after one byte. */
    SMALLEST_CODE_WORD = 0xb0,
};

static bool read_image(void *image, uint64_t address, size_t length, void *into)
{
    struct cursor cursor = image_cursor(image, address);
    const uint8_t *bytes;
    return cursor_take(&cursor, length, &bytes) && memcpy(into, bytes, length);
}

static struct memory_reader memory_of(const struct image *image)
{
    return (struct memory_reader){read_image, (void *)image};
}

/* What the word at `address` of a table points at, if that is in the file; otherwise 0. */
static uint64_t offset_target(const struct image *image, uint64_t entry, uint64_t address)
{
    uint64_t target;
    return info_read_offset(memory_of(image), entry, address, &target) && image_segment_at(image, target) ? target : 0;
}

static bool is_static_reference(const struct image *image, uint64_t entry, uint32_t offset)
{
    const struct image_segment *segment =
        offset ? image_segment_at(image, entry + (uint64_t)(int64_t)(int32_t)offset) : NULL;
    return !offset || (segment && segment->writable);
}

static bool counts_are_small(const struct info_fields *fields)
{
    return fields->pointers < MAX_FIELD && fields->non_pointers < MAX_FIELD;
}

/* Constructors, functions and thunks each have a general type, then five for the commonest payloads. */
static bool payload_fits(const struct info_fields *fields)
{
    static const uint8_t special[][2] = {{1, 0}, {0, 1}, {2, 0}, {1, 1}, {0, 2}};
    unsigned variant = (fields->type - CLOSURE_CONSTR_FIRST) % (CLOSURE_FUN_FIRST - CLOSURE_CONSTR_FIRST);
    if (variant >= 1 && variant <= ARRAY_LENGTH(special))
        return fields->pointers == special[variant - 1][0] && fields->non_pointers == special[variant - 1][1];
    return counts_are_small(fields);
}

static bool fields_fit(const struct image *image, uint64_t entry, const struct info_fields *fields)
{
    if (closure_is_constructor(fields->type))
        return payload_fits(fields) && fields->srt_or_tag < MAX_FIELD;
    if (fields->type <= CLOSURE_THUNK_SELECTOR)
        return payload_fits(fields) && is_static_reference(image, entry, fields->srt_or_tag);
    if (fields->type == CLOSURE_RET_SMALL)
        return !(fields->bitmap >> RTS_SMALL_BITMAP_SHIFT >> info_small_frame_words(fields)) &&
               is_static_reference(image, entry, fields->srt_or_tag);
    if (fields->type == CLOSURE_RET_BIG)
        return offset_target(image, entry, entry + RTS_INFO_LAYOUT) &&
               is_static_reference(image, entry, fields->srt_or_tag);
    return !fields->srt_or_tag && counts_are_small(fields); /* the runtime's own */
}

/* The profiling way puts the offsets of two descriptions, or zeros, before the standard part. */
static bool has_profiling_part(const struct image *image, uint64_t entry)
{
    uint64_t start = entry - STANDARD_BYTES - RTS_PROFILING_BYTES, words[2];
    if (!memory_reader_read(memory_of(image), start, sizeof(words), words))
        return false;
    return !(words[0] | words[1]) || (offset_target(image, entry, start + WORD) && offset_target(image, entry, start));
}

static bool read_function_part(const struct image *image, uint64_t profiling_bytes, struct info_table *table)
{
    struct info_arguments arguments;
    table->start_address -= WORD;
    if (!info_read_arguments(memory_of(image), table->entry_address, profiling_bytes, &arguments) ||
        arguments.pattern > MAX_ARGUMENT_PATTERN || arguments.arity >= MAX_FIELD)
        return false;
    if (arguments.pattern <= RTS_ARGUMENTS_BIG_BITMAP)
        table->slow_entry_address =
            offset_target(image, table->entry_address, table->start_address + RTS_ARGUMENTS_SLOW_ENTRY);
    if (table->slow_entry_address)
        table->start_address += RTS_ARGUMENTS_SLOW_ENTRY;
    return true;
}

static bool read_constructor_part(const struct image *image, uint64_t profiling_bytes, struct info_table *table)
{
    uint64_t address;
    table->start_address -= WORD;
    if (!info_find_description(memory_of(image), table->entry_address, profiling_bytes, &address))
        return false;
    struct cursor cursor = image_cursor(image, address);
    return cursor_string(&cursor, &table->description);
}

bool info_table_at(const struct image *image, uint64_t entry, struct info_table *table)
{
    const struct image_segment *segment = image_segment_at(image, entry);
    if (entry % WORD || !segment || !segment->executable || entry - segment->address < STANDARD_BYTES)
        return false;
    struct cursor after = image_cursor(image, entry);
    struct info_fields fields;
    uint32_t code;
    if (!info_read(memory_of(image), entry, &fields) || !info_type_is_known(fields.type) ||
        (CURSOR_READ(&after, &code) && code < SMALLEST_CODE_WORD) || !fields_fit(image, entry, &fields))
        return false;
    uint64_t profiling_bytes = has_profiling_part(image, entry) ? RTS_PROFILING_BYTES : 0;
    *table = (struct info_table){.start_address = entry - STANDARD_BYTES - profiling_bytes,
                                 .entry_address = entry,
                                 .pointers = fields.pointers,
                                 .payload_words = info_payload_words(&fields),
                                 .type = (uint8_t)fields.type};
    if (closure_is_function(fields.type))
        return read_function_part(image, profiling_bytes, table);
    return !closure_is_constructor(fields.type) || read_constructor_part(image, profiling_bytes, table);
}

/* The quick test that most words fail. `entry` is at least a word into the segment, and not past its end. */
static bool has_closure_type(const struct image *image, const struct image_segment *segment, uint64_t entry)
{
    uint32_t type;
    memcpy(&type, image->bytes + segment->file_offset + (entry - segment->address) + RTS_INFO_TYPE, sizeof(type));
    return info_type_is_known(type);
}

/* The segment at `address`, if it holds code and its addresses do not wrap around. */
static const struct image_segment *code_segment(const struct image *image, uint64_t address)
{
    const struct image_segment *segment = image_segment_at(image, address);
    return segment && segment->executable && segment->address < INT64_MAX ? segment : NULL;
}

bool info_table_next(const struct image *image, uint64_t from, uint64_t limit, struct info_table *table)
{
    const struct image_segment *segment = code_segment(image, from);
    if (!segment)
        return false;
    limit = MIN(limit, segment->address + segment->file_bytes);
    for (uint64_t entry = (MAX(from, segment->address + WORD) + WORD - 1) & -(uint64_t)WORD; entry < limit;
         entry += WORD)
        if (has_closure_type(image, segment, entry) && info_table_at(image, entry, table))
            return true;
    return false;
}

bool info_table_previous(const struct image *image, uint64_t floor, uint64_t address, struct info_table *table)
{
    const struct image_segment *segment = code_segment(image, address);
    if (!segment)
        return false;
    floor = MAX(floor, segment->address + WORD);
    for (uint64_t entry = address & -(uint64_t)WORD; entry >= floor; entry -= WORD)
        if (has_closure_type(image, segment, entry) && info_table_at(image, entry, table))
            return true;
    return false;
}
