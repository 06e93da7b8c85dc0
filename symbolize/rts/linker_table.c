#include "symbolize/rts/linker_table.h"

enum {
    WORD = 8,
    ROW_BYTES = 3 * WORD, /* a name, an address, and flags */
    MAX_ROWS = 4096,      /* on either side of the one that is found first */
    SEARCH_BYTES = 256 << 10,
};

/* NULL unless the row starts with an identifier. */
static const char *name_in_row(const struct routine_graph *graph, uint64_t row_address)
{
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    struct cursor cursor =
        image_cursor(graph->code->image, relocations_target(graph->relocations, row_address).address);
    const char *name;
    cursor.length = MIN(cursor.length, (size_t)128);
    return cursor_string(&cursor, &name) && *name && !name[strspn(name, letters)] ? name : NULL;
}

static uint64_t address_in_row(const struct routine_graph *graph, uint64_t row_address)
{
    return relocations_target(graph->relocations, row_address + WORD).address;
}

/* The runtime is linked after the Haskell packages, so the highest variable that its Cmm uses is its own. */
static uint64_t runtime_data_address(const struct routine_graph *graph)
{
    uint64_t highest = 0;
    VEC_FOR_EACH (datum, &graph->data)
        if (image_segment_at(graph->code->image, datum->address)->writable)
            highest = MAX(highest, datum->address);
    return highest & -(uint64_t)WORD;
}

static uint64_t find_a_row(const struct routine_graph *graph)
{
    uint64_t centre = runtime_data_address(graph);
    if (!centre)
        return 0;
    for (uint64_t row = centre - MIN(centre, (uint64_t)SEARCH_BYTES); row < centre + SEARCH_BYTES; row += WORD) {
        const char *name = routine_graph_entered(graph, address_in_row(graph, row)) ? name_in_row(graph, row) : NULL;
        if (name && !strcmp(name, "stg_ap_pp_fast"))
            return row;
    }
    return 0;
}

static void read_rows(struct routine_graph *graph, uint64_t row, int64_t step)
{
    const char *name;
    for (int i = 0; i < MAX_ROWS && (name = name_in_row(graph, row)); i++, row += (uint64_t)step) {
        uint64_t address = address_in_row(graph, row);
        struct routine *routine = routine_graph_holder(graph, address);
        if (routine && routine->table.entry_address == address)
            routine_graph_name(graph, routine, "%s", name);
        else if (routine && routine->function == NO_FUNCTION && address > routine->table.entry_address)
            routine->end_address = address; /* two were taken for one, and the first one's name must not cover both */
    }
}

void linker_table_name_routines(struct routine_graph *graph)
{
    uint64_t row = find_a_row(graph);
    if (!row)
        return;
    read_rows(graph, row, ROW_BYTES);
    read_rows(graph, row, -ROW_BYTES);
}
