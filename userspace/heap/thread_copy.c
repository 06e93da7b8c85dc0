#include "userspace/heap/thread_copy.h"

#include "base/text.h"

enum {
    MAX_CHUNKS = 8192,
    MAX_WORDS_SEARCHED = 1024,
    /* So few words could all lie inside one frame, so no slice is cut this near to the end of a chunk. */
    SCRAP_BYTES = 512,
};

/* Code that is not position-independent lies further than this below the heap, and libraries further above. */
#define NEAR_BYTES (RTS_HEAP_USUAL_START / 2)

struct chunk {
    uint64_t start, sp, end;
};

typedef VEC(struct chunk) chunk_list;

static bool read_chunk(struct remote *remote, uint64_t address, struct chunk *chunk)
{
    uint64_t fields = closure_field_address(remote, address, 0);
    struct closure closure;
    if (address % 8 || !closure_read(remote, address, &closure) || closure.type != CLOSURE_STACK ||
        !remote_word(remote, fields + RTS_STACK_SP, &chunk->sp))
        return false;
    chunk->start = fields + RTS_STACK_WORDS;
    chunk->end = address + closure.bytes;
    return chunk->sp >= chunk->start && chunk->sp < chunk->end && chunk->sp % 8 == 0;
}

/* A chunk's last word is the next chunk, or else part of the stop frame. */
static void list_chunks(struct remote *remote, uint64_t address, chunk_list *chunks)
{
    struct chunk chunk;
    while (chunks->count < MAX_CHUNKS && read_chunk(remote, address, &chunk)) {
        VEC_PUSH(chunks, chunk);
        uint64_t frame;
        if (!remote_word(remote, chunk.end - 16, &frame) || !remote_word(remote, chunk.end - 8, &address) ||
            chunk.end - chunk.sp < 16 || closure_table_at(remote, frame).type != CLOSURE_UNDERFLOW_FRAME)
            return;
    }
}

/* Plans the slices for the bytes from `from` to `to` of the stack, counted from its top. */
static void plan_slices(struct thread_copy *copy, const chunk_list *chunks, uint64_t from, uint64_t to)
{
    uint64_t position = 0;
    bool after_gap = from > 0;
    VEC_FOR_EACH (chunk, chunks) {
        uint64_t bytes = chunk->end - chunk->sp, first = MAX(from, position), last = MIN(to, position + bytes);
        if (first < last && position + bytes - last < SCRAP_BYTES)
            last = position + bytes;
        bool is_scrap = after_gap && last - first < SCRAP_BYTES && last < to;
        if (first < last && !is_scrap) {
            VEC_PUSH(&copy->slices, (struct stg_slice){.address = chunk->sp + (first - position),
                                                       .saved_sp = chunk->sp,
                                                       .count = (last - first) / 8,
                                                       .cut = last < position + bytes,
                                                       .after_gap = after_gap});
            after_gap = false;
        }
        position += bytes;
    }
}

static void copy_stack(struct thread_copy *copy, struct remote *remote, uint64_t top_chunk, size_t stack_bytes)
{
    SCOPED_VEC chunk_list chunks = {0};
    list_chunks(remote, top_chunk, &chunks);
    if (!chunks.count)
        return;
    uint64_t saved_sp = chunks.items[0].sp, half = stack_bytes / 16 * 8, total = 0, extra = 0;
    if (copy->waiting.state == STATE_RUNNING) {
        extra = MIN(chunks.items[0].end - chunks.items[0].start, (uint64_t)MAX_STACK_BYTES);
        chunks.items[0].sp = MIN(saved_sp, chunks.items[0].end - extra);
    }
    VEC_FOR_EACH (chunk, &chunks)
        total += chunk->end - chunk->sp;
    copy->too_deep = chunks.count == MAX_CHUNKS;
    bool whole = total <= 2 * half + extra + SCRAP_BYTES;
    plan_slices(copy, &chunks, 0, whole ? total : half + extra);
    if (!whole && !copy->too_deep)
        plan_slices(copy, &chunks, total - half, total);

    uint64_t *next = copy->words = xmalloc(MIN(total, 2 * half + extra + SCRAP_BYTES));
    for (size_t i = 0; i < copy->slices.count; i++) {
        struct stg_slice *slice = &copy->slices.items[i];
        slice->words = next;
        slice->saved_sp = i ? slice->saved_sp : saved_sp;
        if (!remote_read(remote, slice->address, slice->count * 8, next))
            copy->slices.count = i;
        next += slice->count;
    }
}

static void copy_label(struct thread_copy *copy, struct remote *remote)
{
    uint64_t label, bytes;
    if (remote->layout.tso_label && remote_word(remote, copy->address + remote->layout.tso_label, &label) &&
        closure_type_of(remote, label) == CLOSURE_ARR_WORDS && closure_field(remote, label, RTS_ARRAY_COUNT, &bytes) &&
        remote_read(remote, closure_field_address(remote, label, RTS_SMALL_ARRAY_ELEMENTS), MIN(bytes, LABEL_MAX_BYTES),
                    copy->label))
        text_clean(copy->label);
    else
        *copy->label = 0;
}

bool thread_copy_init(struct thread_copy *copy, struct remote *remote, uint64_t address, size_t stack_bytes)
{
    const struct rts_layout *layout = &remote->layout;
    *copy = (struct thread_copy){.address = address};
    uint64_t limit, top_chunk;
    if (address % 8 || closure_type_of(remote, address) != CLOSURE_TSO ||
        !remote_read(remote, address + layout->tso_id, sizeof(copy->id), &copy->id) ||
        !remote_word(remote, address + layout->tso_alloc_limit, &limit) ||
        !remote_word(remote, address + layout->tso_stackobj, &top_chunk) ||
        !remote_word(remote, address + layout->tso_cap, &copy->capability_address) ||
        !remote_read(remote, copy->capability_address + RTS_CAP_NUMBER, sizeof(copy->capability), &copy->capability) ||
        !waiting_read(remote, address, &copy->waiting))
        return false;
    copy->allocated_bytes = (int64_t)-limit;
    copy_label(copy, remote);
    if (stack_bytes && copy->waiting.state != STATE_FINISHED)
        copy_stack(copy, remote, top_chunk, stack_bytes);
    if (copy->slices.count)
        waiting_refine(remote, copy->slices.items[0].words, copy->slices.items[0].count, &copy->waiting);
    return true;
}

void thread_copy_deinit(struct thread_copy *copy)
{
    VEC_DEINIT(&copy->slices);
    free(TAKE_POINTER(copy->words));
}

bool thread_copy_is_current(const struct thread_copy *copy, struct remote *remote)
{
    SCOPED(thread_copy_deinit) struct thread_copy now;
    uint64_t top_chunk;
    struct chunk chunk;
    if (!thread_copy_init(&now, remote, copy->address, 0) || now.id != copy->id ||
        now.allocated_bytes != copy->allocated_bytes || now.waiting.why_blocked != copy->waiting.why_blocked ||
        now.waiting.state == STATE_RUNNING)
        return false;
    return copy->waiting.state == STATE_FINISHED ||
           (copy->slices.count && remote_word(remote, copy->address + remote->layout.tso_stackobj, &top_chunk) &&
            read_chunk(remote, top_chunk, &chunk) && chunk.sp == copy->slices.items[0].saved_sp);
}

struct frame_place thread_copy_outermost_frame(const struct thread_copy *copy, struct remote *remote,
                                               enum closure_type type)
{
    size_t tried = 0;
    for (size_t at = copy->slices.count; at--;) {
        const struct stg_slice *slice = &copy->slices.items[at];
        for (size_t i = slice->count; i-- && tried++ < MAX_WORDS_SEARCHED;) {
            /* The heap holds no code, and what looks like a table there would be remembered as one. */
            bool in_heap = slice->words[i] - slice->address + NEAR_BYTES < 2 * NEAR_BYTES;
            if (!in_heap && closure_table_at(remote, slice->words[i]).type == type)
                return (struct frame_place){slice->words + i, slice->count - i};
        }
    }
    return (struct frame_place){0};
}

enum walk_end thread_copy_walk(const struct thread_copy *copy, const struct code_lookup *lookup, address_list *frames)
{
    uint64_t sp = copy->slices.count ? copy->slices.items[0].saved_sp : 0;
    enum walk_end end = stg_walk(copy->slices.items, copy->slices.count, sp, STG_SKIP_STOPPED, lookup, frames);
    if (end != WALK_COMPLETE)
        VEC_PUSH(frames, MARKER_INCOMPLETE);
    return end == WALK_UNREADABLE && copy->too_deep ? WALK_TOO_DEEP : end;
}
