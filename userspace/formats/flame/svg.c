#include "userspace/formats/flame/svg.h"

#include "base/buffer.h"
#include "userspace/formats/flame/caption.h"
#include "userspace/profile/comparison_words.h"
#include "userspace/terminal/width.h"

#include <math.h>

/* In pixels. The font is monospaced, as text cannot be measured here. */
enum {
    WIDTH = 1200,
    MARGIN = 16,
    INNER_WIDTH = WIDTH - 2 * MARGIN,
    ROW = 16,
    LINE = 18,
};
static const double COLUMN = 6.65;

enum {
    MAX_ROWS = 1000,
    MAX_BOXES = 200 * 1000,
    MAX_WARNINGS = 5,
};
/* A picture taller than this has its chains of calls folded, ever more loosely. What still lies deeper is cut. */
enum {
    USUAL_ROWS = 56,
    SHORTEST_CHAIN = 3,
};
static const double CHAIN_SHARES[] = {0.98, 0.9, 0.8, 0.65, 0.5}, MOST_CUT_SHARE = 0.01;
static const double DEFAULT_MIN_PERCENT = 0.1;
static const struct colour GREY = {"#dfe2e8"};

struct box {
    uint32_t node; /* 0 for a strip of callees that are too thin or too deep to draw */
    uint32_t row;
    double start, weight;
    uint32_t chain_length, after_chain; /* if it stands for a chain of calls from `node` on: the node that follows */
};

struct picture {
    struct graph graph;
    VEC(uint64_t) before; /* by node, in a comparison: the part of its total that is BEFORE's */
    VEC(struct box) boxes;
    double min_percent;
    uint32_t max_rows;
    double chain_share;  /* of its first call, that a folded chain hands on to its end; 0 folds none */
    double heaviest_cut; /* by `max_rows` or MAX_BOXES */
    FILE *out;
};

static void picture_deinit(struct picture *picture)
{
    graph_deinit(&picture->graph);
    VEC_DEINIT(&picture->before);
    VEC_DEINIT(&picture->boxes);
}

static void add_samples(struct picture *picture)
{
    struct graph *graph = &picture->graph;
    VEC_FOR_EACH (layer, &graph->layers) {
        for (size_t i = 0; i < layer->view->samples.count; i++)
            graph_add_sample(graph, layer, view_sample(layer->view, i));
        if (layer->before)
            VEC_FOR_EACH (node, &graph->tree.nodes)
                VEC_PUSH(&picture->before, node->total);
    }
    graph_colour(graph);
}

static uint64_t unscaled_before(const struct picture *picture, uint32_t node)
{
    return node < picture->before.count ? picture->before.items[node] : 0;
}

static double weight_before(const struct picture *picture, uint32_t node)
{
    return (double)unscaled_before(picture, node) * picture->graph.layers.items[0].scale;
}

/* Outside a comparison, all of the node's weight. */
static double weight_after(const struct picture *picture, uint32_t node)
{
    const struct graph *graph = &picture->graph;
    return (double)(graph->tree.nodes.items[node].total - unscaled_before(picture, node)) *
           graph->layers.items[graph->layers.count - 1].scale;
}

/* Both sides add to a comparison's widths, so what vanished keeps its place beside what is new. */
static double weight_of(const struct picture *picture, uint32_t node)
{
    return weight_before(picture, node) + weight_after(picture, node);
}

static struct weight_pair weights_of(const struct picture *picture, uint32_t node)
{
    return (struct weight_pair){weight_before(picture, node), weight_after(picture, node)};
}

static enum verdict verdict_of(const struct picture *picture, uint32_t node)
{
    const struct graph *graph = &picture->graph;
    if (!node)
        return graph->comparison->total.verdict;
    const struct graph_function *function = &graph->functions.items[graph->tree.nodes.items[node].frame];
    return significance_judge_path(&graph->comparison->test, weights_of(picture, node), function->total_verdict,
                                   function->self_verdict);
}

static int compare_boxes(const void *left, const void *right)
{
    const struct box *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->node, b->node);
}

static uint32_t heaviest_child(const struct picture *picture, uint32_t node)
{
    const struct call_node *nodes = picture->graph.tree.nodes.items;
    uint32_t best = 0;
    for (uint32_t child = nodes[node].first_child; child; child = nodes[child].next_sibling)
        if (!best || weight_of(picture, child) > weight_of(picture, best))
            best = child;
    return best;
}

/* The user's code and plugins are never folded away, and nor is anything that is not code. */
static bool stands_out(const struct picture *picture, uint32_t node)
{
    const struct graph_function *function =
        &picture->graph.functions.items[picture->graph.tree.nodes.items[node].frame];
    return function->own || function->frame.flags & NAME_PLUGIN || function->frame.role != FRAME_CODE ||
           graph_is_gap(&function->frame);
}

static void fold_chain(const struct picture *picture, struct box *box)
{
    uint32_t length = 0, node = box->node;
    for (uint32_t next; !stands_out(picture, node) && (next = heaviest_child(picture, node)) &&
                        weight_of(picture, next) >= picture->chain_share * box->weight;
         node = next)
        length++;
    if (length >= SHORTEST_CHAIN) {
        box->chain_length = length;
        box->after_chain = node;
    }
}

static void lay_out_children(struct picture *picture, struct box parent, double least)
{
    const struct call_node *nodes = picture->graph.tree.nodes.items;
    size_t first = picture->boxes.count;
    double rest = parent.chain_length ? parent.weight - weight_of(picture, parent.after_chain) : 0;
    for (uint32_t child = parent.after_chain ?: nodes[parent.node].first_child; child;
         child = parent.chain_length ? 0 : nodes[child].next_sibling) {
        struct box box = {.node = child, .row = parent.row + 1, .weight = weight_of(picture, child)};
        bool wide = box.weight >= least, room = box.row < picture->max_rows && picture->boxes.count < MAX_BOXES;
        if (wide && !room)
            picture->heaviest_cut = fmax(picture->heaviest_cut, box.weight);
        if (wide && room && picture->chain_share > 0 && !parent.chain_length)
            fold_chain(picture, &box);
        if (wide && room)
            VEC_PUSH(&picture->boxes, box);
        else
            rest += box.weight;
    }
    qsort(picture->boxes.items + first, picture->boxes.count - first, sizeof(struct box), compare_boxes);
    if (rest > 0)
        VEC_PUSH(&picture->boxes, (struct box){.row = parent.row + 1, .weight = rest});
    for (size_t i = first; i < picture->boxes.count; i++) {
        picture->boxes.items[i].start = parent.start;
        parent.start += picture->boxes.items[i].weight;
    }
}

/* Row by row, so the last box is in the last row. Box 0 is the root. */
static void lay_out(struct picture *picture)
{
    picture->boxes.count = 0;
    picture->heaviest_cut = 0;
    if (!picture->graph.tree.nodes.count || weight_of(picture, 0) <= 0)
        return;
    VEC_PUSH(&picture->boxes, (struct box){.weight = weight_of(picture, 0)});
    double least = weight_of(picture, 0) * picture->min_percent / 100;
    for (size_t i = 0; i < picture->boxes.count; i++)
        if (!i || picture->boxes.items[i].node)
            lay_out_children(picture, picture->boxes.items[i], least);
}

/* Whoever gives --min-percent wants every box of that size. */
static void lay_out_to_fit(struct picture *picture, bool whole)
{
    picture->max_rows = whole ? MAX_ROWS : USUAL_ROWS;
    lay_out(picture);
    for (size_t i = 0; !whole && i < ARRAY_LENGTH(CHAIN_SHARES) && picture->heaviest_cut > 0; i++) {
        if (i && picture->heaviest_cut <= MOST_CUT_SHARE * weight_of(picture, 0))
            return;
        picture->chain_share = CHAIN_SHARES[i];
        lay_out(picture);
    }
}

/* As XML text, cut to `columns` with an ellipsis. */
static void put_text(FILE *out, const char *text, size_t columns)
{
    bool cut = text_width(text) > columns;
    for (const char *end = text_head_end(text, columns - MIN(columns, cut)); text < end; text++) {
        const char *entity = *text == '<' ? "&lt;" : *text == '>' ? "&gt;" : *text == '&' ? "&amp;" : NULL;
        if (entity)
            fputs(entity, out);
        else
            fputc(*text, out);
    }
    if (cut)
        fputs("…", out);
}

/* The box's share, or in a comparison its change. The caller frees it. */
static char *brief_amount(const struct picture *picture, const struct box *box)
{
    if (!picture->graph.comparison)
        return xasprintf("%.1f%%", 100 * box->weight / picture->boxes.items[0].weight);
    double before = weight_before(picture, box->node), after = weight_after(picture, box->node);
    if (before == 0 || after == 0)
        return xstrdup(before == 0 ? "new" : "vanished");
    return xasprintf("%+.1f%%", 100 * (after - before) / before);
}

static struct units_text weight_text(const struct picture *picture, double weight)
{
    const struct graph *graph = &picture->graph;
    return view_weight_text(graph->comparison ? graph->comparison->unit_view : graph->layers.items[0].view,
                            weight < 0x1p63 ? (uint64_t)llround(weight) : INT64_MAX);
}

static void put_tooltip(const struct picture *picture, const struct box *box, const struct view_frame *frame,
                        const char *brief)
{
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s (", frame->name);
    if (picture->graph.comparison)
        buffer_printf(&text, "%s → ", weight_text(picture, weight_before(picture, box->node)).text);
    buffer_printf(&text, "%s, %s)", weight_text(picture, weight_after(picture, box->node)).text, brief);
    if (picture->graph.comparison)
        buffer_printf(&text, "\n%s", comparison_verdict_text(verdict_of(picture, box->node)));
    SCOPED_FREE char *source = graph_source(frame->file, frame->line);
    if (*source)
        buffer_printf(&text, "\n%s", source);
    if (frame->flags & NAME_GUESS || graph_is_gap(frame))
        buffer_printf(&text, "\n%s", graph_remark(frame));
    fputs("<title>", picture->out);
    put_text(picture->out, (char *)text.bytes, 2000);
    fputs("</title>", picture->out);
}

static void put_label(FILE *out, const struct view_frame *frame, const char *brief, size_t columns)
{
    SCOPED_FREE char *short_name = graph_short_name(frame);
    /* The function's own name matters most, then its share, and then its module. */
    size_t for_share = strlen(brief) + 2;
    bool keeps_share = text_width(short_name) + for_share <= columns || columns >= 4 * for_share;
    columns -= keeps_share ? for_share : 0;
    put_text(out, text_width(frame->name) <= columns ? frame->name : short_name, columns);
    if (keeps_share)
        fprintf(out, " <tspan>%s</tspan>", brief);
}

static struct colour box_colour(const struct picture *picture, const struct box *box,
                                const struct graph_function *function)
{
    if (picture->graph.comparison)
        return palette_change_colour(verdict_of(picture, box->node), weights_of(picture, box->node));
    if (!function)
        return GREY;
    return palette_colour(picture->graph.groups.items[function->group].tint, graph_shade(&function->frame));
}

static void put_box(const struct picture *picture, const struct box *box, int top)
{
    static const struct view_frame root = {.name = "all", .package = "", .module = "", .file = ""};
    const struct graph *graph = &picture->graph;
    FILE *out = picture->out;
    double scale = INNER_WIDTH / picture->boxes.items[0].weight;
    double left = MARGIN + box->start * scale, width = box->weight * scale;
    width -= width > 3 ? 0.8 : 0;
    top += (int)box->row * ROW;
    if (box->row && !box->node) {
        if (width >= 0.3)
            fprintf(out, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"/>\n", left, top, width,
                    ROW / 3, GREY.text);
        return;
    }

    const struct graph_function *function =
        box->node ? &graph->functions.items[graph->tree.nodes.items[box->node].frame] : NULL;
    const struct view_frame *frame = box->node ? &function->frame : &root;
    SCOPED_FREE char *first = box->chain_length ? graph_short_name(frame) : NULL;
    SCOPED_FREE char *calls = first ? xasprintf("… %u calls, from %s", box->chain_length, first) : NULL;
    struct view_frame chain = {.name = calls, .package = "", .module = "", .file = ""};
    frame = calls ? &chain : frame;
    const char *border = calls                                                ? " class=\"chain\""
                         : graph_is_gap(frame)                                ? " class=\"gap\""
                         : width > 5 && weight_after(picture, box->node) == 0 ? " class=\"vanished\""
                                                                              : "";
    SCOPED_FREE char *brief = brief_amount(picture, box);
    fprintf(out, "<rect x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" fill=\"%s\"%s>", left, top, width, ROW - 1,
            box_colour(picture, box, function).text, border);
    put_tooltip(picture, box, frame, brief);
    fputs("</rect>", out);
    if (width >= 6 + 4 * COLUMN) {
        fprintf(out, "<text x=\"%.0f\" y=\"%d\"%s>", left + 3, top + ROW - 5,
                frame->flags & NAME_GUESS ? " class=\"guess\"" : "");
        put_label(out, frame, brief, (size_t)((width - 6) / COLUMN));
        fputs("</text>", out);
    }
    fputc('\n', out);
}

static void put_line(FILE *out, const char *class, int baseline, const char *text, size_t columns)
{
    fprintf(out, "<text x=\"%d\" y=\"%d\" class=\"%s\">", MARGIN, baseline, class);
    put_text(out, text, columns);
    fputs("</text>\n", out);
}

/* Moves `left` along. An entry that does not fit is left out. */
static void put_key(FILE *out, struct colour colour, const char *name, int baseline, double *left)
{
    size_t columns = MIN(text_width(name), 40);
    double width = 14 + (double)columns * COLUMN;
    if (*left + width > WIDTH - MARGIN)
        return;
    fprintf(out, "<circle cx=\"%.0f\" cy=\"%d\" r=\"5\" fill=\"%s\"/><text x=\"%.0f\" y=\"%d\">", *left + 5,
            baseline - 4, colour.text, *left + 14, baseline);
    put_text(out, name, columns);
    fputs("</text>\n", out);
    *left += width + 14;
}

static int compare_keys(const void *left, const void *right)
{
    const struct graph_group *a = left, *b = right;
    return a->plugin != b->plugin ? b->plugin - a->plugin : COMPARE(b->self, a->self);
}

static void put_legend(const struct picture *picture, int baseline)
{
    double left = MARGIN;
    if (picture->graph.comparison) {
        static const struct {
            enum verdict verdict;
            struct weight_pair weights;
            const char *name;
        } keys[] = {{VERDICT_LOWER, {1, 0}, "vanished (dashed)"},
                    {VERDICT_LOWER, {3, 2}, "less"},
                    {VERDICT_NO_CHANGE, {1, 1}, "within noise"},
                    {VERDICT_WITHIN_DRIFT, {1, 1}, "cannot tell from drift"},
                    {VERDICT_HIGHER, {2, 3}, "more"},
                    {VERDICT_HIGHER, {0, 1}, "new"}};
        for (size_t i = 0; i < ARRAY_LENGTH(keys); i++)
            put_key(picture->out, palette_change_colour(keys[i].verdict, keys[i].weights), keys[i].name, baseline,
                    &left);
        return;
    }
    SCOPED_VEC VEC(struct graph_group) groups = {0};
    VEC_FOR_EACH (group, &picture->graph.groups)
        if (group->plugin || group->self >= 0.001)
            VEC_PUSH(&groups, *group);
    VEC_SORT(&groups, compare_keys);
    VEC_FOR_EACH (group, &groups) {
        SCOPED_FREE char *name = xasprintf("%s%s", group->name,
                                           group->plugin ? " (plugin)"
                                           : group->own  ? " (your code)"
                                                         : "");
        put_key(picture->out, palette_colour(group->tint, 0), name, baseline, &left);
    }
}

static void put_start(FILE *out, int height)
{
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%d\" viewBox=\"0 0 %d %d\" "
            "style=\"width: 100%%; height: auto\">\n"
            "<style>\n"
            "text { font-family: Menlo, 'DejaVu Sans Mono', Consolas, monospace; font-size: 11px; fill: #1b1f27; }\n"
            "g text { pointer-events: none; }\n"
            "g rect:hover { stroke: #1b1f27; }\n"
            "tspan, .quiet { fill-opacity: 0.68; }\n"
            ".title { font-size: 16px; font-weight: bold; }\n"
            ".warning { fill: #b3261e; }\n"
            ".chain { fill-opacity: 0.35; }\n"
            ".guess { font-style: italic; }\n"
            ".gap { stroke: #b3261e; stroke-dasharray: 3 2; }\n"
            ".vanished { stroke: #1b1f27; stroke-width: 0.6; stroke-dasharray: 3 2; }\n"
            "</style>\n"
            "<rect width=\"100%%\" height=\"100%%\" fill=\"#ffffff\"/>\n",
            WIDTH, height, WIDTH, height);
}

static char *footnote(const struct picture *picture)
{
    if (!picture->boxes.count)
        return xstrdup("There are no samples to draw.");
    return xasprintf("%s are below, heaviest first. %sA thin grey strip holds what is under %g%%%s. ~ marks a guess.",
                     picture->graph.layers.items[0].view->inverted ? "Callers" : "Callees",
                     picture->graph.comparison ? "Width is before plus after. " : "", picture->min_percent,
                     picture->chain_share > 0    ? ", or folded or too deep: --min-percent 0.1 draws those"
                     : picture->heaviest_cut > 0 ? ", or past the size limit"
                                                 : "");
}

static void put_picture(const struct picture *picture, const struct caption *caption)
{
    FILE *out = picture->out;
    size_t columns = (size_t)(INNER_WIDTH / COLUMN), warning_count = MIN(caption->warnings.count, MAX_WARNINGS);
    int rows = picture->boxes.count ? (int)picture->boxes.items[picture->boxes.count - 1].row + 1 : 0;
    int top = 2 * MARGIN + (3 + (int)warning_count) * LINE, bottom = top + rows * ROW + LINE;
    put_start(out, bottom + MARGIN);

    int baseline = MARGIN + 12;
    put_line(out, "title", baseline, caption->title, columns * 2 / 3);
    SCOPED_BUFFER struct buffer facts = {0};
    VEC_FOR_EACH (fact, &caption->facts)
        buffer_printf(&facts, "%s · ", *fact);
    VEC_FOR_EACH (figure, &caption->figures)
        buffer_printf(&facts, "%s · ", *figure);
    buffer_printf(&facts, "ghcprof");
    put_line(out, "quiet", baseline += LINE + 2, (char *)facts.bytes, columns);
    for (size_t i = 0; i < warning_count; i++) {
        bool more = i + 1 == warning_count && warning_count < caption->warnings.count;
        put_line(out, "warning", baseline += LINE,
                 more ? "`ghcprof report` lists more warnings." : caption->warnings.items[i], columns);
    }
    put_legend(picture, top - 12);

    fputs("<g>\n", out);
    VEC_FOR_EACH (box, &picture->boxes)
        put_box(picture, box, top);
    fputs("</g>\n", out);
    SCOPED_FREE char *last_line = footnote(picture);
    put_line(out, "quiet", bottom, last_line, columns);
    fputs("</svg>\n", out);
}

static void draw(struct picture *picture)
{
    const struct query *query = &picture->graph.layers.items[0].view->query;
    picture->min_percent = query->has_min_percent ? query->min_percent : DEFAULT_MIN_PERCENT;
    add_samples(picture);
    lay_out_to_fit(picture, query->has_min_percent);
    SCOPED(caption_deinit) struct caption caption;
    caption_init(&caption, &picture->graph);
    VEC_FOR_EACH (suspect, &caption.suspects)
        VEC_PUSH(&caption.warnings, xstrdup(*suspect));
    put_picture(picture, &caption);
}

struct error *svg_render(const struct profile *profile, const struct query *query, FILE *out)
{
    SCOPED(view_destroy_scoped) struct view *view = view_create(profile, query);
    SCOPED(picture_deinit) struct picture picture = {.out = out};
    graph_add_view(&picture.graph, view);
    draw(&picture);
    return NULL;
}

struct error *svg_render_comparison(const struct comparison *comparison, FILE *out)
{
    SCOPED(picture_deinit) struct picture picture = {.out = out};
    graph_add_comparison(&picture.graph, comparison);
    draw(&picture);
    return NULL;
}
