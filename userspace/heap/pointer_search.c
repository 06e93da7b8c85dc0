#include "userspace/heap/pointer_search.h"

/* The words that may be pointers, from `first` on. Those of a partial application are tried without its bitmap. */
static uint64_t field_count(const struct remote *remote, const struct closure *closure)
{
    if (closure->type == CLOSURE_PAP)
        return (closure->bytes - remote->layout.header_bytes) / sizeof(uint64_t) - closure->first_pointer;
    bool is_box = closure_is_constructor(closure->type) && closure->pointer_count == 1;
    return is_box || closure_is_function(closure->type) || closure_is_thunk(closure->type) ? closure->pointer_count : 0;
}

bool pointer_search_closure(struct remote *remote, uint64_t pointer, uint64_t target, unsigned steps)
{
    struct closure closure;
    if (closure_untagged(pointer) == closure_untagged(target))
        return true;
    if (!steps || !closure_read(remote, pointer, &closure))
        return false;
    if (closure.type == CLOSURE_BLACKHOLE || closure.type == CLOSURE_IND || closure.type == CLOSURE_IND_STATIC) {
        if (!closure_field(remote, pointer, 0, &pointer) || !closure_read(remote, pointer, &closure))
            return false;
        if (closure.address == closure_untagged(target))
            return true;
    }
    for (uint64_t i = 0, field; i < MIN(field_count(remote, &closure), (uint64_t)POINTER_SEARCH_MAX_FIELDS); i++)
        if (closure_field(remote, pointer, closure.first_pointer + i, &field) &&
            pointer_search_closure(remote, field, target, steps - 1))
            return true;
    return false;
}

bool pointer_search_frame(struct remote *remote, const uint64_t *words, size_t count, uint64_t target, unsigned steps)
{
    struct info_fields table = count ? closure_table_at(remote, words[0]) : (struct info_fields){0};
    size_t slots = table.type == CLOSURE_RET_SMALL ? MIN(info_small_frame_words(&table), count - 1) : 0;
    for (size_t i = 0; i < slots; i++)
        if (!(table.bitmap >> (RTS_SMALL_BITMAP_SHIFT + i) & 1) &&
            pointer_search_closure(remote, words[1 + i], target, steps))
            return true;
    return false;
}
