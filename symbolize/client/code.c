#include "symbolize/code.h"

#include "symbolize/client/client.h"

struct error *code_runtime_sites(struct symbolizer *symbolizer, uint32_t file, struct runtime_sites *sites)
{
    struct cursor reply;
    TRY(symbolizer_call(symbolizer, file, REQUEST_RUNTIME_SITES, "", 0, &reply));
    return CURSOR_READ(&reply, sites) ? NULL : symbolizer_reject_reply(symbolizer, file);
}

struct error *code_closure_shape(struct symbolizer *symbolizer, uint32_t file, uint64_t address,
                                 struct closure_shape *shape)
{
    struct cursor reply;
    TRY(symbolizer_call(symbolizer, file, REQUEST_CLOSURE_SHAPE, &address, sizeof(address), &reply));
    return CURSOR_READ(&reply, shape) ? NULL : symbolizer_reject_reply(symbolizer, file);
}

struct error *code_heap_check(struct symbolizer *symbolizer, uint32_t file, uint64_t entry_address, uint32_t bytes,
                              struct strings *strings, struct code_heap_check *check)
{
    struct cursor reply;
    uint64_t request[] = {entry_address, bytes};
    TRY(symbolizer_call(symbolizer, file, REQUEST_HEAP_CHECK, request, sizeof(request), &reply));
    if (!CURSOR_READ(&reply, &check->address))
        return symbolizer_reject_reply(symbolizer, file);
    while (cursor_left(&reply)) {
        struct code_closure closure;
        if (!CURSOR_READ(&reply, &closure.info_address) || !CURSOR_READ(&reply, &closure.bytes) ||
            closure.bytes > bytes || !wire_take_name(&reply, strings, &closure.name))
            return symbolizer_reject_reply(symbolizer, file);
        VEC_PUSH(&check->closures, closure);
    }
    return NULL;
}

struct error *code_count_points_of(struct symbolizer *symbolizer, uint32_t file, const char *function,
                                   struct strings *strings, code_count_points *points)
{
    struct cursor reply;
    TRY(symbolizer_call(symbolizer, file, REQUEST_COUNT_POINTS, function, strlen(function) + 1, &reply));
    while (cursor_left(&reply)) {
        struct code_count_point point;
        if (!CURSOR_READ(&reply, &point.address) || !wire_take_name(&reply, strings, &point.name))
            return symbolizer_reject_reply(symbolizer, file);
        VEC_PUSH(points, point);
    }
    return NULL;
}

struct error *code_disassemble(struct symbolizer *symbolizer, uint32_t file, const char *function,
                               const uint64_t *addresses, size_t count, struct strings *strings, code_lines *lines)
{
    SCOPED_BUFFER struct buffer request = {0};
    struct cursor reply;
    buffer_append_string(&request, function);
    buffer_append(&request, addresses, count * sizeof(*addresses));
    TRY(symbolizer_call(symbolizer, file, REQUEST_DISASSEMBLE, request.bytes, request.length, &reply));
    while (cursor_left(&reply)) {
        struct code_line line;
        if (!CURSOR_READ(&reply, &line.address) || !CURSOR_READ(&reply, &line.bytes) ||
            !CURSOR_READ(&reply, &line.kind) || line.kind > CODE_LINE_INSTRUCTION || !CURSOR_READ(&reply, &line.line) ||
            !wire_take_text(&reply, strings, &line.text) || !wire_take_text(&reply, strings, &line.comment) ||
            !wire_take_text(&reply, strings, &line.source_file))
            return symbolizer_reject_reply(symbolizer, file);
        VEC_PUSH(lines, line);
    }
    return NULL;
}
