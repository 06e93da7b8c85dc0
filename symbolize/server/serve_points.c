/* The child's half of points.h. */
#include "symbolize/elf/info_table.h"
#include "symbolize/names/wording.h"
#include "symbolize/server/served_file.h"

struct error *serve_list_points(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    uint64_t address;
    if (!CURSOR_READ(request, &address))
        return cursor_error(request, "address");
    for (size_t i = 0; i < POINTS_BATCH && (address = namer_next_point(served_file_namer(file), address, true)); i++)
        buffer_append(reply, &address, sizeof(address));
    return NULL;
}

struct error *serve_describe_points(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    SCOPED(strings_deinit) struct strings strings = {0};
    for (uint64_t address; CURSOR_READ(request, &address);) {
        struct info_table table;
        const struct image_segment *segment = image_segment_at(file->image, address);
        struct described_point point = {.table_type = info_table_at(file->image, address, &table) ? table.type : 0,
                                        .in_code = segment && segment->executable};
        namer_name(served_file_namer(file), address, &strings, &point.name);
        point.has_entry = point.table_type && namer_ipe_entry(file->namer, address, &point.entry);
        if (point.has_entry) {
            point.entry.type = wording_type(&strings, point.entry.type);
            point.entry.file = wording_text(&strings, point.entry.file, point.entry.file_length);
        }
        wire_put_point(reply, &point);
    }
    return NULL;
}
