#include "userspace/formats/flame/graph.h"

#include "userspace/model/build_keys.h"
#include "userspace/profile/comparison.h"

void graph_add_view(struct graph *graph, struct view *view)
{
    VEC_PUSH(&graph->layers, (struct graph_layer){.view = view, .scale = 1});
}

void graph_add_comparison(struct graph *graph, const struct comparison *comparison)
{
    graph->comparison = comparison;
    VEC_PUSH(&graph->layers,
             (struct graph_layer){.view = comparison->before.view, .scale = comparison->before.scale, .before = true});
    VEC_PUSH(&graph->layers, (struct graph_layer){.view = comparison->after.view, .scale = comparison->after.scale});
}

static uint64_t function_key(struct graph *graph, const struct view_frame *frame)
{
    /* A folded file has a process as a frame of code, which must meet the process of a recording. */
    const struct comparison *comparison = graph->comparison;
    bool mixed = comparison && comparison->before.view->profile->folded != comparison->after.view->profile->folded;
    return (uint64_t)strings_intern(&graph->names, frame->name) << 8 | (mixed ? FRAME_CODE : frame->role);
}

static bool is_own(const struct view *view, const struct view_frame *frame)
{
    struct name name = {.package = frame->package, .module = frame->module, .kind = frame->kind, .flags = frame->flags};
    return frame->role == FRAME_FOR || view_is_own(view, &name);
}

static uint32_t intern_function(struct graph *graph, const struct view *view, const struct view_frame *frame)
{
    bool added;
    uint64_t *index = map_upsert(&graph->function_index, function_key(graph, frame), &added);
    if (added) {
        *index = graph->functions.count;
        VEC_PUSH(&graph->functions, (struct graph_function){0});
    }
    /* The later layer wins, so a comparison shows where a function is now. */
    graph->functions.items[*index].frame = *frame;
    graph->functions.items[*index].own = is_own(view, frame);
    return (uint32_t)*index;
}

struct graph_place graph_add_sample(struct graph *graph, struct graph_layer *layer, const struct profile_sample *sample)
{
    struct view *view = layer->view;
    struct view_stack stack = view_stack(view, sample);
    while (layer->function_of_frame.count < view->frames.count) {
        uint32_t function = intern_function(graph, view, &view->frames.items[layer->function_of_frame.count]);
        VEC_PUSH(&layer->function_of_frame, function);
    }

    VEC_RESERVE(&graph->stack, stack.depth);
    const uint32_t *function_of_frame = layer->function_of_frame.items;
    bool reverse = graph->root_first && view->inverted;
    for (uint32_t i = 0; i < stack.depth; i++)
        graph->stack.items[reverse ? stack.depth - 1 - i : i] = function_of_frame[stack.frames[i]];

    /* Only the runtime's own frames can be the collector's, and those lie next to the leaf. */
    for (uint32_t i = 0; i < stack.depth; i++) {
        uint32_t frame = stack.frames[view->inverted ? i : stack.depth - 1 - i];
        struct graph_function *function = &graph->functions.items[function_of_frame[frame]];
        if (function->frame.kind == NAME_HASKELL)
            break;
        function->gc_balance += sample->activity == ACTIVITY_GC ? 1 : -1;
    }

    uint32_t leaf = function_of_frame[stack.frames[stack.leaf]];
    graph->functions.items[leaf].self += (double)sample->weight / (double)MAX(view->weight, 1);
    struct graph_place place = {
        .node = call_tree_add_stack(&graph->tree, graph->stack.items, stack.depth, sample->weight),
        .leaf = {leaf, stack.locations[stack.leaf]},
        .own = {RECORDING_NONE, RECORDING_NONE},
    };
    for (uint32_t i = 0; i < stack.depth && place.own.function == RECORDING_NONE; i++) {
        uint32_t index = view->inverted ? i : stack.depth - 1 - i, function = function_of_frame[stack.frames[index]];
        if (graph->functions.items[function].own)
            place.own = (struct graph_frame){function, stack.locations[index]};
    }
    return place;
}

static struct graph_group standing_group(int index)
{
    const struct graph_group groups[] = {
        [GRAPH_GROUP_GC] = {.name = "GC", .tint = palette_activities[ACTIVITY_GC]},
        [GRAPH_GROUP_RUNTIME] = {.name = "runtime", .tint = palette_activities[ACTIVITY_RTS]},
        [GRAPH_GROUP_STRUCTURE] = {.name = "process or thread", .tint = palette_structure},
    };
    return groups[index];
}

static struct graph_group haskell_group(const struct graph_function *function)
{
    const struct view_frame *frame = &function->frame;
    const char *package = *frame->package ? frame->package : "unknown package";
    if (function->own)
        return (struct graph_group){.name = package, .own = true, .tint = palette_own(package)};
    const struct compiler_part *part = strcmp(package, "ghc") ? NULL : palette_compiler_part(frame->module);
    return (struct graph_group){.name = part ? part->name : package,
                                .tint = part ? part->tint : palette_library(package)};
}

static struct graph_group group_of(const struct graph_function *function, const struct view *view)
{
    const struct view_frame *frame = &function->frame;
    bool folded = view->profile->folded;
    if (frame->role == FRAME_PROCESS || frame->role == FRAME_SPLIT)
        return standing_group(GRAPH_GROUP_STRUCTURE);
    if (graph_is_gap(frame))
        return (struct graph_group){.name = "missing frames", .tint = palette_gap};
    if (graph_is_wait(frame->name))
        return (struct graph_group){.name = frame->name, .tint = palette_wait(frame->name)};
    /* By module or package, one frame stands for the whole runtime. */
    bool merged = view->query.by == UNIT_MODULE || view->query.by == UNIT_PACKAGE;
    if (!strcmp(frame->name, "[gc]") || (frame->kind == NAME_RTS && function->gc_balance > 0 && !merged))
        return standing_group(GRAPH_GROUP_GC);
    if (frame->flags & NAME_PLUGIN) {
        const char *name = name_of_plugin(&(struct name){.package = frame->package, .module = frame->module});
        return (struct graph_group){.name = name, .plugin = true, .tint = palette_plugin(name)};
    }
    if (frame->kind == NAME_MARKER && (view->event == EVENT_LIVE || view->query.by == UNIT_KEY))
        return (struct graph_group){.name = view->event == EVENT_LIVE ? "roots, arrays and variables"
                                                                      : query_unit_name(&view->query),
                                    .tint = palette_activities[ACTIVITY_RTS]};
    switch (frame->kind) {
    case NAME_HASKELL:
        return haskell_group(function);
    case NAME_C:
        /* A folded file from another tool may be in any language. */
        return (struct graph_group){.name = folded ? "other code" : "C", .tint = palette_activities[ACTIVITY_C]};
    case NAME_KERNEL:
        return (struct graph_group){.name = "kernel", .tint = palette_activities[ACTIVITY_KERNEL]};
    default:
        return standing_group(GRAPH_GROUP_RUNTIME);
    }
}

static uint32_t intern_group(struct graph *graph, struct graph_group group)
{
    bool added;
    uint64_t key = (uint64_t)strings_intern(&graph->names, group.name) << 2 | group.plugin << 1 | group.own;
    uint64_t *index = map_upsert(&graph->group_index, key, &added);
    if (added) {
        *index = graph->groups.count;
        VEC_PUSH(&graph->groups, group);
    }
    return (uint32_t)*index;
}

static void copy_verdicts(struct graph *graph)
{
    VEC_FOR_EACH (row, &graph->comparison->rows) {
        const uint64_t *index = map_find(&graph->function_index, function_key(graph, &row->frame));
        if (index) {
            graph->functions.items[*index].self_verdict = row->self.verdict;
            graph->functions.items[*index].total_verdict = row->total.verdict;
        }
    }
}

void graph_colour(struct graph *graph)
{
    if (graph->comparison)
        copy_verdicts(graph);
    for (int index = 0; index <= GRAPH_GROUP_STRUCTURE; index++)
        intern_group(graph, standing_group(index));
    VEC_FOR_EACH (function, &graph->functions) {
        function->group = intern_group(graph, group_of(function, graph->layers.items[0].view));
        graph->groups.items[function->group].self += function->self;
    }
}

void graph_deinit(struct graph *graph)
{
    VEC_FOR_EACH (layer, &graph->layers)
        VEC_DEINIT(&layer->function_of_frame);
    VEC_DEINIT(&graph->layers);
    call_tree_deinit(&graph->tree);
    VEC_DEINIT(&graph->functions);
    VEC_DEINIT(&graph->groups);
    strings_deinit(&graph->names);
    map_deinit(&graph->function_index);
    map_deinit(&graph->group_index);
    VEC_DEINIT(&graph->stack);
}

char *graph_short_name(const struct view_frame *frame)
{
    int marks = frame->role == FRAME_FOR ? (int)strlen("[for ") : 0;
    marks += frame->name[marks] == '~';
    const char *name = frame->name + marks, *module = frame->module + (frame->module[0] == '~');
    size_t length = strlen(module);
    if (!length || strncmp(name, module, length) != 0 || name[length] != '.')
        return xstrdup(frame->name);
    const char *rest = name + length + 1, *under = strstr(rest, " under ");
    /* What lies near an unnamed procedure says more than its address. */
    if (frame->flags & NAME_UNNAMED && under && *rest == '<')
        return xasprintf("%.*s<%s", marks, frame->name, under + 1);
    if (frame->flags & NAME_UNNAMED && strrchr(module, '.'))
        rest = name + (strrchr(module, '.') + 1 - module);
    else if (frame->flags & NAME_UNNAMED)
        rest = name;
    return xasprintf("%.*s%s", marks, frame->name, rest);
}

int graph_shade(const struct view_frame *frame)
{
    const char *text = *frame->module ? frame->module : frame->name;
    return (int)(strings_hash(text, strlen(text)) % 7) - 3;
}

bool graph_is_gap(const struct view_frame *frame)
{
    return frame->role == FRAME_CODE && (!strcmp(frame->name, "[incomplete]") || !strcmp(frame->name, "[elided]"));
}

bool graph_is_wait(const char *name)
{
    return !strncmp(name, "[wait", strlen("[wait")) || !strcmp(name, "[runnable]") || !strcmp(name, "[foreign call]");
}

const char *graph_remark(const struct view_frame *frame)
{
    if (graph_is_gap(frame))
        return strcmp(frame->name, "[elided]") ? "These stacks could not be followed to their root."
                                               : "The middle of a very deep stack is left out here.";
    if (frame->role == FRAME_FOR)
        return "An inference: this function has no frame, but the code beneath seems to work for it.";
    if (frame->flags & NAME_GUESS)
        return "This name is a guess.";
    return frame->flags & NAME_UNNAMED ? "The binary has no name for this procedure." : "";
}

char *graph_source(const char *file, uint32_t line)
{
    return *file && line ? xasprintf("%s:%u", file, line) : xstrdup(file);
}
