#include "symbolize/names/listing.h"

#include "symbolize/client/client.h"
#include "symbolize/elf/info_table.h"
#include "symbolize/names/wording.h"
#include "symbolize/server/served_file.h"

#define ENTRY_TEXTS(entry)                                                                                             \
    {                                                                                                                  \
        &(entry)->table_name, &(entry)->type, &(entry)->label, &(entry)->unit, &(entry)->module, &(entry)->file        \
    }

struct point_numbers {
    uint8_t table_type, in_code, has_entry;
};

struct error *serve_list_points(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    uint64_t address;
    if (!CURSOR_READ(request, &address))
        return cursor_error(request, "address");
    for (size_t i = 0; i < LISTING_BATCH && (address = namer_next_point(served_file_namer(file), address, true)); i++)
        buffer_append(reply, &address, sizeof(address));
    return NULL;
}

struct error *listing_next_addresses(struct symbolizer *symbolizer, uint32_t file, uint64_t address,
                                     uint64_t addresses[LISTING_BATCH], size_t *count)
{
    struct cursor reply = {0};
    TRY(symbolizer_call(symbolizer, file, REQUEST_LIST_POINTS, &address, sizeof(address), &reply));
    for (*count = 0; *count < LISTING_BATCH && CURSOR_READ(&reply, &addresses[*count]); address = addresses[(*count)++])
        if (addresses[*count] <= address)
            return symbolizer_reject_reply(symbolizer, file);
    return NULL;
}

struct error *serve_describe_points(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    SCOPED(strings_deinit) struct strings strings = {0};
    for (uint64_t address; CURSOR_READ(request, &address);) {
        struct name name;
        struct info_table table;
        struct ipe_entry entry;
        namer_name(served_file_namer(file), address, &strings, &name);
        wire_put_name(reply, &name);
        const struct image_segment *segment = image_segment_at(file->image, address);
        struct point_numbers numbers = {.table_type = info_table_at(file->image, address, &table) ? table.type : 0,
                                        .in_code = segment && segment->executable};
        numbers.has_entry = numbers.table_type && namer_ipe_entry(file->namer, address, &entry);
        if (numbers.has_entry)
            entry.type = wording_type(&strings, entry.type);
        buffer_append(reply, &numbers, sizeof(numbers));
        if (!numbers.has_entry)
            continue;
        entry.file = wording_text(&strings, entry.file, entry.file_length);
        const char **texts[] = ENTRY_TEXTS(&entry);
        for (size_t i = 0; i < ARRAY_LENGTH(texts); i++)
            wire_put_text(reply, *texts[i]);
        buffer_append(reply, &entry.span, sizeof(entry.span));
    }
    return NULL;
}

static bool take_point(struct cursor *reply, struct strings *strings, struct point *point)
{
    struct point_numbers numbers;
    if (!wire_take_name(reply, strings, &point->name) || !CURSOR_READ(reply, &numbers))
        return false;
    point->table_type = numbers.table_type;
    point->in_code = numbers.in_code;
    point->has_entry = numbers.has_entry;
    const char **texts[] = ENTRY_TEXTS(&point->entry);
    for (size_t i = 0; point->has_entry && i < ARRAY_LENGTH(texts); i++)
        if (!wire_take_text(reply, strings, texts[i]))
            return false;
    return !point->has_entry || CURSOR_READ(reply, &point->entry.span);
}

struct error *listing_describe(struct symbolizer *symbolizer, uint32_t file, const uint64_t *addresses, size_t count,
                               struct strings *strings, struct point *points)
{
    struct cursor reply = {0};
    TRY(symbolizer_call(symbolizer, file, REQUEST_DESCRIBE_POINTS, addresses, count * sizeof(*addresses), &reply));
    for (size_t i = 0; i < count; i++)
        if (!take_point(&reply, strings, &points[i]))
            return symbolizer_reject_reply(symbolizer, file);
    return NULL;
}
