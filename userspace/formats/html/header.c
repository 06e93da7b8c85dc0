#include "userspace/formats/html/header.h"

#include "userspace/formats/flame/caption.h"
#include "userspace/profile/findings.h"

#include <jansson.h>

struct header {
    struct buffer *json;
    bool failed;
};

static int append_json(const char *text, size_t length, void *json)
{
    buffer_append(json, text, length);
    return 0;
}

/* Takes `value`. The tables are written an item at a time, as a tree of them all would be ten times their size. */
static void put_json(struct header *header, json_t *value)
{
    if (!value || json_dump_callback(value, append_json, header->json, JSON_COMPACT | JSON_ENCODE_ANY))
        header->failed = true;
    json_decref(value);
}

static void put_field(struct header *header, const char *key, json_t *value)
{
    buffer_printf(header->json, "%c\"%s\":", header->json->length ? ',' : '{', key);
    put_json(header, value);
}

static void start_table(struct header *header, const char *key)
{
    put_field(header, key, json_array());
}

/* Reopens the table that ends the header. */
static void put_item(struct header *header, json_t *value)
{
    struct buffer *json = header->json;
    json->length--;
    if (json->bytes[json->length - 1] != '[')
        buffer_append(json, ",", 1);
    put_json(header, value);
    buffer_append(json, "]", 1);
}

static void put_caption(struct header *header, const struct graph *graph)
{
    SCOPED(caption_deinit) struct caption caption;
    caption_init(&caption, graph);
    put_field(header, "title", json_string(caption.title));
    start_table(header, "facts");
    VEC_FOR_EACH (fact, &caption.facts)
        put_item(header, json_string(*fact));
    start_table(header, "warnings");
    VEC_FOR_EACH (warning, &caption.warnings)
        put_item(header, json_string(*warning));
}

static void put_findings(struct header *header, const struct graph *graph)
{
    const struct view *view = graph->layers.items[0].view;
    start_table(header, "findings");
    if (graph->comparison || view->profile->folded || view->profile->heaps.count > 1)
        return;
    VEC_FOR_EACH (suspect, &view->profile->suspects) {
        SCOPED_FREE char *text = xasprintf("%s: %s", units_bytes(suspect->bytes).text, suspect->text);
        put_item(header, json_pack("{ssssss}", "text", text, "advice", suspect->advice, "path", suspect->path));
    }
    SCOPED(summary_destroy_scoped) struct summary *summary = summary_create(view->profile, &view->query);
    summary_update(summary);
    SCOPED(findings_deinit) struct findings findings = {0};
    findings_init(&findings, summary);
    for (const struct finding *finding = findings.items; finding < findings.items + findings.count; finding++)
        put_item(header,
                 json_pack("{ssssss*}", "text", finding->text, "advice", finding->advice, "owner", finding->function));
}

static json_t *test_json(const struct change_test *test)
{
    return json_pack("{s{sfsf} s{sfsf} ss sf sf sf sf sf sf sf sb}", "sample", "before", test->sample.before, "after",
                     test->sample.after, "whole", "before", test->whole.before, "after", test->whole.after,
                     "wholeVerdict", verdict_name(test->whole_verdict), "deviations", test->deviations,
                     "wholeDeviations", test->whole_deviations, "noise", test->noise, "scatter", test->scatter, "drift",
                     test->drift, "control", test->control, "controlVariance", test->control_variance, "shares",
                     test->shares);
}

static json_t *micros_json(uint64_t ns)
{
    return json_integer((json_int_t)(ns / 1000));
}

static json_t *range_json(struct time_range range)
{
    return range.until_ns ? json_pack("[oo]", micros_json(range.since_ns), micros_json(range.until_ns)) : json_null();
}

static void put_times(struct header *header, const struct page_contents *page)
{
    const struct html_window *window = page->window;
    /* Seconds on the page are those of --since and --until. */
    uint64_t origin_ns = window ? 0 : MIN(page->span.since_ns, page->graph->layers.items[0].view->profile->start_ns);
    put_field(header, "timed", json_boolean(page->facets.timed));
    put_field(header, "startMicros", micros_json(page->span.since_ns - origin_ns));
    put_field(header, "micros", micros_json(page->span.until_ns - page->span.since_ns));
    put_field(header, "served",
              window ? json_pack("{sssoso}", "host", window->host, "range", range_json(window->range), "before",
                                 range_json(window->before))
                     : json_null());
}

static void put_events(struct header *header, const struct graph *graph)
{
    put_field(header, "diff", json_boolean(graph->comparison));
    put_field(header, "inverted", json_boolean(graph->layers.items[0].view->inverted));
    put_field(header, "test", graph->comparison ? test_json(&graph->comparison->test) : json_null());
    start_table(header, "events");
    for (size_t i = 0; i < (graph->comparison ? 1 : graph->layers.count); i++) {
        const struct view *view = graph->comparison ? graph->comparison->unit_view : graph->layers.items[i].view;
        const struct event_kind *kind = &event_kinds[view->event];
        bool folded = view->profile->folded;
        put_item(header, json_pack("{sssssssb}", "name", kind->key, "phrase", folded ? "" : kind->phrase, "unit",
                                   view_unit(view), "sampled",
                                   !folded && !graph->comparison && event_is_sampled(view->event) &&
                                       view->event != EVENT_PAUSE));
    }
    start_table(header, "layers");
    VEC_FOR_EACH (layer, &graph->layers)
        put_item(header,
                 json_pack("{sisIsbsf}", "event", graph->comparison ? 0 : (int)(layer - graph->layers.items), "samples",
                           (json_int_t)layer->view->samples.count, "before", layer->before, "scale", layer->scale));
}

static const char *change_name(enum verdict verdict)
{
    return verdict_is_change(verdict) ? verdict_name(verdict) : NULL;
}

static void put_functions(struct header *header, const struct graph *graph)
{
    start_table(header, "groups");
    VEC_FOR_EACH (group, &graph->groups)
        put_item(header, json_pack("{sssbsbsisi}", "name", group->name, "plugin", group->plugin, "own", group->own,
                                   "hue", group->tint.hue, "saturation", group->tint.saturation));
    start_table(header, "functions");
    VEC_FOR_EACH (function, &graph->functions) {
        const struct view_frame *frame = &function->frame;
        SCOPED_FREE char *short_name = graph_short_name(frame);
        SCOPED_FREE char *source = graph_source(frame->file, frame->line);
        bool code = frame->role == FRAME_CODE || frame->role == FRAME_CLOSURE;
        put_item(header,
                 json_pack("{ss ss ss ss si si ss ss sb sb sb sb ss* ss*}", "name", frame->name, "short", short_name,
                           "module", frame->module, "package", frame->package, "group", (int)function->group, "shade",
                           graph_shade(frame), "source", source, "remark", graph_remark(frame), "guess",
                           frame->flags & NAME_GUESS, "gap", graph_is_gap(frame), "code", code, "marker",
                           frame->kind == NAME_MARKER, "selfChange", change_name(function->self_verdict), "totalChange",
                           change_name(function->total_verdict)));
    }
}

static void put_lines(struct header *header, const struct hot_lines *lines)
{
    start_table(header, "lines");
    VEC_FOR_EACH (line, &lines->lines)
        put_item(header, json_pack("{sisisIsb}", "fn", (int)line->function, "file", (int)line->file, "number",
                                   (json_int_t)line->number, "inferred", line->inferred));
    start_table(header, "files");
    VEC_FOR_EACH (file, &lines->files) {
        json_t *texts = json_object();
        VEC_FOR_EACH (line, &file->quoted) {
            SCOPED_FREE char *number = xasprintf("%u", line->number);
            json_object_set_new(texts, number, json_string(line->text));
        }
        put_item(header, json_pack("{ssso}", "path", file->path, "text", texts));
    }
}

static json_t *value_json(size_t facet, const struct facet_value *value)
{
    switch (facet) {
    case FACET_STATE:
        return json_pack("{sss{sisi}}", "name", value->name, "tint", "hue", value->tint.hue, "saturation",
                         value->tint.saturation);
    case FACET_THREAD:
        return json_pack("{sssi}", "name", value->name, "process", value->process);
    case FACET_OWNER: {
        const struct view_frame *frame = &value->view->frames.items[value->frame];
        SCOPED_FREE char *source = graph_source(frame->file, frame->line);
        return json_pack("{sssssb}", "name", value->name, "note", source, "marker", frame->kind == NAME_MARKER);
    }
    default:
        return json_pack("{ss}", "name", value->name);
    }
}

static void put_facets(struct header *header, const struct facets *facets)
{
    start_table(header, "facets");
    for (size_t i = 0; i < facets->all.count; i++) {
        const struct facet *facet = &facets->all.items[i];
        json_t *values = json_array();
        VEC_FOR_EACH (value, &facet->values)
            header->failed |= json_array_append_new(values, value_json(i, value)) != 0;
        put_item(header, json_pack("{sssssbso}", "key", facet->key, "title", facet->title, "build",
                                   i >= FACET_FIRST_BUILD_TABLE && i < FACET_FIRST_TAG, "values", values));
    }
}

struct error *page_header_encode(const struct page_contents *page, struct buffer *json)
{
    struct header header = {.json = json};
    put_caption(&header, page->graph);
    put_findings(&header, page->graph);
    put_times(&header, page);
    put_events(&header, page->graph);
    put_functions(&header, page->graph);
    put_lines(&header, &page->lines);
    put_facets(&header, &page->facets);
    buffer_append(json, "}", 1);
    if (header.failed)
        return error_create(ERROR_DAMAGED, "cannot write the page: a name in the profile is not UTF-8");
    return NULL;
}
