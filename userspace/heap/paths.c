#include "userspace/heap/paths.h"

enum {
    /* Past this depth any repeated class folds, or a syntax tree would have a path for each of its objects. */
    EXACT_DEPTH = 16,
    KEPT_FRACTION = 5000,
};

static uint64_t key_of(uint32_t path, uint32_t class)
{
    return (uint64_t)path << 32 | class;
}

static uint32_t child_of(struct heap_paths *paths, uint32_t parent, uint32_t class)
{
    const uint64_t *known = map_find(&paths->children, key_of(parent, class));
    if (known)
        return (uint32_t)*known;
    if (paths->list.count >= HEAP_MAX_PATHS - HEAP_MAX_CLASSES - 2 && class != CLASS_TOO_MANY_PATHS &&
        paths->list.items[parent].class != CLASS_TOO_MANY_PATHS)
        return child_of(paths, child_of(paths, 0, CLASS_TOO_MANY_PATHS), class);
    *map_upsert(&paths->children, key_of(parent, class), NULL) = paths->list.count;
    VEC_PUSH(&paths->list,
             (struct retainer_path){.parent = parent, .class = class, .depth = paths->list.items[parent].depth + 1});
    return (uint32_t)paths->list.count - 1;
}

static uint32_t group_of(const struct heap_paths *paths, uint32_t path)
{
    return paths->classes[paths->list.items[path].class].group;
}

/*
 * A run of one constructor folds, and so does a step from one class to another that the path has taken before. A class
 * that is merely met again does not: in a list of records that hold strings, the records would lose their strings.
 */
static uint32_t holder_for(const struct heap_paths *paths, uint32_t path, uint32_t class)
{
    const struct retainer_path *list = paths->list.items;
    uint32_t group = paths->classes[class].group;
    bool any_repeat = list[path].depth >= EXACT_DEPTH || closure_is_thunk(paths->classes[class].type);
    for (uint32_t at = path; at; at = list[at].parent)
        if (group_of(paths, at) == group &&
            (at == path || any_repeat || group_of(paths, list[at].parent) == group_of(paths, path)))
            return list[at].parent;
    return list[path].depth < HEAP_MAX_DEPTH ? path : list[path].parent;
}

static uint32_t step(struct heap_paths *paths, uint32_t path, uint32_t class)
{
    if (paths->list.items[path].class == class)
        return path;
    const uint64_t *known = map_find(&paths->steps, key_of(path, class));
    if (known)
        return (uint32_t)*known;
    uint32_t next = child_of(paths, holder_for(paths, path, class), class);
    *map_upsert(&paths->steps, key_of(path, class), NULL) = next;
    return next;
}

/* It recurses no deeper than a path is long. */
static uint32_t as_shared(struct heap_paths *paths, uint32_t path)
{
    struct retainer_path known = paths->list.items[path];
    if (known.shared)
        return known.shared;
    uint32_t shared = !path || known.class == CLASS_SEVERAL_HOLDERS
                          ? child_of(paths, 0, CLASS_SEVERAL_HOLDERS)
                          : step(paths, as_shared(paths, known.parent), known.class);
    return paths->list.items[path].shared = shared;
}

void heap_paths_init(struct heap_paths *paths, struct heap_graph *graph)
{
    *paths = (struct heap_paths){.of_node = xcalloc(graph->nodes.count, sizeof(*paths->of_node)),
                                 .classes = graph->objects.analysis->classes};
    VEC_PUSH(&paths->list, (struct retainer_path){0});
    for (uint32_t node = 1; node < graph->nodes.count; node++) {
        uint32_t dominator = graph->dominators[node], parent = graph->flow.parents.items[node];
        uint32_t above = dominator || !parent ? paths->of_node[dominator] : as_shared(paths, paths->of_node[parent]);
        uint32_t path = paths->of_node[node] = step(paths, above, heap_graph_class(graph, node));
        uint64_t bytes = heap_graph_bytes(graph, node);
        paths->list.items[path].own_bytes += bytes;
        paths->list.items[path].held_objects += bytes != 0;
    }
    for (size_t i = paths->list.count; i-- > 1;) {
        struct retainer_path *path = &paths->list.items[i], *parent = &paths->list.items[path->parent];
        path->held_bytes += path->own_bytes;
        parent->held_bytes += path->held_bytes;
        parent->held_objects += path->held_objects;
    }
    map_deinit(&paths->children);
    map_deinit(&paths->steps);
}

void heap_paths_deinit(struct heap_paths *paths)
{
    VEC_DEINIT(&paths->list);
    free(paths->of_node);
}

bool heap_paths_is_within(const struct heap_paths *paths, uint32_t path, uint32_t ancestor)
{
    while (path > ancestor)
        path = paths->list.items[path].parent;
    return path == ancestor;
}

struct exported_path {
    uint32_t index, holder; /* the holder is where the paths below it go */
    bool mentioned;
};

static void mention(const struct heap_paths *paths, struct exported_path *exported, uint32_t path)
{
    for (; path; path = paths->list.items[path].parent)
        exported[path].mentioned = true;
}

void heap_paths_export(const struct heap_paths *paths, struct heap_analysis *analysis)
{
    SCOPED_FREE struct exported_path *exported = xcalloc(paths->list.count, sizeof(*exported));
    SCOPED_MAP struct map indices = {0};
    mention(paths, exported, analysis->pinning_path);
    for (uint32_t i = 0; i < analysis->suspect_count; i++)
        mention(paths, exported, analysis->suspects[i].path);
    analysis->path_count = 1;
    for (size_t i = 1; i < paths->list.count; i++) {
        const struct retainer_path *path = &paths->list.items[i];
        if (!path->held_bytes && !exported[i].mentioned)
            continue;
        uint32_t holder = exported[path->parent].holder;
        uint64_t *index = map_upsert(&indices, key_of(holder, path->class), NULL);
        if (!*index) {
            *index = analysis->path_count++;
            analysis->paths[*index] = (struct heap_path){holder, path->class, 0};
        }
        analysis->paths[*index].bytes += path->own_bytes;
        bool kept = !path->parent || exported[i].mentioned || path->held_bytes >= analysis->live_bytes / KEPT_FRACTION;
        exported[i].index = (uint32_t)*index;
        exported[i].holder = kept ? (uint32_t)*index : holder;
    }
    analysis->pinning_path = exported[analysis->pinning_path].index;
    for (uint32_t i = 0; i < analysis->suspect_count; i++)
        analysis->suspects[i].path = exported[analysis->suspects[i].path].index;
}
