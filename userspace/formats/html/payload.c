#include "userspace/formats/html/payload.h"

#include "userspace/formats/flame/caption.h"
#include "userspace/formats/html/build_rows.h"
#include "userspace/formats/html/hot_lines.h"
#include "userspace/model/words.h"
#include "userspace/profile/comparison.h"

#include <inttypes.h>
#include <jansson.h>

enum column {
    COLUMN_NODE,
    COLUMN_MICROS,
    COLUMN_WEIGHT,
    COLUMN_TRACK,
    COLUMN_LINE,
    COLUMN_ACTIVITY,
    COLUMN_OWNER,
    COLUMN_WORK,
    COLUMN_COUNT,
};

enum {
    /* A program may start a thread for each request, and no menu can list those. */
    MAX_LISTED_THREADS = 2000,
    MAX_COMMAND_BYTES = 120,
};

struct menu_thread {
    uint32_t process; /* an index into the encoder's */
    uint32_t os_thread;
    uint64_t id; /* Haskell's, or 0 */
    const char *label;
    double share;
    int menu_index; /* or -1 */
};

struct menu_process {
    const struct recording_process *process;
    double share;
};

/* The samples that one setting of the page's menus cannot tell apart. */
struct track {
    uint32_t layer;
    uint32_t thread; /* or RECORDING_NONE */
};

struct page_encoder {
    struct graph *graph;
    struct hot_lines lines;
    struct page_build build;
    VEC(struct menu_process) processes;
    VEC(struct menu_thread) threads;
    VEC(struct track) tracks;
    VEC(struct view_frame) owners;
    struct map process_index, thread_index, track_index, owner_index;

    bool timed; /* samples have times, processes and threads that can be chosen */
    uint64_t start_ns, sample_count;
    struct buffer columns[COLUMN_COUNT];
    uint64_t previous[COLUMN_COUNT];

    struct buffer header;
    bool header_failed;
};

static void encoder_deinit(struct page_encoder *encoder)
{
    hot_lines_deinit(&encoder->lines);
    page_build_deinit(&encoder->build);
    VEC_DEINIT(&encoder->processes);
    VEC_DEINIT(&encoder->threads);
    VEC_DEINIT(&encoder->tracks);
    VEC_DEINIT(&encoder->owners);
    map_deinit(&encoder->owner_index);
    map_deinit(&encoder->process_index);
    map_deinit(&encoder->thread_index);
    map_deinit(&encoder->track_index);
    for (int column = 0; column < COLUMN_COUNT; column++)
        buffer_deinit(&encoder->columns[column]);
    buffer_deinit(&encoder->header);
}

/* The key's index in a table of `count` items; `count` itself if the key is new. */
static uint32_t index_of(struct map *index, uint64_t key, size_t count)
{
    bool added;
    uint64_t *value = map_upsert(index, key, &added);
    if (added)
        *value = count;
    return (uint32_t)*value;
}

static uint32_t thread_of(struct page_encoder *encoder, const struct view *view, const struct profile_sample *sample)
{
    uint32_t process = index_of(&encoder->process_index, sample->process, encoder->processes.count);
    if (process == encoder->processes.count)
        VEC_PUSH(&encoder->processes,
                 (struct menu_process){.process = &view->profile->processes.items[sample->process]});

    /* A thread has an entry for each of its labels, or one label would be credited with the others' samples. */
    const char *label = profile_label(view->profile, sample);
    uint64_t key[] = {process, sample->thread, sample->thread ? 0 : sample->os_thread,
                      strings_hash(label, strlen(label))};
    uint32_t index = index_of(&encoder->thread_index, strings_hash(key, sizeof(key)), encoder->threads.count);
    if (index == encoder->threads.count)
        VEC_PUSH(&encoder->threads,
                 (struct menu_thread){
                     .process = process, .os_thread = sample->os_thread, .id = sample->thread, .label = label});

    struct menu_thread *thread = &encoder->threads.items[index];
    double share = (double)sample->weight / (double)MAX(view->weight, 1);
    thread->share += share;
    encoder->processes.items[process].share += share;
    return index;
}

static void put_cell(struct page_encoder *encoder, enum column column, uint64_t value)
{
    uint64_t step = value - encoder->previous[column];
    buffer_append_varint(&encoder->columns[column], step >> 63 ? ~(step << 1) : step << 1);
    encoder->previous[column] = value;
}

/* By name, as the two sides of a comparison number their frames apart. */
static uint64_t owner_cell(struct page_encoder *encoder, struct view *view, const struct profile_sample *sample)
{
    if (view->event == EVENT_LIVE || !view_has_own_code(view))
        return UINT64_MAX;
    bool inferred;
    uint32_t id = view_owner(view, sample, &inferred);
    const struct view_frame *frame = &view->frames.items[id];
    uint32_t index =
        index_of(&encoder->owner_index, strings_hash(frame->name, strlen(frame->name)), encoder->owners.count);
    if (index == encoder->owners.count)
        VEC_PUSH(&encoder->owners, *frame);
    return 2 * (uint64_t)index + inferred;
}

static void add_sample(struct page_encoder *encoder, uint32_t layer_index, const struct profile_sample *sample)
{
    struct graph_layer *layer = &encoder->graph->layers.items[layer_index];
    struct graph_place place = graph_add_sample(encoder->graph, layer, sample);
    struct track track = {layer_index, encoder->timed ? thread_of(encoder, layer->view, sample) : RECORDING_NONE};
    uint32_t track_index =
        index_of(&encoder->track_index, (uint64_t)track.layer << 32 | track.thread, encoder->tracks.count);
    if (track_index == encoder->tracks.count)
        VEC_PUSH(&encoder->tracks, track);

    put_cell(encoder, COLUMN_NODE, place.node);
    put_cell(encoder, COLUMN_MICROS, encoder->timed ? (sample->time_ns - encoder->start_ns) / 1000 : 0);
    put_cell(encoder, COLUMN_WEIGHT, sample->weight);
    put_cell(encoder, COLUMN_TRACK, track_index);
    /* Line numbers move between two versions of a program, so a comparison has none. */
    put_cell(encoder, COLUMN_LINE,
             encoder->graph->comparison ? UINT64_MAX
                                        : (uint64_t)hot_lines_add(&encoder->lines, layer->view, sample, place));
    put_cell(encoder, COLUMN_ACTIVITY, sample->activity);
    put_cell(encoder, COLUMN_OWNER, owner_cell(encoder, layer->view, sample));
    put_cell(encoder, COLUMN_WORK, (uint64_t)page_build_add(&encoder->build, layer->view->profile, sample));
    encoder->sample_count++;
}

/* The profile's own start, so that the timeline's seconds are those of --since and --until. */
static uint64_t start_of(const struct graph *graph)
{
    const struct view *first = graph->layers.items[0].view;
    uint64_t start_ns = first->query.since.kind == MOMENT_OPEN ? first->profile->start_ns : UINT64_MAX;
    VEC_FOR_EACH (layer, &graph->layers)
        if (layer->view->samples.count)
            start_ns = MIN(start_ns, view_sample(layer->view, 0)->time_ns);
    return start_ns == UINT64_MAX ? first->profile->start_ns : start_ns;
}

static int append_json(const char *text, size_t length, void *header)
{
    buffer_append(header, text, length);
    return 0;
}

/* Takes `value`. The tables are written an item at a time, as a tree of them all would be ten times their size. */
static void put_json(struct page_encoder *encoder, json_t *value)
{
    if (!value || json_dump_callback(value, append_json, &encoder->header, JSON_COMPACT | JSON_ENCODE_ANY))
        encoder->header_failed = true;
    json_decref(value);
}

static void put_field(struct page_encoder *encoder, const char *key, json_t *value)
{
    buffer_printf(&encoder->header, "%c\"%s\":", encoder->header.length ? ',' : '{', key);
    put_json(encoder, value);
}

static void start_table(struct page_encoder *encoder, const char *key)
{
    put_field(encoder, key, json_array());
}

/* Reopens the table that ends the header. */
static void put_item(struct page_encoder *encoder, json_t *value)
{
    struct buffer *header = &encoder->header;
    header->length--;
    if (header->bytes[header->length - 1] != '[')
        buffer_append(header, ",", 1);
    put_json(encoder, value);
    buffer_append(header, "]", 1);
}

static void put_caption(struct page_encoder *encoder)
{
    SCOPED(caption_deinit) struct caption caption;
    caption_init(&caption, encoder->graph);
    put_field(encoder, "title", json_string(caption.title));
    start_table(encoder, "facts");
    VEC_FOR_EACH (fact, &caption.facts)
        put_item(encoder, json_string(*fact));
    start_table(encoder, "warnings");
    VEC_FOR_EACH (warning, &caption.warnings)
        put_item(encoder, json_string(*warning));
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

static void put_settings(struct page_encoder *encoder)
{
    const struct graph *graph = encoder->graph;
    const struct view *first = graph->layers.items[0].view;
    put_field(encoder, "diff", json_boolean(graph->comparison));
    put_field(encoder, "timed", json_boolean(encoder->timed));
    put_field(encoder, "inverted", json_boolean(first->inverted));
    put_field(encoder, "startMicros",
              json_integer((json_int_t)(encoder->start_ns - MIN(encoder->start_ns, first->profile->start_ns)) / 1000));
    put_field(encoder, "test", graph->comparison ? test_json(&graph->comparison->test) : json_null());
    start_table(encoder, "events");
    for (size_t i = 0; i < (graph->comparison ? 1 : graph->layers.count); i++) {
        const struct view *view = graph->comparison ? graph->comparison->unit_view : graph->layers.items[i].view;
        put_item(encoder, json_pack("{ssss}", "name", event_kinds[view->event].key, "unit", view_unit(view)));
    }
    start_table(encoder, "activities");
    for (int activity = 0; activity < ACTIVITY_COUNT; activity++)
        put_item(encoder, json_pack("{sisi}", "hue", palette_activities[activity].hue, "saturation",
                                    palette_activities[activity].saturation));
}

static const char *change_name(enum verdict verdict)
{
    return verdict_is_change(verdict) ? verdict_name(verdict) : NULL;
}

static void put_functions(struct page_encoder *encoder)
{
    start_table(encoder, "groups");
    VEC_FOR_EACH (group, &encoder->graph->groups)
        put_item(encoder, json_pack("{sssbsisi}", "name", group->name, "plugin", group->plugin, "hue", group->tint.hue,
                                    "saturation", group->tint.saturation));
    start_table(encoder, "functions");
    VEC_FOR_EACH (function, &encoder->graph->functions) {
        const struct view_frame *frame = &function->frame;
        SCOPED_FREE char *short_name = graph_short_name(frame);
        SCOPED_FREE char *source = graph_source(frame->file, frame->line);
        put_item(encoder,
                 json_pack("{sssssisisssssbsbsbss*ss*}", "name", frame->name, "short", short_name, "group",
                           (int)function->group, "shade", graph_shade(frame), "source", source, "remark",
                           graph_remark(frame), "guess", frame->flags & NAME_GUESS, "gap", graph_is_gap(frame), "code",
                           frame->role == FRAME_CODE || frame->role == FRAME_CLOSURE, "selfChange",
                           change_name(function->self_verdict), "totalChange", change_name(function->total_verdict)));
    }
    start_table(encoder, "owners");
    VEC_FOR_EACH (owner, &encoder->owners) {
        SCOPED_FREE char *source = graph_source(owner->file, owner->line);
        put_item(encoder,
                 json_pack("{sssssb}", "name", owner->name, "source", source, "marker", owner->kind == NAME_MARKER));
    }
    start_table(encoder, "lines");
    VEC_FOR_EACH (line, &encoder->lines.lines) {
        SCOPED_FREE char *source = graph_source(line->location->name.source_file, line->location->name.line);
        put_item(encoder, json_pack("{sissss}", "fn", (int)line->function, "source", source, "text", line->text ?: ""));
    }
}

static void put_build(struct page_encoder *encoder)
{
    start_table(encoder, "buildTables");
    for (enum build_table table = 0; table < BUILD_TABLE_COUNT; table++)
        put_item(encoder, json_string(build_table_words[table].title));
    start_table(encoder, "buildRows");
    VEC_FOR_EACH (row, &encoder->build.rows)
        put_item(encoder, json_pack("{siss}", "table", (int)row->table, "name", row->name));
    start_table(encoder, "works");
    VEC_FOR_EACH (work, &encoder->build.works) {
        json_t *rows = json_array();
        for (enum build_table table = 0; table < BUILD_TABLE_COUNT; table++)
            if (work->rows[table] >= 0)
                json_array_append_new(rows, json_integer(work->rows[table]));
        put_item(encoder, rows);
    }
}

static json_t *process_name(const struct recording_process *process, const struct query *query)
{
    const char *arguments = query->show_arguments ? strchrnul(process->command_line, ' ') : "";
    /* The end of a compiler's command line is what tells it from the others. */
    bool cut = strlen(arguments) > MAX_COMMAND_BYTES;
    if (cut)
        arguments += strlen(arguments) - MAX_COMMAND_BYTES;
    while (((unsigned char)*arguments & 0xc0) == 0x80)
        arguments++;
    return json_sprintf("%s (%u)%s%s", process->name, process->pid, cut ? " …" : "", arguments);
}

static json_t *thread_name(const struct page_encoder *encoder, const struct menu_thread *thread)
{
    const struct recording_process *process = encoder->processes.items[thread->process].process;
    SCOPED_FREE char *where =
        encoder->processes.count > 1 ? xasprintf(" of %s (%u)", process->name, process->pid) : NULL;
    if (!thread->id)
        return json_sprintf("OS thread %u%s", thread->os_thread, where ?: "");
    return json_sprintf("%s%sthread %" PRIu64 "%s", thread->label, *thread->label ? ": " : "", thread->id, where ?: "");
}

static int compare_threads(const void *left, const void *right)
{
    const struct menu_thread *a = *(struct menu_thread *const *)left, *b = *(struct menu_thread *const *)right;
    return a->share != b->share ? COMPARE(b->share, a->share) : COMPARE(a, b);
}

static void put_menus(struct page_encoder *encoder)
{
    start_table(encoder, "processes");
    VEC_FOR_EACH (process, &encoder->processes)
        put_item(encoder, json_pack("{sosf}", "name",
                                    process_name(process->process, &encoder->graph->layers.items[0].view->query),
                                    "share", process->share));

    SCOPED_VEC VEC(struct menu_thread *) ranked = {0};
    VEC_FOR_EACH (thread, &encoder->threads)
        VEC_PUSH(&ranked, thread);
    VEC_SORT(&ranked, compare_threads);
    start_table(encoder, "threads");
    for (size_t i = 0; i < ranked.count; i++) {
        struct menu_thread *thread = ranked.items[i];
        thread->menu_index = i < MAX_LISTED_THREADS ? (int)i : -1;
        if (thread->menu_index >= 0)
            put_item(encoder,
                     json_pack("{sosi}", "name", thread_name(encoder, thread), "process", (int)thread->process));
    }

    start_table(encoder, "tracks");
    VEC_FOR_EACH (track, &encoder->tracks) {
        const struct graph_layer *layer = &encoder->graph->layers.items[track->layer];
        const struct menu_thread *thread =
            track->thread == RECORDING_NONE ? NULL : &encoder->threads.items[track->thread];
        put_item(encoder, json_pack("{sisisisbsf}", "event", encoder->graph->comparison ? 0 : (int)track->layer,
                                    "process", thread ? (int)thread->process : -1, "thread",
                                    thread ? thread->menu_index : -1, "before", layer->before, "scale", layer->scale));
    }
}

static void put_tree(const struct graph *graph, struct buffer *payload)
{
    const struct call_node *nodes = graph->tree.nodes.items;
    /* By the caller's function plus 1, or 0 for the root. */
    SCOPED_FREE uint32_t *latest_callee = xcalloc(graph->functions.count + 1, sizeof(*latest_callee));
    buffer_append_varint(payload, MAX(graph->tree.nodes.count, 1));
    for (size_t node = 1; node < graph->tree.nodes.count; node++) {
        uint32_t parent = nodes[node].parent, function = nodes[node].frame;
        uint32_t *expected = &latest_callee[parent ? nodes[parent].frame + 1 : 0];
        bool jump = parent != node - 1;
        buffer_append_varint(payload, (function == *expected ? 0 : 2 * ((uint64_t)function + 1)) + jump);
        if (jump)
            buffer_append_varint(payload, node - parent);
        *expected = function;
    }
}

struct error *payload_encode(struct graph *graph, struct buffer *payload)
{
    const struct profile *profile = graph->layers.items[0].view->profile;
    SCOPED(encoder_deinit)
    struct page_encoder encoder = {.graph = graph,
                                   .timed = !graph->comparison && !profile->folded && !profile->heaps.count,
                                   .start_ns = start_of(graph)};
    graph->root_first = true;
    for (uint32_t layer = 0; layer < graph->layers.count; layer++) {
        const struct view *view = graph->layers.items[layer].view;
        for (size_t i = 0; i < view->samples.count; i++)
            add_sample(&encoder, layer, view_sample(view, i));
    }
    graph_colour(graph);
    hot_lines_read_text(&encoder.lines, profile);

    put_caption(&encoder);
    put_settings(&encoder);
    put_functions(&encoder);
    put_menus(&encoder);
    put_build(&encoder);
    buffer_append(&encoder.header, "}", 1);
    if (encoder.header_failed)
        return error_create(ERROR_DAMAGED, "cannot write the page: a name in the profile is not UTF-8");

    buffer_append_varint(payload, encoder.header.length);
    buffer_append(payload, encoder.header.bytes, encoder.header.length);
    put_tree(graph, payload);
    buffer_append_varint(payload, encoder.sample_count);
    for (int column = 0; encoder.sample_count && column < COLUMN_COUNT; column++)
        buffer_append(payload, encoder.columns[column].bytes, encoder.columns[column].length);
    return NULL;
}
