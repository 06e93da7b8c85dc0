#include "userspace/formats/folded.h"

#include "base/buffer.h"
#include "userspace/profile/call_tree.h"

#include <inttypes.h>
#include <math.h>

enum {
    WRITE_BYTES = 256 << 10
};

/* Stacks merged by their frames' text, with a count from each of one or two views. */
struct folded_stacks {
    struct strings names;
    struct call_tree tree; /* its frames are ids of names; `self` is the first view's weight */
    struct map second;     /* by node: the second view's */
};

static void folded_stacks_deinit(struct folded_stacks *stacks)
{
    strings_deinit(&stacks->names);
    call_tree_deinit(&stacks->tree);
    map_deinit(&stacks->second);
}

/* The format has no escapes. ';' parts frames, and flamegraph.pl takes a last word of digits for a second count. */
static uint32_t name_id(struct strings *names, const char *name)
{
    SCOPED_FREE char *text = xstrdup(name);
    for (char *next = text; (next = strchr(next, ';'));)
        *next = ':';
    char *space = strrchr(text, ' ');
    if (space && !space[1 + strspn(space + 1, "0123456789.")])
        *space = '_';
    if (*text == ' ' || *text == '#')
        *text = '_';
    return strings_intern(names, text);
}

static void add_view(struct folded_stacks *stacks, struct view *view, bool second)
{
    SCOPED_VEC VEC(uint32_t) names = {0}; /* by frame */
    SCOPED_VEC VEC(uint32_t) path = {0};
    for (size_t i = 0; i < view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(view, i);
        struct view_stack stack = view_stack(view, sample);
        VEC_RESERVE(&names, view->frames.count);
        for (; names.count < view->frames.count; names.count++)
            names.items[names.count] = name_id(&stacks->names, view->frames.items[names.count].name);
        VEC_RESERVE(&path, stack.depth);
        for (uint32_t j = 0; j < stack.depth; j++)
            path.items[j] = names.items[stack.frames[j]];
        uint32_t node = call_tree_add_stack(&stacks->tree, path.items, stack.depth, second ? 0 : sample->weight);
        if (second)
            *map_upsert(&stacks->second, node, NULL) += sample->weight;
    }
}

static uint64_t scaled_count(const struct view *view, uint64_t weight, double scale)
{
    return view_weight_count(view, (uint64_t)MIN(round((double)weight * scale), 1e19));
}

/* Appends " COUNT" or " BEFORE AFTER". False if the node ends no stack. */
static bool print_counts(struct buffer *line, const struct folded_stacks *stacks, uint32_t node,
                         const struct view *view, const struct comparison *comparison)
{
    uint64_t first = stacks->tree.nodes.items[node].self;
    const uint64_t *second = map_find(&stacks->second, node);
    if (!first && !second)
        return false;
    if (comparison)
        buffer_printf(line, " %" PRIu64 " %" PRIu64 "\n", scaled_count(view, first, comparison->before.scale),
                      scaled_count(view, second ? *second : 0, comparison->after.scale));
    else
        buffer_printf(line, " %" PRIu64 "\n", MAX(view_weight_count(view, first), 1));
    return true;
}

static void write_stacks(struct folded_stacks *stacks, const struct view *view, const struct comparison *comparison,
                         FILE *out)
{
    call_tree_sort_by_name(&stacks->tree, stacks->names.texts.items);
    SCOPED_BUFFER struct buffer line = {0};
    SCOPED_BUFFER struct buffer pending = {0};
    SCOPED_VEC VEC(size_t) lengths = {0}; /* by depth */
    VEC_PUSH(&lengths, 0);
    uint32_t depth = 0;
    for (uint32_t node = 0; (node = call_tree_next(&stacks->tree, node, true, &depth));) {
        const char *name = strings_text(&stacks->names, stacks->tree.nodes.items[node].frame);
        line.length = lengths.items[depth - 1];
        buffer_append(&line, ";", 1);
        buffer_append(&line, name, strlen(name));
        lengths.count = depth;
        VEC_PUSH(&lengths, line.length);
        if (print_counts(&line, stacks, node, view, comparison))
            buffer_append(&pending, line.bytes + 1, line.length - 1);
        if (pending.length >= WRITE_BYTES) {
            if (!fwrite(pending.bytes, pending.length, 1, out))
                return;
            pending.length = 0;
        }
    }
    if (pending.length)
        fwrite(pending.bytes, pending.length, 1, out);
}

struct error *folded_render(const struct profile *profile, const struct query *query, FILE *out)
{
    SCOPED(view_destroy_scoped) struct view *view = view_create(profile, query);
    SCOPED(folded_stacks_deinit) struct folded_stacks stacks = {0};
    add_view(&stacks, view, false);
    write_stacks(&stacks, view, NULL, out);
    return NULL;
}

struct error *comparison_write_folded(const struct comparison *comparison, FILE *out)
{
    SCOPED(folded_stacks_deinit) struct folded_stacks stacks = {0};
    add_view(&stacks, comparison->before.view, false);
    add_view(&stacks, comparison->after.view, true);
    write_stacks(&stacks, comparison->unit_view, comparison, out);
    return NULL;
}
