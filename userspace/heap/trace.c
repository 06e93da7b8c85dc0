#include "userspace/heap/trace.h"

#include "userspace/heap/pointers.h"

enum {
    WORD = 8,
    LEAST_OBJECT_BYTES = 16, /* so no two start within the same 16 bytes */
    PROGRESS_OBJECTS = 1 << 16,
    MAX_HALF_BUILT_WORDS = 1024,
    MAX_CODE_BYTES = 8192, /* between an instruction and the table before it */
    PROBED_OBJECTS = 64,
};
_Static_assert(HEAP_MAX_CLASSES <= 1 << HEAP_NODE_CLASS_BITS, "a class must fit in a node");

/* In place of a node's number, until it has one. */
#define UNMET_KEY UINT32_MAX
#define UNMET_THREAD (UINT32_MAX - 1)
#define MAX_NODES (UINT32_MAX - 2)

struct __attribute__((packed)) pending_edge {
    uint64_t pointer;
    uint32_t from;
};

struct keyed_weak {
    uint64_t weak;
    size_t next; /* with the same key, plus 1 */
};

struct tracer {
    struct heap_graph *graph;
    struct heap_objects *objects;
    const struct heap_image *image;
    struct remote *remote;
    struct heap_analysis *analysis;
    uint32_t *numbers; /* by address */
    VEC(struct pending_edge) pending;
    uint32_t from;
    uint64_t bytes_left, static_words_left; /* objects that overlap would otherwise cost without bound */
    struct map met_statics;
    word_list statics;       /* met, and still to be followed */
    VEC(bool) code_followed; /* by class */
    struct map running_tops; /* by chunk: its first frame that is whole */
    word_list guesses;       /* words of running threads that may be pointers */
    uint32_t first_guess;    /* the first node that rests on one, or 0 before them */
    struct map weak_keys, weaks_listed;
    VEC(struct keyed_weak) keyed_weaks;
};

static uint32_t *number_of(const struct tracer *tracer, uint64_t address)
{
    return &tracer->numbers[(address - tracer->image->start) / LEAST_OBJECT_BYTES];
}

static bool is_met(uint32_t number)
{
    return number && number <= MAX_NODES;
}

static void meet_static(struct tracer *tracer, uint64_t address)
{
    bool added = false;
    if (!map_find(&tracer->met_statics, address))
        map_upsert(&tracer->met_statics, address, &added);
    if (added)
        VEC_PUSH(&tracer->statics, address);
}

static void push_edge(void *context, uint64_t pointer)
{
    struct tracer *tracer = context;
    if (heap_image_spans(tracer->image, pointer)) {
        __builtin_prefetch(heap_image_words(tracer->image, closure_untagged(pointer)));
        __builtin_prefetch(number_of(tracer, pointer));
        VEC_PUSH(&tracer->pending, (struct pending_edge){pointer, tracer->from});
    } else if (pointer) {
        meet_static(tracer, closure_untagged(pointer));
    }
}

static void push_field(struct tracer *tracer, uint64_t object, uint64_t index)
{
    uint64_t pointer;
    if (closure_field(tracer->remote, object, index, &pointer))
        push_edge(tracer, pointer);
}

/* The static closure that lists what a function, thunk or frame refers to; or 0. */
static uint64_t references_of(struct tracer *tracer, uint64_t info)
{
    struct info_fields table = closure_table_at(tracer->remote, info);
    bool has_code =
        (table.type >= CLOSURE_FUN_FIRST && table.type <= CLOSURE_THUNK_STATIC) || closure_is_frame(table.type);
    return has_code && table.srt_or_tag ? closure_untagged(info + (uint64_t)(int64_t)(int32_t)table.srt_or_tag) : 0;
}

static void follow_code(struct tracer *tracer, uint32_t class)
{
    if (class >= tracer->code_followed.count)
        VEC_RESIZE(&tracer->code_followed, tracer->analysis->class_count);
    if (tracer->code_followed.items[class])
        return;
    tracer->code_followed.items[class] = true;
    uint64_t references = references_of(tracer, heap_objects_describe(tracer->objects, class)->info);
    if (references)
        meet_static(tracer, references);
}

static void follow_frame(void *context, __attribute__((unused)) uint64_t address, uint64_t info)
{
    struct tracer *tracer = context;
    follow_code(tracer, heap_objects_class(tracer->objects, info));
}

static bool visit_pointers(struct tracer *tracer, uint64_t address, struct pointer_visitor visitor)
{
    struct closure closure;
    if (!closure_read(tracer->remote, address, &closure))
        return false;
    const uint64_t *top = closure.type == CLOSURE_STACK ? map_find(&tracer->running_tops, address) : NULL;
    if (top)
        return pointers_each_in_frames(tracer->remote, *top, address + closure.bytes, visitor);
    /* A weak pointer holds only its C finalizers, and a region nothing outside itself. */
    if (closure.type == CLOSURE_WEAK)
        closure.pointer_count = RTS_WEAK_C_FINALIZERS + 1;
    return closure.type == CLOSURE_COMPACT || pointers_each(tracer->remote, &closure, visitor);
}

static void add_node(struct tracer *tracer, uint32_t parent, uint64_t address, uint32_t class)
{
    tracer->from = flow_graph_add_node(&tracer->graph->flow, parent);
    VEC_PUSH(&tracer->graph->nodes, (address - tracer->image->start) / WORD << HEAP_NODE_CLASS_BITS | class);
}

static void add_root(struct tracer *tracer, uint32_t class)
{
    add_node(tracer, 0, tracer->image->start, class);
}

/* A weak pointer's value and finalizer live as long as its key does, so the key holds them. */
static void push_weak_values(struct tracer *tracer, uint64_t key)
{
    const uint64_t *first = map_find(&tracer->weak_keys, key);
    if (!first || !tracer->keyed_weaks.items)
        return;
    for (size_t next = *first; next; next = tracer->keyed_weaks.items[next - 1].next) {
        push_field(tracer, tracer->keyed_weaks.items[next - 1].weak, RTS_WEAK_VALUE);
        push_field(tracer, tracer->keyed_weaks.items[next - 1].weak, RTS_WEAK_FINALIZER);
    }
}

static void add_object(struct tracer *tracer, uint32_t parent, uint64_t address, uint32_t class)
{
    struct heap_analysis *analysis = tracer->analysis;
    const struct heap_class *described = heap_objects_describe(tracer->objects, class);
    uint64_t bytes = heap_objects_bytes(tracer->objects, address, class);
    if (!bytes || bytes > tracer->bytes_left || tracer->graph->nodes.count >= MAX_NODES - HEAP_MAX_CLASSES) {
        analysis->unknown_objects++;
        analysis->locked_objects += described->type == CLOSURE_WHITEHOLE;
        return;
    }
    tracer->bytes_left -= bytes;
    analysis->live_bytes += bytes;
    analysis->nursery_live_bytes += heap_image_kind(tracer->image, address) == BLOCK_NURSERY ? bytes : 0;
    if (++analysis->live_objects % PROGRESS_OBJECTS == 0)
        analysis->traced_objects = analysis->live_objects;
    add_node(tracer, parent, address, class);
    uint32_t *number = number_of(tracer, address);
    if (*number)
        push_weak_values(tracer, address);
    *number = tracer->from;
    follow_code(tracer, class);
    /* The last field is met last, so a list's tail leaves nothing pending. */
    if (described->bytes)
        for (uint32_t i = described->pointers; i--;)
            push_edge(tracer, heap_image_words(tracer->image, address)[described->first_word + i]);
    else if (described->type != CLOSURE_ARR_WORDS &&
             !visit_pointers(tracer, address, (struct pointer_visitor){push_edge, tracer, follow_frame}))
        analysis->unknown_objects++;
}

/* Depth first, which the numbers of the nodes must be. */
static void follow_pending(struct tracer *tracer)
{
    while (tracer->pending.count) {
        struct pending_edge edge = tracer->pending.items[--tracer->pending.count];
        uint32_t class;
        uint64_t address = heap_objects_resolve(tracer->objects, edge.pointer, &class);
        if (!class) {
            if (heap_image_spans(tracer->image, address))
                tracer->analysis->unknown_objects++;
            else
                meet_static(tracer, address);
            continue;
        }
        uint32_t number = *number_of(tracer, address);
        if (is_met(number)) {
            const struct heap_class *described = heap_objects_describe(tracer->objects, class);
            if (number >= tracer->first_guess)
                flow_graph_add_edge(&tracer->graph->flow, edge.from, number);
            if (described->type == CLOSURE_ARR_WORDS || described->role == CLASS_BUFFER_OWNER)
                VEC_PUSH(&tracer->graph->buffer_edges, (struct buffer_edge){edge.from, number});
        } else if (number != UNMET_THREAD) {
            add_object(tracer, edge.from, address, class);
        }
    }
}

struct probe {
    uint64_t pointers[PROBED_OBJECTS];
    size_t count;
};

static void add_to_probe(void *context, uint64_t pointer)
{
    struct probe *probe = context;
    if (probe->count < PROBED_OBJECTS)
        probe->pointers[probe->count++] = pointer;
}

/* Whether a word leads to a new object. One that a collection has left behind soon leads on to something that is none.
 */
static bool is_good_guess(struct tracer *tracer, uint64_t word)
{
    struct probe probe = {{word}, 1};
    for (size_t i = 0; i < probe.count; i++) {
        uint32_t class;
        uint64_t address = heap_objects_resolve(tracer->objects, probe.pointers[i], &class);
        bool known =
            class ? is_met(*number_of(tracer, address))
                  : !heap_image_spans(tracer->image, address) && heap_objects_class_at(tracer->objects, address);
        if (known ? i == 0
                  : !class || !heap_objects_bytes(tracer->objects, address, class) ||
                        !visit_pointers(tracer, address, (struct pointer_visitor){add_to_probe, &probe, NULL}))
            return false;
    }
    return true;
}

static void follow_constant(struct tracer *tracer, uint64_t constant)
{
    uint64_t value;
    if (!closure_field(tracer->remote, constant, 0, &value))
        return;
    if (heap_image_spans(tracer->image, value)) {
        /* One that has been collected still points to where its value was. */
        if (tracer->first_guess && !is_good_guess(tracer, value))
            return;
        add_root(tracer, heap_objects_constant_class(tracer->objects, constant));
    }
    push_edge(tracer, value);
    follow_pending(tracer);
}

static void follow_statics(struct tracer *tracer)
{
    while (tracer->statics.count) {
        uint64_t address = tracer->statics.items[--tracer->statics.count], pointer;
        uint32_t class = heap_objects_class_at(tracer->objects, address);
        const struct heap_class *described = heap_objects_describe(tracer->objects, class);
        if (described->type == CLOSURE_IND_STATIC) {
            follow_constant(tracer, address);
        } else if (!class || described->type == CLOSURE_WHITEHOLE || described->pointers > tracer->static_words_left) {
            tracer->analysis->unknown_objects += !tracer->first_guess;
            tracer->analysis->locked_objects += described->type == CLOSURE_WHITEHOLE;
        } else {
            follow_code(tracer, class);
            tracer->static_words_left -= described->pointers;
            for (uint32_t i = 0; i < described->pointers; i++)
                if (remote_word(tracer->remote, address + (uint64_t)(described->first_word + i) * WORD, &pointer) &&
                    pointer && !heap_image_spans(tracer->image, pointer))
                    meet_static(tracer, closure_untagged(pointer));
        }
    }
}

static uint32_t type_at(struct tracer *tracer, uint64_t address)
{
    return address % WORD
               ? 0
               : heap_objects_describe(tracer->objects, heap_objects_class_at(tracer->objects, address))->type;
}

/* One that was finalized by hand stays in its list, as a constructor. */
static void list_weaks(struct tracer *tracer, uint64_t weak, word_list *weaks)
{
    for (bool added; heap_image_kind(tracer->image, weak);) {
        uint32_t type = type_at(tracer, weak), class;
        uint64_t key;
        map_upsert(&tracer->weaks_listed, weak, &added);
        if (!added || (type != CLOSURE_WEAK && !closure_is_constructor(type)) ||
            !closure_field(tracer->remote, weak, RTS_WEAK_KEY, &key))
            return;
        if (type == CLOSURE_WEAK) {
            VEC_PUSH(weaks, weak);
            key = heap_objects_resolve(tracer->objects, key, &class);
            /* A static key never dies. Those are listed under 0. */
            uint64_t *first = map_upsert(&tracer->weak_keys, heap_image_spans(tracer->image, key) ? key : 0, NULL);
            VEC_PUSH(&tracer->keyed_weaks, (struct keyed_weak){weak, *first});
            *first = tracer->keyed_weaks.count;
            if (class)
                *number_of(tracer, key) = UNMET_KEY;
        }
        if (!closure_field(tracer->remote, weak, RTS_WEAK_LINK, &weak))
            return;
    }
}

static void meet_kept_constants(struct tracer *tracer, uint64_t link)
{
    for (uint64_t constant; (link & RTS_POINTER_TAG_MASK) == RTS_KEPT_CONSTANT_MARK;) {
        constant = closure_untagged(link);
        if (type_at(tracer, constant) != CLOSURE_IND_STATIC || map_find(&tracer->met_statics, constant) ||
            heap_image_spans(tracer->image, constant) ||
            !closure_field(tracer->remote, constant, RTS_CONSTANT_LINK, &link) ||
            (link & RTS_POINTER_TAG_MASK) != RTS_KEPT_CONSTANT_MARK)
            return;
        meet_static(tracer, constant);
    }
}

/* The constants that ghci keeps, and the old weak pointers of the non-moving collector, hang from private variables. */
static void search_variables(struct tracer *tracer, const struct heap_roots *roots, word_list *weaks)
{
    for (uint64_t at = roots->variables_start, word; at < roots->variables_end; at += WORD) {
        if (!remote_word(tracer->remote, at, &word))
            return;
        meet_kept_constants(tracer, word);
        if (heap_image_kind(tracer->image, word) &&
            *(const uint16_t *)heap_image_descriptor(tracer->image, word, RTS_DESCRIPTOR_FLAGS) &
                RTS_BLOCK_NON_MOVING &&
            type_at(tracer, word) == CLOSURE_WEAK)
            list_weaks(tracer, word, weaks);
    }
}

struct first_frames {
    uint64_t addresses[2], first_info;
    size_t count;
};

static void keep_frame(void *context, uint64_t address, uint64_t info)
{
    struct first_frames *frames = context;
    if (!frames->count)
        frames->first_info = info;
    if (frames->count < ARRAY_LENGTH(frames->addresses))
        frames->addresses[frames->count++] = address;
}

/*
 * The first word from which frames reach the chunk's end exactly starts the stack. Running code reuses the slots of
 * that frame, so it is only guessed from, like the words before it and the registers.
 */
static void split_running_stack(struct tracer *tracer, const struct running_thread *thread)
{
    uint64_t top = thread->chunk_end, last = MIN(thread->chunk_end, thread->sp + MAX_HALF_BUILT_WORDS * WORD), word;
    for (uint64_t at = thread->sp; at < last && top == thread->chunk_end; at += WORD) {
        struct first_frames frames = {0};
        if (pointers_each_in_frames(tracer->remote, at, thread->chunk_end,
                                    (struct pointer_visitor){NULL, &frames, keep_frame}))
            top = frames.addresses[frames.count > 1 &&
                                   closure_is_continuation(closure_table_at(tracer->remote, frames.first_info).type)];
    }
    tracer->analysis->unknown_objects += top == thread->chunk_end;
    *map_upsert(&tracer->running_tops, thread->chunk, NULL) = top;
    for (uint64_t at = thread->sp; at < MIN(top, last + MAX_HALF_BUILT_WORDS * WORD); at += WORD)
        if (remote_word(tracer->remote, at, &word))
            VEC_PUSH(&tracer->guesses, word);
    for (size_t i = 0; i < ROOTS_REGISTERS; i++)
        VEC_PUSH(&tracer->guesses, thread->registers[i]);
    for (uint64_t info = closure_untagged(thread->rip); thread->rip && thread->rip - info < MAX_CODE_BYTES;
         info -= WORD) {
        uint32_t type = closure_table_at(tracer->remote, info).type;
        uint64_t references = references_of(tracer, info);
        if (references && heap_objects_class_at(tracer->objects, references))
            VEC_PUSH(&tracer->guesses, info);
        if (closure_is_function(type) || closure_is_thunk(type))
            break;
    }
}

/* Guesses come last, and add only what nothing else holds, so a wrong one takes nothing from its true holder. */
static void follow_guesses(struct tracer *tracer)
{
    add_root(tracer, CLASS_RUNNING_CODE);
    tracer->first_guess = tracer->from;
    VEC_FOR_EACH (word, &tracer->guesses) {
        const struct image_region *region = heap_image_region(tracer->image, *word);
        uint64_t closure = !region ? 0 : region->changes ? closure_untagged(*word) : references_of(tracer, *word);
        if (closure)
            meet_static(tracer, closure);
        else if (heap_image_spans(tracer->image, *word) && is_good_guess(tracer, *word))
            push_edge(tracer, *word);
    }
    follow_pending(tracer);
    follow_statics(tracer);
}

/* The list of threads keeps none alive, but one that nothing else holds is woken with an exception, and so lives on. */
static void follow_threads(struct tracer *tracer, const struct heap_roots *roots)
{
    SCOPED_VEC word_list threads = {0};
    VEC_FOR_EACH (thread, &roots->threads) {
        uint16_t next;
        if (heap_image_kind(tracer->image, *thread) && type_at(tracer, *thread) == CLOSURE_TSO &&
            remote_read(tracer->remote, *thread + tracer->image->layout.tso_what_next, sizeof(next), &next) &&
            next != RTS_NEXT_KILLED && next != RTS_NEXT_COMPLETE) {
            *number_of(tracer, *thread) = UNMET_THREAD;
            VEC_PUSH(&threads, *thread);
        }
    }
    VEC_FOR_EACH (thread, &threads) {
        if (*number_of(tracer, *thread) == UNMET_THREAD)
            add_object(tracer, 0, *thread, heap_objects_thread_class(tracer->objects, *thread));
        follow_pending(tracer);
    }
}

static void follow_roots(struct tracer *tracer, const struct heap_roots *roots)
{
    SCOPED_VEC word_list weaks = {0};
    VEC_FOR_EACH (first, &roots->weak_lists)
        list_weaks(tracer, *first, &weaks);
    search_variables(tracer, roots, &weaks);
    VEC_FOR_EACH (thread, &roots->running)
        split_running_stack(tracer, thread);
    add_root(tracer, CLASS_ROOT);
    follow_threads(tracer, roots);
    add_root(tracer, CLASS_STABLE_POINTERS);
    VEC_FOR_EACH (pointer, &roots->stable_pointers)
        push_edge(tracer, *pointer);
    follow_pending(tracer);
    follow_statics(tracer);
    add_root(tracer, CLASS_WEAK_POINTERS);
    push_weak_values(tracer, 0);
    VEC_FOR_EACH (weak, &weaks)
        push_edge(tracer, *weak);
    follow_pending(tracer);
    follow_statics(tracer);
    follow_guesses(tracer);
}

void heap_graph_init(struct heap_graph *graph, const struct heap_image *image, const struct heap_roots *roots,
                     struct heap_analysis *analysis)
{
    *graph = (struct heap_graph){0};
    heap_objects_init(&graph->objects, image, analysis);
    struct tracer tracer = {.graph = graph,
                            .objects = &graph->objects,
                            .image = image,
                            .remote = &graph->objects.remote,
                            .analysis = analysis,
                            .numbers = xcalloc(image->bytes / LEAST_OBJECT_BYTES + 1, sizeof(*tracer.numbers)),
                            .bytes_left = heap_image_used_bytes(image)};
    VEC_FOR_EACH (region, &image->regions)
        tracer.static_words_left += (region->end - region->start) / WORD;
    follow_roots(&tracer, roots);
    analysis->traced_objects = analysis->live_objects;
    free(tracer.numbers);
    VEC_DEINIT(&tracer.pending);
    VEC_DEINIT(&tracer.statics);
    VEC_DEINIT(&tracer.code_followed);
    VEC_DEINIT(&tracer.guesses);
    VEC_DEINIT(&tracer.keyed_weaks);
    map_deinit(&tracer.met_statics);
    map_deinit(&tracer.running_tops);
    map_deinit(&tracer.weak_keys);
    map_deinit(&tracer.weaks_listed);
    graph->dominators = dominators_find(&graph->flow);
}

void heap_graph_deinit(struct heap_graph *graph)
{
    heap_objects_deinit(&graph->objects);
    VEC_DEINIT(&graph->nodes);
    VEC_DEINIT(&graph->buffer_edges);
    flow_graph_deinit(&graph->flow);
    free(graph->dominators);
}
