#include "userspace/sources/alloc/attribution.h"

#include "base/cursor.h"
#include "symbolize/closure_type.h"
#include "userspace/recorder/recorder.h"

enum {
    WORD = 8,
    MAX_CACHED = 1 << 20,
    MAX_RUNTIME_FRAMES = 16,
};

/* What a frame is to the allocation under it. */
enum frame_kind {
    FRAME_OF_PROGRAM,
    FRAME_OF_RUNTIME,
    FRAME_PINNED_BYTES,
    FRAME_BYTES,
    FRAME_ARRAY,
    FRAME_STACK,
    FRAME_KIND_COUNT,
};

struct file_location {
    struct mapped_file *file;
    uint64_t address;
};

static bool locate(const struct attribution_input *input, uint64_t runtime_address, struct file_location *place)
{
    return runtime_address >= MARKER_COUNT && (int64_t)runtime_address > 0 &&
           space_locate(input->space, runtime_address, &place->file, &place->address) == CODE_IN_FILE &&
           place->address <= UINT32_MAX;
}

static uint64_t *cached(struct map *cache, struct file_location place, bool *added)
{
    if (cache->count >= MAX_CACHED)
        map_clear(cache);
    return map_upsert(cache, (uint64_t)place.file->serial << 32 | place.address, added);
}

static struct symbolizer *symbolizer_of(const struct attribution_input *input)
{
    return file_table_symbolizer(input->space->files);
}

static struct closure_shape shape_of(struct attribution *attribution, const struct attribution_input *input,
                                     uint64_t word)
{
    struct closure_shape shape = {0};
    struct file_location place;
    bool added;
    if (word % WORD || !locate(input, word, &place))
        return shape;
    uint64_t *known = cached(&attribution->shapes, place, &added);
    if (added) {
        SCOPED_ERROR struct error *error =
            code_closure_shape(symbolizer_of(input), place.file->handle, place.address, &shape);
        *known = error ? 0 : (uint64_t)shape.type << 32 | shape.payload_words;
    }
    return (struct closure_shape){(uint32_t)(*known >> 32), (uint32_t)*known};
}

static bool is_thunk(struct closure_shape shape)
{
    return closure_is_thunk(shape.type) || shape.type == CLOSURE_AP;
}

static const char *runtime_object_name(uint32_t type)
{
    return type == CLOSURE_ARR_WORDS ? "[byte array]" : type == CLOSURE_PAP ? "[partial application]" : NULL;
}

/*
 * Finds the object that ends the copied words. An object's header is written first, so it is the nearest info pointer;
 * but a thunk's second word is skipped, and may hold one from the nursery's previous lap.
 */
static bool attribute_word(struct attribution *attribution, const struct attribution_input *input, double *worth,
                           uint32_t *closure)
{
    const uint64_t *words = (const uint64_t *)input->snapshot->allocation;
    size_t count = input->snapshot->allocation_bytes / WORD, header_words = input->header_bytes / WORD;
    for (size_t start = count; start--;) {
        struct closure_shape shape = shape_of(attribution, input, words[start]);
        if (!shape.type ||
            (start >= header_words && is_thunk(shape_of(attribution, input, words[start - header_words]))))
            continue;
        size_t index = count - 1 - start, size = header_words + is_thunk(shape) + shape.payload_words;
        if ((is_thunk(shape) || shape.type == CLOSURE_BLACKHOLE) && index == header_words)
            return false;
        if (shape.type <= CLOSURE_THUNK_SELECTOR && index >= size)
            return true;
        if (is_thunk(shape) && shape.type != CLOSURE_AP)
            *worth = (double)size / (double)(size - 1);
        const char *name = runtime_object_name(shape.type);
        *closure = name ? locations_of_marker(input->locations, name)
                        : locations_of_address(input->locations, input->space, words[start]);
        break;
    }
    return true;
}

static const struct code_heap_check *heap_check_after(struct attribution *attribution,
                                                      const struct attribution_input *input, struct file_location entry,
                                                      uint32_t bytes)
{
    bool added;
    uint64_t key[] = {entry.file->serial, entry.address, bytes};
    if (attribution->checks.count >= MAX_CACHED)
        return NULL;
    uint64_t *index = map_upsert(&attribution->heap_checks, strings_hash(key, sizeof(key)), &added);
    if (added) {
        struct code_heap_check check = {0};
        SCOPED_ERROR struct error *error = code_heap_check(symbolizer_of(input), entry.file->handle, entry.address,
                                                           bytes, &attribution->strings, &check);
        check.address = error ? 0 : check.address;
        *index = attribution->checks.count;
        VEC_PUSH(&attribution->checks, check);
    }
    return attribution->checks.items[*index].address ? &attribution->checks.items[*index] : NULL;
}

static uint32_t draw_closure(struct attribution *attribution, const struct attribution_input *input,
                             struct mapped_file *file, const struct code_heap_check *check)
{
    double left = 0;
    VEC_FOR_EACH (closure, &check->closures)
        left += closure->bytes;
    left *= erand48(attribution->random_state);
    VEC_FOR_EACH (closure, &check->closures) {
        if ((left -= closure->bytes) > 0)
            continue;
        if (closure->info_address)
            return locations_in_file(input->locations, file, closure->info_address);
        SCOPED_FREE char *name = xasprintf("%s%s", closure->name.function,
                                           closure->name.closure_type == CLOSURE_CONSTR_FIRST ? " (constructor)" : "");
        return locations_of_marker(input->locations, name);
    }
    return RECORDING_NONE;
}

/* Gives the runtime address of the heap check that failed, or 0. */
static uint64_t attribute_heap_check(struct attribution *attribution, const struct attribution_input *input,
                                     uint32_t *closure)
{
    struct failed_heap_check failed;
    struct cursor payload = cursor_over(input->snapshot->allocation, input->snapshot->allocation_bytes);
    if (!CURSOR_READ(&payload, &failed) || failed.bytes > UINT32_MAX)
        return 0;
    /* The top frame is the continuation itself, or one of the runtime's that holds a closure or results over it. */
    for (size_t i = 0; i <= ALLOC_RESUME_WORDS; i++) {
        uint64_t resume = i == 1 ? failed.closure_info : failed.stack[i ? i - 1 : 0];
        struct file_location entry;
        const struct code_heap_check *check = resume % WORD || !locate(input, resume, &entry)
                                                  ? NULL
                                                  : heap_check_after(attribution, input, entry, (uint32_t)failed.bytes);
        if (check) {
            *closure = draw_closure(attribution, input, entry.file, check);
            return resume - entry.address + check->address;
        }
    }
    return 0;
}

static enum frame_kind kind_of_name(const struct name *name)
{
    if (name->kind != NAME_RTS ||
        (name->function[0] == '[' && !(name->flags & NAME_PLUMBING) && strcmp(name->function, "[rts]") != 0))
        return FRAME_OF_PROGRAM;
    return strstr(name->raw, "PinnedByteArray") || strstr(name->raw, "allocatePinned") ? FRAME_PINNED_BYTES
           : strstr(name->raw, "ByteArray")                                            ? FRAME_BYTES
           : strstr(name->raw, "Array")                                                ? FRAME_ARRAY
           : strstr(name->raw, "threadStackOverflow")                                  ? FRAME_STACK
                                                                                       : FRAME_OF_RUNTIME;
}

static enum frame_kind kind_of_frame(struct attribution *attribution, const struct attribution_input *input,
                                     uint64_t runtime_address)
{
    struct file_location place;
    bool added;
    if (!locate(input, runtime_address, &place) || !place.file->info.rts.present)
        return FRAME_OF_PROGRAM;
    uint64_t *known = cached(&attribution->frames, place, &added);
    if (added) {
        SCOPED(strings_deinit) struct strings strings = {0};
        struct name name;
        SCOPED_ERROR struct error *error =
            symbolizer_name(symbolizer_of(input), place.file->handle, &place.address, 1, &strings, &name);
        *known = error ? FRAME_OF_PROGRAM : kind_of_name(&name);
    }
    return (enum frame_kind) * known;
}

/* Counts the runtime's frames above the code that asked it for memory, and says what they allocate. */
static size_t count_runtime_frames(struct attribution *attribution, const struct attribution_input *input,
                                   const struct stack *stack, enum frame_kind *purpose)
{
    size_t count = 0;
    *purpose = FRAME_OF_RUNTIME;
    for (; count < stack->frames.count && count < MAX_RUNTIME_FRAMES; count++) {
        enum frame_kind kind = kind_of_frame(attribution, input, stack->frames.items[count]);
        if (kind == FRAME_OF_PROGRAM)
            return stack->frames.items[count] >= MARKER_COUNT ? count : 0;
        if (*purpose == FRAME_OF_RUNTIME)
            *purpose = kind;
    }
    return 0;
}

static void replace_innermost(struct stack *stack, size_t count, uint64_t address)
{
    address_list *frames = &stack->frames;
    size_t added = address != 0;
    VEC_RESERVE(frames, frames->count + 1);
    memmove(frames->items + added, frames->items + count, (frames->count - count) * sizeof(*frames->items));
    frames->count += added - count;
    if (address)
        frames->items[0] = address;
}

bool attribution_complete(struct attribution *attribution, const struct attribution_input *input, struct stack *stack,
                          struct recording_sample *sample)
{
    static const char *const purposes[][FRAME_KIND_COUNT] = {
        {NULL, "[array or other runtime object]", "[pinned byte array]", "[byte array]", "[array]", "[stack chunk]"},
        {NULL, "[large object]", "[large pinned byte array]", "[large byte array]", "[large array]", "[stack chunk]"}};
    enum allocation_kind kind = input->snapshot->allocation_kind;
    uint64_t allocator = 0;
    double worth = 1;
    if (kind == ALLOCATION_WORD && !attribute_word(attribution, input, &worth, &sample->closure)) {
        input->totals->owed_bytes += (int64_t)sample->weight;
        return false;
    }
    if (kind == ALLOCATION_HEAP_CHECK)
        allocator = attribute_heap_check(attribution, input, &sample->closure);
    enum frame_kind purpose;
    size_t runtime_frames = count_runtime_frames(attribution, input, stack, &purpose);
    if (stack->overflowed)
        purpose = FRAME_STACK;
    /* A heap check that was not found leaves the runtime innermost: its caller is not who allocated. */
    if (kind != ALLOCATION_HEAP_CHECK || allocator)
        replace_innermost(stack, runtime_frames, allocator);
    if (runtime_frames && stack->activity == ACTIVITY_RTS)
        sample->activity = ACTIVITY_HASKELL;
    if (kind == ALLOCATION_SMALL || kind == ALLOCATION_LARGE)
        sample->closure = locations_of_marker(input->locations, purposes[kind == ALLOCATION_LARGE][purpose]);
    if (kind != ALLOCATION_LARGE)
        sample->weight = alloc_totals_weigh(input->totals, sample->weight, worth);
    input->totals->sampled_bytes += sample->weight;
    sample->event = EVENT_ALLOC;
    return true;
}

bool attribution_complete_record(struct attribution *attribution, struct event_source *source,
                                 struct walked_snapshot *record)
{
    if (!record->snapshot->allocation)
        return false;
    struct attribution_input input = {record->snapshot, &record->process->space, &source->recorder->locations,
                                      recorder_source_state(source, record->process),
                                      record->layout ? record->layout->header_bytes : sizeof(uint64_t)};
    return attribution_complete(attribution, &input, record->stack, &record->sample);
}

void attribution_deinit(struct attribution *attribution)
{
    map_deinit(&attribution->shapes);
    map_deinit(&attribution->frames);
    map_deinit(&attribution->heap_checks);
    VEC_FOR_EACH (check, &attribution->checks)
        VEC_DEINIT(&check->closures);
    VEC_DEINIT(&attribution->checks);
    strings_deinit(&attribution->strings);
}
