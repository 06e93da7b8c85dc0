#include "userspace/heap/suspects.h"

#include "userspace/heap/pointers.h"

enum {
    WORD = 8,
    LEAST_CHAIN = 100,
    CHAIN_REACH = 3, /* a thunk may hold the one before it through a record and a box */
    LEAST_BUFFER_BYTES = 1024,
    LEAST_SLICE_RATIO = 4,
    LEAST_THREADS = 1000,
    LEAST_STABLE_POINTERS = 1000,
    VARIABLE_REACH = 3, /* how far below a constant its variable may lie */
};

/* Shapes that healthy programs seldom have are named sooner than those that are only a matter of size. */
static const struct {
    uint64_t bytes, percent;
} least[SUSPECT_KIND_COUNT] = {
    [SUSPECT_THUNK_CHAIN] = {1 << 20, 1},      [SUSPECT_SLICES] = {1 << 20, 5},
    [SUSPECT_PINNED_BLOCKS] = {2 << 20, 20},   [SUSPECT_STRINGS] = {4 << 20, 25},
    [SUSPECT_DEEP_STACK] = {1 << 20, 10},      [SUSPECT_BLOCKED_THREADS] = {1 << 20, 10},
    [SUSPECT_STABLE_POINTERS] = {1 << 20, 10}, [SUSPECT_CONSTANT] = {4 << 20, 25},
};

/* Finds the majority of a stream in constant space. Without a majority it gives one of the common values. */
struct majority {
    uint32_t value;
    uint64_t lead;
};

struct possible_suspect {
    struct heap_suspect suspect;
    struct majority classes, applied;
};

struct suspect_search {
    struct heap_graph *graph;
    struct heap_objects *objects;
    const struct heap_paths *paths;
    const uint32_t *parents;
    struct map indices;
    VEC(struct possible_suspect) candidates;
};

static void vote(struct majority *majority, uint32_t value)
{
    if (!majority->lead)
        majority->value = value;
    majority->lead += majority->value == value ? 1 : -1;
}

/* The pointer lasts until the next call. */
static struct possible_suspect *candidate_for(struct suspect_search *search, enum suspect_kind kind, uint32_t path,
                                              uint32_t field)
{
    bool added;
    uint64_t *index = map_upsert(&search->indices, (uint64_t)path << 32 | field << 8 | kind, &added);
    if (added) {
        *index = search->candidates.count;
        VEC_PUSH(&search->candidates,
                 (struct possible_suspect){.suspect = {.kind = kind, .path = path, .field = field}});
    }
    return &search->candidates.items[*index];
}

static bool is_thunk(const struct suspect_search *search, uint32_t node)
{
    const struct heap_class *class = heap_graph_describe(search->graph, node);
    return class->role == CLASS_PLAIN && (closure_is_thunk(class->type) || class->type == CLOSURE_AP);
}

/* The thunk that waits for this one: any that holds it directly, or one of its own class a little further up. Or 0. */
static uint32_t next_in_chain(const struct suspect_search *search, uint32_t thunk)
{
    uint32_t above = search->parents[thunk];
    if (is_thunk(search, above))
        return above;
    for (int i = 1; i < CHAIN_REACH && above; i++) {
        above = search->parents[above];
        if (heap_graph_class(search->graph, above) == heap_graph_class(search->graph, thunk))
            return above;
    }
    return 0;
}

/* Counted from 1 among the constructor's pointers. 0 if the holder is no constructor. */
static uint32_t field_holding(struct suspect_search *search, uint32_t holder, uint32_t node)
{
    const struct heap_class *class = heap_graph_describe(search->graph, holder);
    const uint64_t *words = heap_image_words(search->objects->image, heap_graph_address(search->graph, holder));
    for (uint32_t i = 0, ignored; closure_is_constructor(class->type) && i < MIN(class->pointers, 255U); i++)
        if (heap_objects_resolve(search->objects, words[class->first_word + i], &ignored) ==
            heap_graph_address(search->graph, node))
            return i + 1;
    return 0;
}

/* Of what a node's first pointer leads to, which may be static. It must have one. */
static uint32_t first_field_class(struct suspect_search *search, uint32_t node)
{
    const uint64_t *words = heap_image_words(search->objects->image, heap_graph_address(search->graph, node));
    uint32_t class;
    uint64_t address =
        heap_objects_resolve(search->objects, words[heap_graph_describe(search->graph, node)->first_word], &class);
    return class ?: heap_objects_class_at(search->objects, address);
}

static uint32_t start_chain(struct suspect_search *search, uint32_t head, uint32_t length)
{
    uint32_t holder = search->parents[head];
    struct possible_suspect *chain =
        candidate_for(search, SUSPECT_THUNK_CHAIN, search->paths->of_node[holder], field_holding(search, holder, head));
    chain->suspect.holder = chain->suspect.field ? heap_graph_class(search->graph, holder) : 0;
    chain->suspect.extent = MAX(chain->suspect.extent, length);
    return (uint32_t)(chain - search->candidates.items) + 1;
}

/* The runtime has thunks of its own for `f x y`, which say nothing of the program but through their function. */
static void vote_for_thunk(struct suspect_search *search, struct possible_suspect *chain, uint32_t thunk)
{
    const struct heap_class *class = heap_graph_describe(search->graph, thunk);
    vote(&chain->classes, heap_graph_class(search->graph, thunk));
    uint32_t first = class->pointers ? first_field_class(search, thunk) : 0;
    if (closure_is_function(heap_objects_describe(search->objects, first)->type))
        vote(&chain->applied, first);
}

/* A node's mark is first the length of the chain that starts at it, and then the candidate that holds it, plus 1. */
static void find_chains(struct suspect_search *search)
{
    struct heap_graph *graph = search->graph;
    SCOPED_FREE uint32_t *marks = xcalloc(graph->nodes.count, sizeof(*marks));
    uint32_t longest = 0;
    for (uint32_t node = (uint32_t)graph->nodes.count; node-- > 1;) {
        if (!is_thunk(search, node))
            continue;
        uint32_t next = next_in_chain(search, node), length = ++marks[node];
        marks[next] = MAX(marks[next], length);
        longest = MAX(longest, length);
    }
    marks[0] = 0;
    for (uint32_t node = 1; node < graph->nodes.count && longest >= LEAST_CHAIN; node++) {
        uint32_t length = marks[node], linked = length ? marks[next_in_chain(search, node)] : 0;
        marks[node] = linked ?: marks[graph->dominators[node]];
        if (!marks[node] && length >= LEAST_CHAIN)
            marks[node] = start_chain(search, node, length);
        if (!marks[node] || !search->candidates.items)
            continue;
        struct possible_suspect *chain = &search->candidates.items[marks[node] - 1];
        chain->suspect.bytes += heap_graph_bytes(graph, node);
        chain->suspect.count += length != 0;
        /* The runtime's selectors have no line, and thunks at the side are not what the chain is made of. */
        if (length > 1 && heap_graph_describe(graph, node)->type != CLOSURE_THUNK_SELECTOR)
            vote_for_thunk(search, chain, node);
    }
}

/* Anything but a slice is taken to use all of a buffer. */
static void add_use(struct suspect_search *search, struct map *used, uint32_t from, uint32_t to)
{
    uint64_t *bytes = map_find(used, to);
    if (!bytes)
        return;
    const struct heap_class *class = heap_graph_describe(search->graph, from);
    uint64_t length = UINT32_MAX;
    if ((class->role == CLASS_SLICE || class->role == CLASS_WIDE_SLICE) && class->bytes)
        length =
            heap_image_words(search->objects->image, heap_graph_address(search->graph, from))[class->bytes / WORD - 1];
    *bytes += MIN(length, UINT32_MAX) << (class->role == CLASS_WIDE_SLICE);
}

/* The uses of a ByteString's buffer are counted at its owner, which is what slices point to. */
static void find_slices(struct suspect_search *search)
{
    struct heap_graph *graph = search->graph;
    SCOPED_MAP struct map used = {0};
    SCOPED_VEC VEC(uint32_t) buffers = {0};
    for (uint32_t node = 1; node < graph->nodes.count; node++) {
        if (heap_graph_describe(graph, node)->type != CLOSURE_ARR_WORDS ||
            heap_graph_bytes(graph, node) < LEAST_BUFFER_BYTES)
            continue;
        VEC_PUSH(&buffers, node);
        uint32_t parent = search->parents[node];
        bool owned = heap_graph_describe(graph, parent)->role == CLASS_BUFFER_OWNER;
        map_upsert(&used, node, NULL);
        if (owned)
            map_upsert(&used, parent, NULL);
        add_use(search, &used, search->parents[owned ? parent : node], owned ? parent : node);
    }
    VEC_FOR_EACH (edge, &graph->buffer_edges)
        add_use(search, &used, edge->from, edge->to);
    VEC_FOR_EACH (buffer, &buffers) {
        uint32_t parent = search->parents[*buffer];
        const uint64_t *through_owner = map_find(&used, parent);
        uint64_t bytes = heap_graph_bytes(graph, *buffer);
        uint64_t used_bytes = *map_find(&used, *buffer) + (through_owner ? *through_owner : 0);
        if (used_bytes > MIN(bytes, UINT32_MAX) / LEAST_SLICE_RATIO)
            continue;
        uint32_t slice = through_owner ? search->parents[parent] : parent;
        struct heap_suspect *suspect =
            &candidate_for(search, SUSPECT_SLICES, search->paths->of_node[slice], 0)->suspect;
        suspect->bytes += bytes;
        suspect->extent += used_bytes;
        suspect->count++;
    }
}

/* A block is charged to the first object that was met in it. */
static void find_pinned_waste(struct suspect_search *search)
{
    struct heap_graph *graph = search->graph;
    const struct heap_image *image = search->objects->image;
    struct heap_analysis *analysis = search->objects->analysis;
    SCOPED_MAP struct map blocks = {0}; /* that object in the high half, and the live bytes in the low */
    for (uint32_t node = 1; node < graph->nodes.count; node++) {
        uint64_t address = heap_graph_address(graph, node);
        if (heap_graph_describe(graph, node)->type != CLOSURE_ARR_WORDS ||
            heap_image_kind(image, address) != BLOCK_PINNED)
            continue;
        uint64_t *block = map_upsert(&blocks, address - address % RTS_BLOCK_BYTES, NULL);
        *block = (*block ?: (uint64_t)node << 32) + MIN(heap_graph_bytes(graph, node), (uint64_t)RTS_BLOCK_BYTES);
    }
    uint64_t most = 0;
    MAP_FOR_EACH (block, &blocks) {
        uint64_t filled = *(const uint64_t *)heap_image_descriptor(image, block->key, RTS_DESCRIPTOR_FREE) - block->key;
        uint64_t live = (uint32_t)block->value;
        if (filled > RTS_BLOCK_BYTES || filled <= live)
            continue;
        analysis->pinned_waste_bytes += filled - live;
        uint32_t path = search->paths->of_node[block->value >> 32];
        struct heap_suspect *suspect = &candidate_for(search, SUSPECT_PINNED_BLOCKS, path, 0)->suspect;
        suspect->bytes += filled - live;
        suspect->extent += live;
        suspect->count++;
        if (suspect->bytes > most) {
            most = suspect->bytes;
            analysis->pinning_path = path;
        }
    }
}

static void find_strings(struct suspect_search *search)
{
    struct heap_graph *graph = search->graph;
    for (uint32_t node = 1; node < graph->nodes.count; node++) {
        const struct heap_class *cell = heap_graph_describe(graph, node);
        if (cell->role != CLASS_LIST_CELL || !cell->pointers ||
            heap_objects_describe(search->objects, first_field_class(search, node))->role != CLASS_CHARACTER)
            continue;
        struct heap_suspect *suspect =
            &candidate_for(search, SUSPECT_STRINGS, search->paths->of_node[node], 0)->suspect;
        suspect->bytes += cell->bytes;
        suspect->count++;
    }
}

struct frame_count {
    struct heap_objects *objects;
    struct majority classes;
    uint64_t frames;
    uint32_t second; /* the first is the runtime's own, in a thread that waits */
};

static void count_frame(void *context, __attribute__((unused)) uint64_t address, uint64_t info)
{
    struct frame_count *count = context;
    uint32_t class = heap_objects_class(count->objects, info);
    if (count->frames++ && closure_is_continuation(heap_objects_describe(count->objects, class)->type)) {
        count->second = count->second ?: class;
        vote(&count->classes, class);
    }
}

static bool waits_for_others(struct remote *remote, uint64_t thread)
{
    uint16_t why;
    return remote_read(remote, thread + remote->layout.tso_why_blocked, sizeof(why), &why) &&
           (why == RTS_BLOCKED_ON_MVAR || why == RTS_BLOCKED_ON_MVAR_READ || why == RTS_BLOCKED_ON_STM ||
            why == RTS_BLOCKED_ON_BLACK_HOLE);
}

/* A thread is a root, so the nodes up to the next root are those that were first met through it. */
static void examine_thread(struct suspect_search *search, uint32_t thread, uint32_t end)
{
    struct heap_graph *graph = search->graph;
    struct remote *remote = &search->objects->remote;
    struct frame_count count = {.objects = search->objects};
    uint64_t stack_bytes = 0;
    uint32_t stack = thread;
    for (uint32_t node = thread + 1; node < end; node++) {
        struct closure chunk;
        if (heap_graph_describe(graph, node)->type != CLOSURE_STACK ||
            (search->parents[node] != thread &&
             heap_graph_describe(graph, search->parents[node])->type != CLOSURE_STACK) ||
            !closure_read(remote, heap_graph_address(graph, node), &chunk))
            continue;
        stack = stack_bytes ? stack : node;
        stack_bytes += chunk.bytes;
        /* The newest chunk of a running thread cannot be read so, and its frames go uncounted. */
        if (!pointers_each(remote, &chunk, (struct pointer_visitor){.context = &count, .frame = count_frame}))
            continue;
    }
    if (stack_bytes >= least[SUSPECT_DEEP_STACK].bytes) {
        struct possible_suspect *deep = candidate_for(search, SUSPECT_DEEP_STACK, search->paths->of_node[stack], 0);
        deep->suspect.bytes += stack_bytes;
        deep->suspect.count += count.frames;
        vote(&deep->classes, count.classes.value);
    } else if (waits_for_others(remote, heap_graph_address(graph, thread))) {
        struct possible_suspect *blocked =
            candidate_for(search, SUSPECT_BLOCKED_THREADS, search->paths->of_node[thread], 0);
        vote(&blocked->classes, count.second);
        blocked->suspect.count++;
        /* A node lies under the thread in the tree of paths exactly if the thread alone holds it. */
        for (uint32_t node = thread; node < end; node++)
            if (heap_paths_is_within(search->paths, search->paths->of_node[node], search->paths->of_node[thread]))
                blocked->suspect.bytes += heap_graph_bytes(graph, node);
    }
}

static bool is_variable(uint32_t type)
{
    return (type >= CLOSURE_MVAR_CLEAN && type <= CLOSURE_TVAR) || type == CLOSURE_MUT_VAR_CLEAN ||
           type == CLOSURE_MUT_VAR_DIRTY;
}

/* A constant can grow if it is a variable, or if a long run of one constructor in it ends in a thunk. */
static void examine_constant(struct suspect_search *search, uint32_t constant, uint32_t end)
{
    struct heap_graph *graph = search->graph;
    const struct retainer_path *list = search->paths->list.items;
    uint32_t path = search->paths->of_node[constant];
    for (uint32_t node = constant + 1; node < end && list[path].held_bytes >= least[SUSPECT_CONSTANT].bytes; node++) {
        const struct retainer_path *own = &list[search->paths->of_node[node]], *above = &list[own->parent];
        bool variable = is_variable(heap_graph_describe(graph, node)->type) && own->depth <= 1 + VARIABLE_REACH &&
                        own->held_bytes > list[path].held_bytes / 2;
        bool lazy = is_thunk(search, node) && above->held_bytes > list[path].held_bytes / 2 &&
                    above->own_bytes > above->held_bytes / 10 &&
                    field_holding(search, search->parents[node], node) ==
                        heap_graph_describe(graph, search->parents[node])->pointers;
        if (variable || lazy) {
            struct possible_suspect *found = candidate_for(search, SUSPECT_CONSTANT, path, 0);
            found->suspect.bytes = list[path].held_bytes;
            found->suspect.count = list[path].held_objects;
            found->suspect.extent = variable;
            vote(&found->classes, list[path].class);
            return;
        }
    }
}

static void examine_roots(struct suspect_search *search, const struct heap_roots *roots)
{
    struct heap_graph *graph = search->graph;
    for (uint32_t root = 1, end; root < graph->nodes.count; root = end) {
        for (end = root + 1; end < graph->nodes.count && search->parents[end];)
            end++;
        const struct heap_class *class = heap_graph_describe(graph, root);
        uint32_t path = search->paths->of_node[root];
        if (class->type == CLOSURE_TSO) {
            examine_thread(search, root, end);
        } else if (class->role == CLASS_CONSTANT) {
            examine_constant(search, root, end);
        } else if (class->role == CLASS_STABLE_POINTERS && roots->stable_pointers.count >= LEAST_STABLE_POINTERS) {
            struct heap_suspect *suspect = &candidate_for(search, SUSPECT_STABLE_POINTERS, path, 0)->suspect;
            suspect->bytes = search->paths->list.items[path].held_bytes;
            suspect->count = roots->stable_pointers.count;
        }
    }
}

static int largest_first(const void *left, const void *right)
{
    const struct heap_suspect *a = left, *b = right;
    return COMPARE(b->bytes, a->bytes) ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->path, b->path);
}

static bool is_large(const struct heap_suspect *suspect, const struct heap_analysis *analysis)
{
    return suspect->bytes >= least[suspect->kind].bytes &&
           suspect->bytes >=
               (analysis->live_bytes + analysis->pinned_waste_bytes) / 100 * least[suspect->kind].percent &&
           (suspect->kind != SUSPECT_BLOCKED_THREADS || suspect->count >= LEAST_THREADS);
}

/* A constant that holds a chain of thunks is not at fault itself. */
static bool is_explained(const struct suspect_search *search, const struct heap_suspect *suspect)
{
    VEC_FOR_EACH (other, &search->candidates)
        if (suspect->kind == SUSPECT_CONSTANT && other->suspect.kind <= SUSPECT_SLICES &&
            other->suspect.bytes > suspect->bytes / 2 &&
            heap_paths_is_within(search->paths, other->suspect.path, suspect->path))
            return true;
    return false;
}

void heap_suspects_find(struct heap_graph *graph, const struct heap_paths *paths, const struct heap_roots *roots)
{
    struct heap_analysis *analysis = graph->objects.analysis;
    struct suspect_search search = {
        .graph = graph, .objects = &graph->objects, .paths = paths, .parents = graph->flow.parents.items};
    find_chains(&search);
    find_slices(&search);
    find_pinned_waste(&search);
    find_strings(&search);
    examine_roots(&search, roots);
    VEC_SORT(&search.candidates, largest_first);
    VEC_FOR_EACH (candidate, &search.candidates) {
        candidate->suspect.class = candidate->classes.value;
        candidate->suspect.applied = candidate->applied.value;
        if (analysis->suspect_count < HEAP_MAX_SUSPECTS && is_large(&candidate->suspect, analysis) &&
            !is_explained(&search, &candidate->suspect))
            analysis->suspects[analysis->suspect_count++] = candidate->suspect;
    }
    map_deinit(&search.indices);
    VEC_DEINIT(&search.candidates);
}
