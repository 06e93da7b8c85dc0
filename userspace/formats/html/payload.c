#include "userspace/formats/html/payload.h"

#include "userspace/formats/html/header.h"
#include "userspace/profile/vital_signs.h"

enum {
    LONGEST_GAP_IN_WEIGHTS = 4
};

struct column {
    struct buffer bytes;
    uint64_t previous;
};

/* Zeroed is empty. */
struct packed_table {
    VEC(struct column) columns;
    uint64_t rows;
};

static void table_deinit(struct packed_table *table)
{
    VEC_FOR_EACH (column, &table->columns)
        buffer_deinit(&column->bytes);
    VEC_DEINIT(&table->columns);
}

static void put_cell(struct packed_table *table, size_t index, uint64_t value)
{
    VEC_RESIZE(&table->columns, MAX(table->columns.count, index + 1));
    struct column *column = &table->columns.items[index];
    uint64_t step = value - column->previous;
    buffer_append_varint(&column->bytes, step >> 63 ? ~(step << 1) : step << 1);
    column->previous = value;
}

/* The cells from column `first` on. */
static void put_row(struct packed_table *table, size_t first, const uint64_t *cells, size_t count)
{
    for (size_t i = 0; i < count; i++)
        put_cell(table, first + i, cells[i]);
    table->rows++;
}

static void put_table(const struct packed_table *table, struct buffer *payload)
{
    buffer_append_varint(payload, table->rows);
    VEC_FOR_EACH (column, &table->columns)
        buffer_append(payload, column->bytes.bytes, column->bytes.length);
}

static uint64_t micros_of(const struct page_contents *page, uint64_t time_ns)
{
    return page->facets.timed ? (time_ns - MIN(time_ns, page->span.since_ns)) / 1000 : 0;
}

/* The looks at a thread come at random intervals. One that follows a long gap stands only for its own weight. */
static uint64_t micros_covered(struct page_contents *page, const struct profile_sample *sample)
{
    if (sample->event != EVENT_WALL || !page->facets.timed)
        return 0;
    uint64_t thread[] = {sample->process, sample->thread, sample->thread ? 0 : sample->os_thread};
    uint64_t *latest_ns = map_upsert(&page->latest_looks, strings_hash(thread, sizeof(thread)), NULL);
    uint64_t gap_ns = sample->time_ns - *latest_ns;
    *latest_ns = sample->time_ns;
    return (gap_ns / LONGEST_GAP_IN_WEIGHTS <= sample->weight ? gap_ns : sample->weight) / 1000;
}

/* Leaves out the first column, as the nodes are numbered once the tree is whole. Gives the graph's node. */
static uint32_t add_sample(struct page_contents *page, struct graph_layer *layer, const struct profile_sample *sample,
                           struct packed_table *samples)
{
    struct graph *graph = page->graph;
    struct graph_place place = graph_add_sample(graph, layer, sample);
    int64_t line = -1, own_line = -1;
    /* Line numbers move between two versions of a program, so a comparison has none. */
    if (!graph->comparison)
        line = hot_lines_add(&page->lines, graph, layer->view, sample, place.leaf);
    if (!graph->comparison && place.own.function != place.leaf.function)
        own_line = hot_lines_add(&page->lines, graph, layer->view, sample, place.own);
    int64_t compiled_line = graph->comparison ? -1 : hot_lines_add_compiled(&page->lines, layer->view, sample);
    uint64_t cells[] = {micros_of(page, sample->time_ns),
                        sample->weight,
                        facets_add(&page->facets, graph, layer, sample, place.node),
                        (uint64_t)line,
                        (uint64_t)own_line,
                        (uint64_t)compiled_line,
                        micros_covered(page, sample)};
    put_row(samples, 1, cells, ARRAY_LENGTH(cells));
    return place.node;
}

/* Gives each node's number on the page. The caller frees it. */
static uint32_t *put_tree(const struct graph *graph, struct buffer *payload)
{
    const struct call_tree *tree = &graph->tree;
    const struct call_node *nodes = tree->nodes.items;
    uint32_t *numbers = xcalloc(tree->nodes.count + 1, sizeof(*numbers));
    /* By the caller's function plus 1, or 0 for the root. */
    SCOPED_FREE uint32_t *latest_callee = xcalloc(graph->functions.count + 1, sizeof(*latest_callee));
    buffer_append_varint(payload, MAX(tree->nodes.count, 1));
    uint32_t node = 0, depth = 0;
    for (uint32_t number = 1, last_depth = 0; (node = call_tree_next(tree, node, true, &depth)); last_depth = depth) {
        uint32_t parent = nodes[node].parent, function = nodes[node].frame, steps_up = last_depth + 1 - depth;
        uint32_t *expected = &latest_callee[parent ? nodes[parent].frame + 1 : 0];
        buffer_append_varint(payload, (function == *expected ? 0 : 2 * ((uint64_t)function + 1)) + (steps_up > 0));
        if (steps_up)
            buffer_append_varint(payload, steps_up);
        *expected = function;
        numbers[node] = number++;
    }
    return numbers;
}

static void put_contexts(const struct facets *facets, struct buffer *payload)
{
    SCOPED(table_deinit) struct packed_table table = {.rows = facets->flags.count};
    for (size_t context = 0; context < facets->flags.count; context++) {
        size_t column = 0;
        put_cell(&table, column++, facets->flags.items[context]);
        VEC_FOR_EACH (facet, &facets->all)
            if (facet->values.count)
                put_cell(&table, column++, (uint64_t)(int64_t)facet->by_context.items[context]);
    }
    put_table(&table, payload);
}

static bool shows(const struct page_contents *page, uint32_t process, uint64_t time_ns)
{
    const struct view *view = page->graph->layers.items[0].view;
    struct time_range range = query_time_range(&view->query, view->profile);
    return page->facets.timed && vital_signs_selects(view->profile, &view->query, range, process, time_ns);
}

static void put_vitals(struct page_contents *page, struct buffer *payload)
{
    const struct view *view = page->graph->layers.items[0].view;
    SCOPED_FREE int64_t *processes = xcalloc(view->profile->processes.count + 1, sizeof(*processes));
    for (uint32_t process = 0; process < view->profile->processes.count; process++)
        processes[process] = facets_find_process(&page->facets, view, process);

    SCOPED(table_deinit) struct packed_table readings = {0};
    VEC_FOR_EACH (vitals, &view->profile->vitals) {
        uint64_t collections = 0, oldest = 0;
        for (uint32_t generation = 0; generation < MIN(vitals->generation_count, VITALS_MAX_GENERATIONS); generation++)
            collections += oldest = vitals->collections[generation];
        uint64_t cells[] = {(uint64_t)processes[vitals->process],
                            micros_of(page, vitals->time_ns),
                            vitals->interval_ns / 1000,
                            vitals->heap_bytes,
                            vitals->major_live_bytes,
                            collections,
                            oldest};
        if (shows(page, vitals->process, vitals->time_ns))
            put_row(&readings, 0, cells, ARRAY_LENGTH(cells));
    }
    put_table(&readings, payload);

    SCOPED(table_deinit) struct packed_table pauses = {0};
    VEC_FOR_EACH (pause, &view->profile->pauses) {
        uint64_t cells[] = {(uint64_t)processes[pause->process], micros_of(page, pause->time_ns), pause->pause_ns,
                            pause->sync_ns, (uint64_t)(int32_t)pause->generation};
        if (shows(page, pause->process, pause->time_ns))
            put_row(&pauses, 0, cells, ARRAY_LENGTH(cells));
    }
    put_table(&pauses, payload);
}

/* The time that was both asked for and recorded; for the daemon, all that was asked for. It holds every sample. */
static struct time_range span_of(const struct graph *graph, const struct html_window *window)
{
    const struct view *first = graph->layers.items[0].view;
    struct time_range span = window ? window->range : query_span(&first->query, first->profile);
    VEC_FOR_EACH (layer, &graph->layers) {
        const struct view *view = layer->view;
        if (!view->samples.count)
            continue;
        span.since_ns = MIN(span.since_ns, view_sample(view, 0)->time_ns);
        span.until_ns = MAX(span.until_ns, view_sample(view, view->samples.count - 1)->time_ns + 1000);
    }
    return span;
}

static void contents_deinit(struct page_contents *page)
{
    facets_deinit(&page->facets);
    hot_lines_deinit(&page->lines);
    map_deinit(&page->latest_looks);
}

struct error *payload_encode(struct graph *graph, const struct html_window *window, struct buffer *payload)
{
    const struct profile *profile = graph->layers.items[0].view->profile;
    SCOPED(contents_deinit)
    struct page_contents page = {.graph = graph,
                                 .window = window,
                                 .span = span_of(graph, window),
                                 .facets.timed = !graph->comparison && !profile->folded && !profile->heaps.count};
    SCOPED(table_deinit) struct packed_table samples = {0};
    SCOPED_VEC VEC(uint32_t) nodes = {0};
    graph->root_first = true;
    VEC_FOR_EACH (layer, &graph->layers)
        for (size_t i = 0; i < layer->view->samples.count; i++)
            VEC_PUSH(&nodes, add_sample(&page, layer, view_sample(layer->view, i), &samples));
    graph_colour(graph);
    facets_rank(&page.facets);
    hot_lines_read_text(&page.lines, profile);

    SCOPED_BUFFER struct buffer header = {0};
    TRY(page_header_encode(&page, &header));
    buffer_append_varint(payload, header.length);
    buffer_append(payload, header.bytes, header.length);
    SCOPED_FREE uint32_t *numbers = put_tree(graph, payload);
    VEC_FOR_EACH (node, &nodes)
        put_cell(&samples, 0, numbers[*node]);
    put_table(&samples, payload);
    put_contexts(&page.facets, payload);
    put_vitals(&page, payload);
    return NULL;
}
