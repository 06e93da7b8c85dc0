#include "userspace/profile/call_tree.h"

/* Most nodes have one child, so only the later ones are hashed. */
static uint32_t child_of(struct call_tree *tree, uint32_t parent, uint32_t frame)
{
    uint32_t first = tree->nodes.items[parent].first_child, child = (uint32_t)tree->nodes.count;
    struct call_node node = {.frame = frame, .parent = parent};
    if (!first) {
        tree->nodes.items[parent].first_child = child;
    } else if (tree->nodes.items[first].frame == frame) {
        return first;
    } else {
        uint64_t *later = map_upsert(&tree->later_children, (uint64_t)parent << 32 | frame, NULL);
        if (*later)
            return (uint32_t)*later;
        *later = child;
        node.next_sibling = tree->nodes.items[first].next_sibling;
        tree->nodes.items[first].next_sibling = child;
    }
    VEC_PUSH(&tree->nodes, node);
    return child;
}

static void ensure_root(struct call_tree *tree)
{
    if (!tree->nodes.count)
        VEC_PUSH(&tree->nodes, (struct call_node){.frame = RECORDING_NONE});
}

uint32_t call_tree_add_stack(struct call_tree *tree, const uint32_t *frames, uint32_t depth, uint64_t weight)
{
    ensure_root(tree);
    uint32_t node = 0;
    tree->nodes.items[0].total += weight;
    for (uint32_t i = 0; i < depth; i++) {
        node = child_of(tree, node, frames[i]);
        tree->nodes.items[node].total += weight;
    }
    tree->nodes.items[node].self += weight;
    return node;
}

void call_tree_add(struct call_tree *tree, struct view *view)
{
    ensure_root(tree);
    for (size_t i = 0; i < view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(view, i);
        struct view_stack stack = view_stack(view, sample);
        call_tree_add_stack(tree, stack.frames, stack.depth, sample->weight);
    }
}

struct node_order {
    const struct call_node *nodes;
    const char *const *names; /* by frame */
    enum call_order order;
};

static int compare_nodes(const void *a, const void *b, void *context)
{
    const struct node_order *ordering = context;
    const struct call_node *first = &ordering->nodes[*(const uint32_t *)a];
    const struct call_node *second = &ordering->nodes[*(const uint32_t *)b];
    if (ordering->order == CALL_ORDER_WEIGHT && first->total != second->total)
        return COMPARE(second->total, first->total);
    return strcmp(ordering->names[first->frame], ordering->names[second->frame]);
}

static void sort_children(struct call_tree *tree, const char *const *names, enum call_order order)
{
    map_deinit(&tree->later_children);
    struct call_node *nodes = tree->nodes.items;
    struct node_order ordering = {nodes, names, order};
    SCOPED_VEC VEC(uint32_t) children = {0};
    VEC_FOR_EACH (parent, &tree->nodes) {
        children.count = 0;
        for (uint32_t child = parent->first_child; child; child = nodes[child].next_sibling)
            VEC_PUSH(&children, child);
        if (children.count < 2)
            continue;
        qsort_r(children.items, children.count, sizeof(uint32_t), compare_nodes, &ordering);
        parent->first_child = children.items[0];
        for (size_t i = 0; i < children.count; i++)
            nodes[children.items[i]].next_sibling = i + 1 < children.count ? children.items[i + 1] : 0;
    }
}

void call_tree_sort(struct call_tree *tree, const struct view *view, enum call_order order)
{
    SCOPED_FREE const char **names = xcalloc(view->frames.count, sizeof(*names));
    for (size_t i = 0; i < view->frames.count; i++)
        names[i] = view->frames.items[i].name;
    sort_children(tree, names, order);
}

void call_tree_sort_by_name(struct call_tree *tree, const char *const *names)
{
    sort_children(tree, names, CALL_ORDER_NAME);
}

void call_tree_deinit(struct call_tree *tree)
{
    VEC_DEINIT(&tree->nodes);
    map_deinit(&tree->later_children);
}

uint32_t call_tree_next(const struct call_tree *tree, uint32_t node, bool descend, uint32_t *depth)
{
    const struct call_node *nodes = tree->nodes.items;
    if (!tree->nodes.count)
        return 0;
    if (descend && nodes[node].first_child) {
        ++*depth;
        return nodes[node].first_child;
    }
    for (; node && !nodes[node].next_sibling; node = nodes[node].parent)
        --*depth;
    return nodes[node].next_sibling;
}
