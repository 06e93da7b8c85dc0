#include "userspace/formats/flame/graph.h"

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

static uint32_t intern_function(struct graph *graph, const struct view_frame *frame)
{
    bool added;
    uint64_t *index = map_upsert(&graph->function_index, function_key(graph, frame), &added);
    if (added) {
        *index = graph->functions.count;
        VEC_PUSH(&graph->functions, (struct graph_function){0});
    }
    /* The later layer wins, so a comparison shows where a function is now. */
    graph->functions.items[*index].frame = *frame;
    return (uint32_t)*index;
}

struct graph_place graph_add_sample(struct graph *graph, struct graph_layer *layer, const struct profile_sample *sample)
{
    struct view *view = layer->view;
    struct view_stack stack = view_stack(view, sample);
    while (layer->function_of_frame.count < view->frames.count) {
        uint32_t function = intern_function(graph, &view->frames.items[layer->function_of_frame.count]);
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
    return (struct graph_place){
        .node = call_tree_add_stack(&graph->tree, graph->stack.items, stack.depth, sample->weight),
        .leaf_function = leaf,
        .leaf_location = stack.locations[stack.leaf],
    };
}

static struct graph_group group_of(const struct graph_function *function, bool folded)
{
    const struct view_frame *frame = &function->frame;
    if (frame->role == FRAME_PROCESS || frame->role == FRAME_SPLIT)
        return (struct graph_group){.name = "process or thread", .tint = palette_structure};
    if (graph_is_gap(frame))
        return (struct graph_group){.name = "missing frames", .tint = palette_gap};
    if (!strcmp(frame->name, "[gc]") || (frame->kind == NAME_RTS && function->gc_balance > 0))
        return (struct graph_group){.name = "GC", .tint = palette_activities[ACTIVITY_GC]};
    /* A plugin that is a home module has no package of its own. */
    bool home = *frame->module && (!*frame->package || !strcmp(frame->package, "main"));
    if (frame->flags & NAME_PLUGIN)
        return (struct graph_group){.name = home ? frame->module : frame->package, .plugin = true};
    switch (frame->kind) {
    case NAME_HASKELL:
        return (struct graph_group){.name = *frame->package ? frame->package : "unknown package", .package = true};
    case NAME_C:
        /* A folded file from another tool may be in any language. */
        return (struct graph_group){.name = folded ? "other code" : "C", .tint = palette_activities[ACTIVITY_C]};
    case NAME_KERNEL:
        return (struct graph_group){.name = "kernel", .tint = palette_activities[ACTIVITY_KERNEL]};
    default:
        return (struct graph_group){.name = "runtime", .tint = palette_activities[ACTIVITY_RTS]};
    }
}

static int compare_self(const void *left, const void *right)
{
    const struct graph_group *a = *(struct graph_group *const *)left, *b = *(struct graph_group *const *)right;
    return a->self != b->self ? COMPARE(b->self, a->self) : strcmp(a->name, b->name);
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
    VEC_FOR_EACH (function, &graph->functions) {
        struct graph_group group = group_of(function, graph->layers.items[0].view->profile->folded);
        bool added;
        uint64_t key = (uint64_t)strings_intern(&graph->names, group.name) << 2 | group.plugin << 1 | group.package;
        uint64_t *index = map_upsert(&graph->group_index, key, &added);
        if (added) {
            *index = graph->groups.count;
            VEC_PUSH(&graph->groups, group);
        }
        function->group = (uint32_t)*index;
        graph->groups.items[*index].self += function->self;
    }

    /* Hues go by rank, not by a hash of the name, so that the packages which matter never share one. */
    SCOPED_VEC VEC(struct graph_group *) ranked = {0};
    VEC_FOR_EACH (group, &graph->groups)
        VEC_PUSH(&ranked, group);
    VEC_SORT(&ranked, compare_self);
    size_t packages = 0, plugins = 0;
    VEC_FOR_EACH (group, &ranked) {
        if ((*group)->plugin)
            (*group)->tint = palette_plugin(plugins++);
        else if ((*group)->package)
            (*group)->tint = palette_package(packages++);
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
    /* An unnamed procedure's module says more than its address. */
    if (!length || frame->flags & NAME_UNNAMED || strncmp(name, module, length) != 0 || name[length] != '.')
        return xstrdup(frame->name);
    return xasprintf("%.*s%s", marks, frame->name, name + length + 1);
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
