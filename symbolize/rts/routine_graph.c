#include "symbolize/rts/routine_graph.h"

#include "base/sort.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    MAX_CMM_BYTES = 512 << 10, /* in all: four times what the profiling and debugging runtime has */
    MIN_GAP_BYTES = 64,        /* less is padding */
    MAX_SYMBOL_CHARS = 128,
};

static void read_cmm(struct routine_graph *graph, struct cmm_code *cmm)
{
    const struct rts_code *code = graph->code;
    const struct address_range *ranges = code->index.ranges.items;
    const struct image_segment *segment = image_segment_at(code->image, code->extent.start);
    uint64_t room = MAX_CMM_BYTES, read_address = 0;
    for (size_t i = 0; segment && i < code->index.ranges.count && ranges[i].start < code->extent.end; i++) {
        struct address_range gap = {MAX(ranges[i].end, read_address), segment->address + segment->file_bytes};
        if (i + 1 < code->index.ranges.count)
            gap.end = MIN(gap.end, ranges[i + 1].start);
        if (gap.start >= gap.end || gap.end - gap.start < MIN_GAP_BYTES || !rts_code_is_cmm(code, gap.start))
            continue;
        read_address = gap.end = gap.start + MIN(gap.end - gap.start, room);
        room -= gap.end - gap.start;
        cmm_routines_read(&graph->decoder, code->image, gap, cmm);
    }
}

static void add_cmm_reference(struct routine_graph *graph, const struct cmm_reference *reference)
{
    struct routine *from = routine_graph_holder(graph, reference->address);
    struct routine *to = routine_graph_entered(graph, reference->target);
    if (from && to && to != from)
        VEC_PUSH(&graph->edges, (struct routine_edge){from, to, reference->use});
    else if (from && !to && reference->use == SCAN_ADDRESS)
        VEC_PUSH(&graph->data, (struct routine_datum){from, reference->target});
}

static void add_calls(struct routine_graph *graph, struct routine *caller)
{
    FOR_EACH_CALL(call, graph->code, caller->function)
    {
        struct routine *callee = routine_graph_entered(graph, graph->code->index.ranges.items[call->callee].start);
        if (callee && callee != caller)
            VEC_PUSH(&graph->edges, (struct routine_edge){caller, callee, call->jump ? SCAN_JUMP : SCAN_CALL});
    }
}

void routine_graph_init(struct routine_graph *graph, const struct rts_code *code, struct relocations *relocations)
{
    *graph = (struct routine_graph){.code = code, .relocations = relocations};
    struct cmm_code cmm = {0};
    read_cmm(graph, &cmm);
    VEC_FOR_EACH (routine, &cmm.routines)
        VEC_PUSH(&graph->routines, (struct routine){routine->table, routine->end_address, .function = NO_FUNCTION});
    VEC_FOR_EACH (member, &code->members) {
        struct address_range range = code->index.ranges.items[*member];
        VEC_PUSH(&graph->routines, (struct routine){{.start_address = range.start, .entry_address = range.start},
                                                    range.end,
                                                    .function = *member});
    }
    VEC_SORT_BY_KEY(&graph->routines);
    VEC_FOR_EACH (reference, &cmm.references)
        add_cmm_reference(graph, reference);
    VEC_FOR_EACH (routine, &graph->routines)
        if (routine->function != NO_FUNCTION)
            add_calls(graph, routine);
    VEC_DEINIT(&cmm.routines);
    VEC_DEINIT(&cmm.references);
}

void routine_graph_deinit(struct routine_graph *graph)
{
    decoder_deinit(&graph->decoder);
    strings_deinit(&graph->symbols);
    VEC_DEINIT(&graph->routines);
    VEC_DEINIT(&graph->edges);
    VEC_DEINIT(&graph->data);
}

struct routine *routine_graph_holder(const struct routine_graph *graph, uint64_t address)
{
    size_t rank = COUNT_AT_MOST(graph->routines.items, graph->routines.count, table.start_address, address);
    return rank && address < graph->routines.items[rank - 1].end_address ? &graph->routines.items[rank - 1] : NULL;
}

struct routine *routine_graph_entered(const struct routine_graph *graph, uint64_t address)
{
    struct routine *routine = routine_graph_holder(graph, address);
    return routine && routine->table.entry_address == address ? routine : NULL;
}

void routine_graph_name(struct routine_graph *graph, struct routine *routine, const char *format, ...)
{
    if (routine->symbol)
        return;
    char symbol[MAX_SYMBOL_CHARS];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(symbol, sizeof(symbol), format, arguments);
    va_end(arguments);
    routine->symbol = strings_keep(&graph->symbols, symbol);
}

size_t routine_graph_count(struct routine_graph *graph, const struct routine *routine, const char *pattern)
{
    enum {
        MAX_DECODED_BYTES = 32 << 10
    };
    uint64_t entry = routine->table.entry_address;
    struct address_range range = {entry, MIN(routine->end_address, entry + MAX_DECODED_BYTES)};
    return cmm_routines_count(&graph->decoder, graph->code->image, range, pattern);
}

struct info_fields routine_graph_fields(const struct routine_graph *graph, const struct routine *routine)
{
    struct cursor table = image_cursor(graph->code->image, routine->table.entry_address + RTS_INFO_LAYOUT);
    struct info_fields fields;
    return routine->table.type && CURSOR_READ(&table, &fields) ? fields : (struct info_fields){0};
}
