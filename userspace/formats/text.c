#include "userspace/formats/text.h"

#include "userspace/model/words.h"
#include "userspace/profile/call_tree.h"
#include "userspace/terminal/width.h"

enum {
    DEFAULT_TOP_ROWS = 40,
    TOP_NAME_COLUMNS = 48,
    MAX_TREE_INDENT = 200,
};

#define DEFAULT_TREE_PERCENT 1.0
#define PLUGIN_MARK " [plugin]"

static const char *mark_of(const struct view_frame *frame)
{
    return frame->flags & NAME_PLUGIN ? PLUGIN_MARK : "";
}

/* Leading folders go first, as they say least. */
static const char *path_within(const char *path, size_t width)
{
    for (const char *slash; text_width(path) > width && (slash = strchr(path, '/'));)
        path = slash + 1;
    return path;
}

char *text_of_frame(const struct view_frame *frame, size_t name_width, size_t width)
{
    const char *mark = mark_of(frame);
    SCOPED_FREE char *source = frame->line ? xasprintf("%s:%u", frame->file, frame->line) : xstrdup(frame->file);
    if (!*frame->file || strstr(frame->name, basename(source)))
        *source = 0;
    width = width ?: SIZE_MAX / 2;
    size_t source_width = *source ? MIN(text_width(basename(source)), width / 2) + 2 : 0;
    SCOPED_FREE char *name = text_shorten(frame->name, width - source_width - strlen(mark));
    if (!*source)
        return xasprintf("%s%s", name, mark);
    size_t column = text_width(name) + strlen(mark), start = MAX(column, MIN(name_width, width - source_width)) + 2;
    SCOPED_FREE char *path = text_shorten(path_within(source, width - start), width - start);
    return xasprintf("%s%s%*s%s", name, mark, (int)(start - column), "", path);
}

char *text_of_row(const struct view *view, const struct function_row *row, size_t name_width, size_t width)
{
    struct view_frame frame = view->frames.items[row->frame];
    SCOPED_FREE char *name = xasprintf("%s%s", view_guess_mark(row->guessed, row->self), frame.name);
    frame.name = name;
    return text_of_frame(&frame, name_width, width);
}

void text_add_share(struct table *table, uint64_t part, uint64_t whole)
{
    table_add(table, "%.1f%%", text_percent(part, whole));
}

void text_add_inferred(struct table *table, const struct function_row *row, uint64_t whole)
{
    if (row->inferred)
        text_add_share(table, row->inferred, whole);
    else
        table_add_text(table, "-");
}

size_t text_name_width(const struct view *view, const struct function_row *rows, size_t count, size_t most)
{
    size_t width = 0;
    for (size_t i = 0; i < count; i++) {
        const struct view_frame *frame = &view->frames.items[rows[i].frame];
        if (*frame->file)
            width = MAX(width, text_width(frame->name) + strlen(mark_of(frame)));
    }
    return MIN(width, most);
}

static void print_heading(FILE *out, const struct view *view)
{
    if (view->profile->folded)
        fprintf(out, "%s %s\n\n", units_count(view->weight).text, view_unit(view));
    else if (view->event == EVENT_LIVE)
        fprintf(out, "%s: %s\n\n", event_kinds[view->event].phrase, view_weight_text(view, view->weight).text);
    else
        fprintf(out, "%s: %s in %s sample%s\n\n", event_kinds[view->event].phrase,
                view_weight_text(view, view->weight).text, units_count(view->sample_count).text,
                view->sample_count == 1 ? "" : "s");
}

struct error *text_render_top(const struct profile *profile, const struct query *query, FILE *out)
{
    SCOPED(view_destroy_scoped) struct view *view = view_create(profile, query);
    SCOPED(function_table_deinit) struct function_table functions = {0};
    SCOPED_VEC function_rows rows = {0};
    function_table_add(&functions, view);
    function_table_list(&functions, view, query->sort_by_total ? FUNCTION_ORDER_TOTAL : FUNCTION_ORDER_SELF, &rows);
    size_t count = MIN(rows.count, query->has_limit ? query->limit ?: SIZE_MAX : DEFAULT_TOP_ROWS);
    size_t name_width = text_name_width(view, rows.items, count, TOP_NAME_COLUMNS);

    print_heading(out, view);
    /* An owner's stack is one frame, so its own share would only repeat its total. */
    bool by_owner = query_is_by_owner(query);
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN,
                                           by_owner ? TEXT_INFERRED_COLUMN : TEXT_SELF_COLUMN,
                                           {"total", TABLE_FIGURES, 1, 11},
                                           {by_owner ? "inferred" : "self", TABLE_FIGURES, 1, 11},
                                           TEXT_NAME_COLUMN(query_unit_name(query))};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    for (size_t i = 0; i < count; i++) {
        const struct function_row *row = &rows.items[i];
        text_add_share(&table, row->total, functions.weight);
        uint64_t part = by_owner ? row->inferred : row->self;
        text_add_share(&table, part, functions.weight);
        table_add_text(&table, view_weight_text(view, row->total).text);
        table_add_text(&table, part ? view_weight_text(view, part).text : "-");
        table_take(&table, text_of_row(view, row, name_width, 0));
    }
    table_print(&table, out);
    if (count < rows.count)
        fprintf(out, "and %s more; --limit 0 shows all\n", units_count(rows.count - count).text);
    return NULL;
}

static bool is_shown(const struct call_tree *tree, uint32_t node, double least_percent)
{
    return node && text_percent(tree->nodes.items[node].total, tree->nodes.items[0].total) >= least_percent;
}

/*
 * Stacks are hundreds of frames deep, so the indentation grows only where the tree branches: "+-" starts one of several
 * callees, and a line without it is the only callee shown of the line above.
 */
struct error *text_render_tree(const struct profile *profile, const struct query *query, FILE *out)
{
    SCOPED(view_destroy_scoped) struct view *view = view_create(profile, query);
    SCOPED(call_tree_deinit) struct call_tree tree = {0};
    call_tree_add(&tree, view);
    call_tree_sort(&tree, view, CALL_ORDER_WEIGHT);
    double least = query->has_min_percent ? query->min_percent : DEFAULT_TREE_PERCENT;
    print_heading(out, view);
    SCOPED_FREE char *title = xasprintf("%s, from %g%%", view->inverted ? "callers" : "calls", least);
    const struct table_column columns[] = {TEXT_TOTAL_COLUMN, TEXT_SELF_COLUMN, TEXT_NAME_COLUMN(title)};
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    table_print(&table, out);

    char rails[MAX_TREE_INDENT];
    SCOPED_VEC VEC(size_t) indents = {0}; /* by depth: that of the callees of the node there */
    VEC_PUSH(&indents, 0);
    uint32_t depth = 0;
    for (uint32_t id = 0; (id = call_tree_next(&tree, id, !id || is_shown(&tree, id, least), &depth));) {
        const struct call_node *node = &tree.nodes.items[id];
        if (!is_shown(&tree, id, least))
            continue;
        bool more = is_shown(&tree, node->next_sibling, least);
        bool branch = more || tree.nodes.items[node->parent].first_child != id;
        size_t indent = indents.items[depth - 1];
        uint64_t self = !view->inverted ? node->self : depth == 1 ? node->total : 0;
        SCOPED_FREE char *frame = text_of_frame(&view->frames.items[node->frame], 0, 0);
        text_add_share(&table, node->total, view->weight);
        text_add_share(&table, self, view->weight);
        table_add(&table, "%.*s%s%s", (int)indent, indent ? rails : "", branch ? "+-" : "", frame);
        table_print(&table, out);
        if (branch && indent < MAX_TREE_INDENT) {
            rails[indent++] = more ? '|' : ' ';
            rails[indent++] = ' ';
        }
        indents.count = depth;
        VEC_PUSH(&indents, indent);
    }
    return NULL;
}
