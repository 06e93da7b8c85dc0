#include "symbolize/elf/haskell_text.h"

#include "symbolize/info_fields.h"

enum {
    TABLE_BYTES = -RTS_INFO_LAYOUT,
    DENSE_BYTES = 1024,
    SEARCH_BYTES = 32 << 10,
    WINDOW_BYTES = 256 << 10, /* widening stays inside one aligned window, which bounds the pages it reads */
};

/* Only tables with small numbers count: no instruction holds so many zero bytes in this pattern. */
static bool is_table(const uint8_t *entry)
{
    struct info_fields fields;
    memcpy(&fields, entry - TABLE_BYTES, sizeof(fields));
    return fields.type - 1 < CLOSURE_STOP_FRAME && fields.non_pointers < 0x100 && fields.pointers < 0x10000;
}

/* The first info pointer met on going from `from` to `to`, in either direction, or 0. */
static uint64_t find_table(const struct image *image, struct address_range gap, uint64_t from, uint64_t to)
{
    struct cursor text = image_cursor(image, gap.start);
    uint64_t low = (MAX(MIN(from, to), gap.start + TABLE_BYTES) + 7) & ~7ULL;
    uint64_t high = MIN(MAX(from, to), MIN(gap.end, gap.start + text.length)) & ~7ULL;
    if (!text.bytes || low < gap.start + TABLE_BYTES || low > high)
        return 0;
    for (uint64_t step = 0; step <= high - low; step += 8) {
        uint64_t address = from <= to ? low + step : high - step;
        if (is_table(text.bytes + (address - gap.start)))
            return address;
    }
    return 0;
}

static uint64_t minus(uint64_t address, uint64_t bytes)
{
    return address - MIN(address, bytes);
}

struct nearby_tables haskell_text_tables(const struct image *image, struct address_range gap, uint64_t address)
{
    return (struct nearby_tables){.below = find_table(image, gap, address, minus(address, SEARCH_BYTES)),
                                  .above = find_table(image, gap, address + 1, address + SEARCH_BYTES)};
}

bool haskell_text_is_dense(struct nearby_tables tables)
{
    return tables.below && tables.above && tables.above - tables.below <= DENSE_BYTES;
}

void haskell_text_widen(const struct image *image, struct address_range gap, struct address_range *range)
{
    uint64_t floor = range->start - range->start % WINDOW_BYTES, table;
    while (range->start > floor && (table = find_table(image, gap, minus(range->start, DENSE_BYTES), range->start - 1)))
        range->start = table;
    uint64_t ceiling = range->end - range->end % WINDOW_BYTES + WINDOW_BYTES;
    while (range->end < ceiling && (table = find_table(image, gap, range->end + DENSE_BYTES, range->end)) &&
           table < gap.end)
        range->end = table + 1;
    struct cursor text = image_cursor(image, MAX(gap.start, minus(range->start, SEARCH_BYTES)));
    if (text.bytes)
        image_release_pages(image, text.bytes, range->end - range->start + 2 * (size_t)SEARCH_BYTES);
}
