#include "userspace/heap/closure.h"

enum {
    WORD = 8,
    MAX_CACHED_TABLES = 1 << 16,
    MAX_INDIRECTIONS = 16,
};

struct info_fields closure_table_at(struct remote *remote, uint64_t info)
{
    const uint64_t *known = map_find(&remote->table_indices, info);
    if (known)
        return remote->tables.items[*known];
    struct info_fields fields;
    if (info % WORD || !info_read(remote_cached_reader(remote), info, &fields) || !info_type_is_known(fields.type))
        return (struct info_fields){0};
    if (remote->tables.count >= MAX_CACHED_TABLES) {
        map_clear(&remote->table_indices);
        remote->tables.count = 0;
    }
    *map_upsert(&remote->table_indices, info, NULL) = remote->tables.count;
    VEC_PUSH(&remote->tables, fields);
    return fields;
}

static struct info_fields table_of(struct remote *remote, uint64_t pointer, uint64_t *info)
{
    return remote_word(remote, closure_untagged(pointer), info) ? closure_table_at(remote, *info)
                                                                : (struct info_fields){0};
}

uint32_t closure_type_of(struct remote *remote, uint64_t pointer)
{
    return table_of(remote, pointer, &(uint64_t){0}).type;
}

bool closure_field(struct remote *remote, uint64_t pointer, uint64_t index, uint64_t *word)
{
    return remote_word(remote, closure_field_address(remote, pointer, index), word);
}

/* A count that the object holds. One larger than the whole heap is damage, and sums with it could overflow. */
static bool read_count(struct remote *remote, const struct closure *closure, uint64_t index, unsigned shift,
                       uint64_t *count)
{
    if (!closure_field(remote, closure->address, index, count))
        return false;
    *count >>= shift;
    return !(*count >> RTS_HEAP_ADDRESS_BITS);
}

static bool set_shape(const struct remote *remote, struct closure *closure, uint64_t words, uint64_t first_pointer,
                      uint64_t pointer_count)
{
    closure->bytes = remote->layout.header_bytes + words * WORD;
    closure->first_pointer = first_pointer;
    closure->pointer_count = pointer_count;
    return first_pointer + pointer_count <= words;
}

static bool shape_application(struct remote *remote, struct closure *closure)
{
    uint64_t start = closure->type == CLOSURE_PAP ? 0 : RTS_THUNK_PAYLOAD, words;
    return read_count(remote, closure, start + RTS_APPLICATION_COUNTS, closure->type == CLOSURE_AP_STACK ? 0 : 32,
                      &words) &&
           set_shape(remote, closure, start + RTS_APPLICATION_ARGUMENTS + words, start + RTS_APPLICATION_FUNCTION, 1);
}

/* Its last pointers lie between its capability and its allocation limit. The profiling way adds a cost centre. */
static bool shape_thread(const struct remote *remote, struct closure *closure)
{
    const struct rts_layout *layout = &remote->layout;
    uint64_t first = layout->tso_cap + RTS_TSO_CAP_TO_TRANSACTION;
    uint64_t end = layout->tso_total_stack_words + WORD + (closure_profiling_bytes(remote) ? WORD : 0);
    return set_shape(remote, closure, (end - layout->header_bytes) / WORD, (first - layout->header_bytes) / WORD,
                     (layout->tso_alloc_limit - first) / WORD);
}

static bool shape_of(struct remote *remote, const struct info_fields *table, struct closure *closure)
{
    uint64_t count, words = (uint64_t)table->pointers + table->non_pointers;
    uint32_t stack_words;
    switch (table->type) {
    case CLOSURE_CONSTR_FIRST ... CLOSURE_FUN_STATIC:
    case CLOSURE_IND:
    case CLOSURE_IND_STATIC:
    case CLOSURE_BLOCKING_QUEUE ... CLOSURE_TVAR:
    case CLOSURE_MUT_VAR_CLEAN:
    case CLOSURE_MUT_VAR_DIRTY:
    case CLOSURE_PRIM:
    case CLOSURE_MUT_PRIM:
    case CLOSURE_COMPACT:
        return set_shape(remote, closure, words, 0, table->pointers);
    case CLOSURE_THUNK_FIRST ... CLOSURE_THUNK_STATIC:
        return set_shape(remote, closure, RTS_THUNK_PAYLOAD + words, RTS_THUNK_PAYLOAD, table->pointers);
    case CLOSURE_THUNK_SELECTOR:
        return set_shape(remote, closure, RTS_THUNK_PAYLOAD + 1, RTS_THUNK_PAYLOAD, 1);
    case CLOSURE_AP ... CLOSURE_AP_STACK:
        return shape_application(remote, closure);
    case CLOSURE_BCO:
        return read_count(remote, closure, RTS_BCO_COUNTS, 32, &words) && words * WORD > remote->layout.header_bytes &&
               set_shape(remote, closure, words - remote->layout.header_bytes / WORD, 0, RTS_BCO_COUNTS);
    case CLOSURE_ARR_WORDS:
        return read_count(remote, closure, RTS_ARRAY_COUNT, 0, &count) &&
               set_shape(remote, closure, RTS_SMALL_ARRAY_ELEMENTS + (count + WORD - 1) / WORD, 0, 0);
    case CLOSURE_ARRAY_FIRST ... CLOSURE_ARRAY_LAST:
        return read_count(remote, closure, RTS_ARRAY_COUNT, 0, &count) &&
               read_count(remote, closure, RTS_ARRAY_WORDS, 0, &words) &&
               set_shape(remote, closure, RTS_ARRAY_ELEMENTS + words, RTS_ARRAY_ELEMENTS, count);
    case CLOSURE_SMALL_ARRAY_FIRST ... CLOSURE_SMALL_ARRAY_LAST:
        return read_count(remote, closure, RTS_ARRAY_COUNT, 0, &count) &&
               set_shape(remote, closure, RTS_SMALL_ARRAY_ELEMENTS + count, RTS_SMALL_ARRAY_ELEMENTS, count);
    case CLOSURE_WEAK:
        return set_shape(remote, closure, words, 0, RTS_WEAK_POINTERS);
    case CLOSURE_TSO:
        return shape_thread(remote, closure);
    case CLOSURE_STACK:
        return remote_read(remote, closure_field_address(remote, closure->address, 0) + RTS_STACK_SIZE_WORDS,
                           sizeof(stack_words), &stack_words) &&
               set_shape(remote, closure, RTS_STACK_WORDS / WORD + (uint64_t)stack_words, 0, 0);
    case CLOSURE_TREC_CHUNK:
        return set_shape(remote, closure,
                         RTS_TREC_CHUNK_ENTRIES + RTS_TREC_CHUNK_CAPACITY * closure_transaction_entry_words(remote), 0,
                         1);
    case CLOSURE_CONTINUATION:
        return read_count(remote, closure, RTS_CONTINUATION_WORDS, 0, &words) &&
               set_shape(remote, closure, RTS_CONTINUATION_FRAMES + words, 0, 0);
    default:
        return false;
    }
}

bool closure_read(struct remote *remote, uint64_t pointer, struct closure *closure)
{
    *closure = (struct closure){.address = closure_untagged(pointer)};
    struct info_fields table = table_of(remote, pointer, &closure->info);
    closure->type = table.type;
    return shape_of(remote, &table, closure);
}

bool closure_pointer(struct remote *remote, const struct closure *closure, uint64_t index, uint64_t *pointer)
{
    return index < closure->pointer_count &&
           closure_field(remote, closure->address, closure->first_pointer + index, pointer);
}

bool closure_description(struct remote *remote, uint64_t info, char description[CLOSURE_DESCRIPTION_BYTES])
{
    uint64_t text;
    if (!info_find_description(remote_cached_reader(remote), info, closure_profiling_bytes(remote), &text))
        return false;
    for (size_t i = 0; i < CLOSURE_DESCRIPTION_BYTES && remote_read(remote, text + i, 1, &description[i]); i++)
        if (!description[i])
            return true;
    return false;
}

/* atomicModifyIORef leaves the selection of a field of an evaluated pair, which is as good as that field. */
static uint64_t resolve(struct remote *remote, uint64_t pointer, int *steps_left)
{
    while (--*steps_left > 0) {
        struct info_fields table = table_of(remote, pointer, &(uint64_t){0});
        if (closure_is_constructor(table.type))
            return closure_untagged(pointer);
        bool followed =
            table.type == CLOSURE_THUNK_SELECTOR
                ? closure_field(remote, pointer, RTS_THUNK_PAYLOAD, &pointer) &&
                      closure_field(remote, resolve(remote, pointer, steps_left), table.selected_field, &pointer)
                : (table.type == CLOSURE_IND || table.type == CLOSURE_IND_STATIC || table.type == CLOSURE_BLACKHOLE) &&
                      closure_field(remote, pointer, 0, &pointer);
        if (!followed)
            break;
    }
    return 0;
}

uint64_t closure_constructor(struct remote *remote, uint64_t pointer, char description[CLOSURE_DESCRIPTION_BYTES])
{
    uint64_t object = resolve(remote, pointer, &(int){MAX_INDIRECTIONS}), info;
    if (object && remote_word(remote, object, &info) && closure_description(remote, info, description))
        return object;
    *description = 0;
    return 0;
}
