#include "userspace/heap/pointers.h"

enum {
    WORD = 8,
    WORD_BITS = 64,
};

struct pointer_scan {
    struct remote *remote;
    struct pointer_visitor visitor;
};

/* A set bit marks a word that is no pointer. */
struct word_bitmap {
    uint64_t big_address; /* of a big one's size, which the bits follow; 0 for a small one */
    uint64_t bits;
};

static bool visit_words(const struct pointer_scan *scan, uint64_t address, uint64_t count, struct word_bitmap bitmap)
{
    for (uint64_t i = 0, pointer; i < count; i++, bitmap.bits >>= 1) {
        if (bitmap.big_address && i % WORD_BITS == 0 &&
            !remote_word(scan->remote, bitmap.big_address + (1 + i / WORD_BITS) * WORD, &bitmap.bits))
            return false;
        if (bitmap.bits & 1)
            continue;
        if (!remote_word(scan->remote, address + i * WORD, &pointer))
            return false;
        if (pointer && scan->visitor.visit)
            scan->visitor.visit(scan->visitor.context, pointer);
    }
    return true;
}

static bool visit_run(const struct pointer_scan *scan, uint64_t address, uint64_t count)
{
    return visit_words(scan, address, count, (struct word_bitmap){0});
}

/* Of the arguments of the function, or bytecode object, that the word at `slot` points to. */
static bool read_argument_bitmap(struct remote *remote, uint64_t slot, struct word_bitmap *bitmap)
{
    uint64_t function;
    struct closure closure;
    struct info_arguments arguments;
    *bitmap = (struct word_bitmap){0};
    if (!remote_word(remote, slot, &function) || !closure_read(remote, function, &closure))
        return false;
    if (closure.type == CLOSURE_BCO) {
        bitmap->big_address = closure_field_address(remote, function, RTS_BCO_BITMAP);
        return true;
    }
    struct memory_reader memory = remote_cached_reader(remote);
    if (!closure_is_function(closure.type) ||
        !info_read_arguments(memory, closure.info, closure_profiling_bytes(remote), &arguments))
        return false;
    uint64_t field = info_extra_address(closure.info, closure_profiling_bytes(remote)) + RTS_ARGUMENTS_BITMAP;
    if (arguments.pattern == RTS_ARGUMENTS_BIG_BITMAP)
        return info_read_offset(memory, closure.info, field, &bitmap->big_address);
    if (arguments.pattern != RTS_ARGUMENTS_SMALL_BITMAP) {
        int bits = rts_pattern_bitmap(arguments.pattern);
        bitmap->bits = (uint64_t)bits;
        return bits >= 0;
    }
    if (!remote_word(remote, field, &bitmap->bits))
        return false;
    bitmap->bits >>= RTS_SMALL_BITMAP_SHIFT;
    return true;
}

/* The part of a frame that a bitmap describes. */
struct frame_payload {
    uint64_t address, words;
    struct word_bitmap bitmap;
};

/* Visits the function or bytecode object too, in a frame that takes its bitmap from one. */
static bool open_frame(const struct pointer_scan *scan, uint64_t frame, struct frame_payload *payload)
{
    struct remote *remote = scan->remote;
    uint64_t info, slot;
    if (!remote_word(remote, frame, &info))
        return false;
    struct info_fields table = closure_table_at(remote, info);
    *payload = (struct frame_payload){.address = frame + WORD};
    if (scan->visitor.frame && closure_is_frame(table.type))
        scan->visitor.frame(scan->visitor.context, frame, info);
    if (table.type == CLOSURE_RET_BIG) {
        payload->bitmap.big_address = info_big_bitmap_address(info, &table);
        return remote_word(remote, payload->bitmap.big_address, &payload->words);
    }
    if (table.type != CLOSURE_RET_FUN && table.type != CLOSURE_RET_BCO) {
        payload->words = info_small_frame_words(&table);
        payload->bitmap.bits = table.bitmap >> RTS_SMALL_BITMAP_SHIFT;
        return closure_is_frame(table.type);
    }
    bool bytecode = table.type == CLOSURE_RET_BCO;
    slot = frame + (uint64_t)(bytecode ? RTS_BYTECODE_FRAME_OBJECT : RTS_FUNCTION_FRAME_FUNCTION) * WORD;
    payload->address = slot + WORD;
    return read_argument_bitmap(remote, slot, &payload->bitmap) && visit_run(scan, slot, 1) &&
           remote_word(remote, bytecode ? payload->bitmap.big_address : frame + RTS_FUNCTION_FRAME_SIZE * WORD,
                       &payload->words);
}

static bool visit_frames(const struct pointer_scan *scan, uint64_t frame, uint64_t end)
{
    for (struct frame_payload payload; frame < end; frame = payload.address + payload.words * WORD)
        if (!open_frame(scan, frame, &payload) || payload.address > end ||
            payload.words > (end - payload.address) / WORD ||
            !visit_words(scan, payload.address, payload.words, payload.bitmap))
            return false;
    return frame == end;
}

bool pointers_each_in_frames(struct remote *remote, uint64_t start, uint64_t end, struct pointer_visitor visitor)
{
    return visit_frames(&(struct pointer_scan){remote, visitor}, start, end);
}

/* What it is blocked on is a descriptor or a time in the other states. The list of all threads keeps nothing alive. */
static bool visit_thread(const struct pointer_scan *scan, uint64_t thread)
{
    const struct rts_layout *layout = &scan->remote->layout;
    uint16_t why;
    if (!remote_read(scan->remote, thread + layout->tso_why_blocked, sizeof(why), &why))
        return false;
    bool on_object = why == RTS_BLOCKED_ON_MVAR || why == RTS_BLOCKED_ON_MVAR_READ ||
                     why == RTS_BLOCKED_ON_BLACK_HOLE || why == RTS_BLOCKED_ON_THROW_TO;
    return visit_run(scan, thread + layout->header_bytes, 1) && visit_run(scan, thread + layout->tso_stackobj, 1) &&
           visit_run(scan, thread + layout->tso_block_info, on_object);
}

static bool visit_transaction(const struct pointer_scan *scan, uint64_t chunk)
{
    uint64_t count, words = closure_transaction_entry_words(scan->remote);
    bool whole = closure_field(scan->remote, chunk, RTS_TREC_CHUNK_COUNT, &count) && count <= RTS_TREC_CHUNK_CAPACITY;
    for (uint64_t i = 0; whole && i < count; i++)
        whole = visit_run(scan, closure_field_address(scan->remote, chunk, RTS_TREC_CHUNK_ENTRIES + i * words),
                          RTS_TREC_ENTRY_POINTERS);
    return whole;
}

bool pointers_each(struct remote *remote, const struct closure *closure, struct pointer_visitor visitor)
{
    const struct pointer_scan scan = {remote, visitor};
    uint64_t fields = closure_field_address(remote, closure->address, 0), end = closure->address + closure->bytes;
    uint64_t first = fields + closure->first_pointer * WORD, after = first + closure->pointer_count * WORD, sp;
    struct word_bitmap bitmap;
    if (!visit_run(&scan, first, closure->pointer_count))
        return false;
    switch (closure->type) {
    case CLOSURE_AP:
    case CLOSURE_PAP:
        return read_argument_bitmap(remote, first, &bitmap) && visit_words(&scan, after, (end - after) / WORD, bitmap);
    case CLOSURE_AP_STACK:
        return visit_frames(&scan, after, end);
    case CLOSURE_CONTINUATION:
        return visit_frames(&scan, fields + RTS_CONTINUATION_FRAMES * WORD, end);
    case CLOSURE_STACK:
        return remote_word(remote, fields + RTS_STACK_SP, &sp) && sp >= fields + RTS_STACK_WORDS &&
               visit_frames(&scan, sp, end);
    case CLOSURE_TSO:
        return visit_thread(&scan, closure->address);
    case CLOSURE_TREC_CHUNK:
        return visit_transaction(&scan, closure->address);
    default:
        return true;
    }
}
