#include "symbolize/elf/info_table.h"

enum {
    WORD = 8,
    STANDARD_BYTES = 16,
    PROFILING_BYTES = 16,
    MAX_FIELD = 1 << 16, /* payload words, arity or constructor tag */
    MAX_ARGUMENT_PATTERN = 40,
    ARGUMENTS_GENERAL_LAST = 1, /* ARG_GEN and ARG_GEN_BIG, which have a slow entry */
    SMALL_BITMAP_SHIFT = 6,
    /* No code starts with so small a word: it would be `add %al,(%rax)` after one byte. */
    SMALLEST_CODE_WORD = 0xb0,
};

struct halves {
    uint32_t low, high;
};

/* The word `distance` bytes before `entry`. */
static bool read_before(const struct image *image, uint64_t entry, uint64_t distance, struct halves *word)
{
    struct cursor cursor = image_cursor(image, entry - distance);
    return CURSOR_READ(&cursor, word);
}

static uint64_t offset_from(uint64_t entry, uint32_t offset)
{
    return entry + (uint64_t)(int64_t)(int32_t)offset;
}

/* A word that holds a 32-bit offset from the entry to something in the file. */
static bool is_offset(const struct image *image, uint64_t entry, struct halves word)
{
    return word.low && !word.high && image_segment_at(image, offset_from(entry, word.low));
}

static bool is_static_reference(const struct image *image, uint64_t entry, uint32_t offset)
{
    const struct image_segment *segment = offset ? image_segment_at(image, offset_from(entry, offset)) : NULL;
    return !offset || (segment && segment->writable);
}

/* Constructors, functions and thunks each have a general type, then five for the commonest payloads. */
static bool payload_fits(unsigned type, struct halves layout)
{
    static const struct halves special[] = {{1, 0}, {0, 1}, {2, 0}, {1, 1}, {0, 2}};
    unsigned variant = (type - CLOSURE_CONSTR_FIRST) % (CLOSURE_FUN_FIRST - CLOSURE_CONSTR_FIRST);
    if (variant >= 1 && variant <= ARRAY_LENGTH(special))
        return layout.low == special[variant - 1].low && layout.high == special[variant - 1].high;
    return layout.low < MAX_FIELD && layout.high < MAX_FIELD;
}

static bool standard_part_fits(const struct image *image, uint64_t entry, struct halves layout, struct halves kind)
{
    uint64_t bitmap = (uint64_t)layout.high << 32 | layout.low;
    if (closure_is_constructor(kind.low))
        return payload_fits(kind.low, layout) && kind.high < MAX_FIELD;
    if (kind.low <= CLOSURE_THUNK_SELECTOR)
        return payload_fits(kind.low, layout) && is_static_reference(image, entry, kind.high);
    if (kind.low == CLOSURE_RET_SMALL)
        return !(bitmap >> SMALL_BITMAP_SHIFT >> (bitmap % 64)) && is_static_reference(image, entry, kind.high);
    if (kind.low == CLOSURE_RET_BIG)
        return is_offset(image, entry, layout) && is_static_reference(image, entry, kind.high);
    return !kind.high && layout.low < MAX_FIELD && layout.high < MAX_FIELD; /* the runtime's own */
}

/* The profiling way puts the offsets of two descriptions, or zeros, before the standard part. */
static bool has_profiling_part(const struct image *image, uint64_t entry)
{
    struct halves first, second;
    if (!read_before(image, entry, STANDARD_BYTES + 2 * WORD, &first) ||
        !read_before(image, entry, STANDARD_BYTES + WORD, &second))
        return false;
    return !(first.low | first.high | second.low | second.high) ||
           (is_offset(image, entry, second) && is_offset(image, entry, first));
}

static bool read_function_part(const struct image *image, struct info_table *table)
{
    struct halves arguments, slow;
    table->start_address -= WORD;
    if (!read_before(image, table->start_address, 0, &arguments) || arguments.low > MAX_ARGUMENT_PATTERN ||
        arguments.high >= MAX_FIELD)
        return false;
    if (arguments.low <= ARGUMENTS_GENERAL_LAST && read_before(image, table->start_address, 2 * WORD, &slow) &&
        is_offset(image, table->entry_address, slow)) {
        table->start_address -= 2 * WORD;
        table->slow_entry_address = offset_from(table->entry_address, slow.low);
    }
    return true;
}

static bool read_constructor_part(const struct image *image, struct info_table *table)
{
    struct halves description;
    table->start_address -= WORD;
    if (!read_before(image, table->start_address, 0, &description) ||
        !is_offset(image, table->entry_address, description))
        return false;
    struct cursor cursor = image_cursor(image, offset_from(table->entry_address, description.low));
    return cursor_string(&cursor, &table->description);
}

bool info_table_at(const struct image *image, uint64_t entry, struct info_table *table)
{
    const struct image_segment *segment = image_segment_at(image, entry);
    if (entry % WORD || !segment || !segment->executable || entry - segment->address < STANDARD_BYTES)
        return false;
    struct cursor cursor = image_cursor(image, entry - STANDARD_BYTES);
    struct halves layout, kind;
    uint32_t code = UINT32_MAX;
    if (!CURSOR_READ(&cursor, &layout) || !CURSOR_READ(&cursor, &kind) || kind.low - 1 >= CLOSURE_ANN_FRAME ||
        (CURSOR_READ(&cursor, &code) && code < SMALLEST_CODE_WORD) || !standard_part_fits(image, entry, layout, kind))
        return false;
    *table = (struct info_table){.start_address =
                                     entry - STANDARD_BYTES - (has_profiling_part(image, entry) ? PROFILING_BYTES : 0),
                                 .entry_address = entry,
                                 .pointers = layout.low,
                                 .type = (uint8_t)kind.low};
    if (closure_is_function(kind.low))
        return read_function_part(image, table);
    return !closure_is_constructor(kind.low) || read_constructor_part(image, table);
}

/* The quick test that most words fail. `entry` is at least a word into the segment, and not past its end. */
static bool has_closure_type(const struct image *image, const struct image_segment *segment, uint64_t entry)
{
    uint32_t type;
    memcpy(&type, image->bytes + segment->file_offset + (entry - segment->address) + RTS_INFO_TYPE, sizeof(type));
    return type - 1 < CLOSURE_ANN_FRAME;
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
