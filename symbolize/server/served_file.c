#include "symbolize/server/served_file.h"

#include "symbolize/cfi/rule_finder.h"
#include "symbolize/rts/detect.h"

struct namer *served_file_namer(struct served_file *file)
{
    if (!file->namer)
        file->namer = namer_create(file->image, file->debug, file->path, file->warnings);
    return file->namer;
}

static void describe_segments(const struct image *image, struct file_info *info)
{
    info->segment_count = MIN(image->segments.count, (size_t)FILE_MAX_SEGMENTS);
    for (size_t i = 0; i < info->segment_count; i++) {
        const struct image_segment *segment = &image->segments.items[i];
        info->segments[i] = (struct file_segment){.address = segment->address,
                                                  .file_offset = segment->file_offset,
                                                  .file_bytes = segment->file_bytes,
                                                  .memory_bytes = segment->memory_bytes,
                                                  .executable = segment->executable,
                                                  .writable = segment->writable};
    }
}

struct error *serve_open(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    const char *path;
    if (!cursor_string(request, &path))
        return cursor_error(request, "path");
    file->path = xstrdup(path);
    file->fd = take_fd(&file->received_fd);
    TRY(image_open(file->fd, &file->image));

    struct file_info info = {0};
    memcpy(info.build_id, file->image->build_id, sizeof(info.build_id));
    describe_segments(file->image, &info);
    file->rts = rts_code_create(file->image);
    if (file->rts)
        rts_describe(file->rts, &info.rts);
    info.haskell = file->rts || rts_links_haskell(file->image);
    file->rules = rule_finder_create(file->image, info.haskell, file->rts);
    image_release_pages(file->image, file->image->bytes, file->image->length);
    buffer_append(reply, &info, sizeof(info));
    return NULL;
}

struct error *serve_close(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    (void)request;
    (void)reply;
    if (file->namer)
        namer_destroy(file->namer);
    rule_finder_destroy(file->rules);
    rts_code_destroy(file->rts);
    image_destroy(file->debug);
    image_destroy(file->image);
    free(file->path);
    close_scoped(&file->fd);
    close_scoped(&file->debug_fd);
    *file =
        (struct served_file){.fd = -1, .debug_fd = -1, .received_fd = file->received_fd, .warnings = file->warnings};
    return NULL;
}

struct error *serve_unwind_rule(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    uint64_t address;
    if (!CURSOR_READ(request, &address))
        return cursor_error(request, "address");
    struct unwind_rule rule;
    rule_finder_find(file->rules, address, &rule);
    buffer_append(reply, &rule, sizeof(rule));
    return NULL;
}

struct error *serve_name(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    /* The strings leave with the reply, so a long run keeps none. */
    SCOPED(strings_deinit) struct strings strings = {0};
    for (uint64_t address; CURSOR_READ(request, &address);) {
        struct name name;
        namer_name(served_file_namer(file), address, &strings, &name);
        wire_put_name(reply, &name);
    }
    return NULL;
}

struct error *serve_module(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    uint64_t address;
    if (!CURSOR_READ(request, &address))
        return cursor_error(request, "address");
    SCOPED(strings_deinit) struct strings strings = {0};
    struct name name;
    struct code_range range = namer_module(served_file_namer(file), address, &strings, &name);
    wire_put_name(reply, &name);
    buffer_append(reply, &range, sizeof(range));
    return NULL;
}

struct error *serve_own_users(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    for (uint64_t address; CURSOR_READ(request, &address);) {
        uint64_t user = namer_own_user(served_file_namer(file), address);
        buffer_append(reply, &user, sizeof(user));
    }
    return NULL;
}

struct error *serve_own_range(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    (void)request;
    struct code_range range;
    uint64_t own_bytes = namer_own_range(served_file_namer(file), &range);
    buffer_append(reply, &range, sizeof(range));
    buffer_append(reply, &own_bytes, sizeof(own_bytes));
    return NULL;
}
