#include "symbolize/rts/call_graph.h"

#include "symbolize/x86_64/scan.h"

enum {
    MAX_FUNCTION_BYTES = 256 << 10,
    MAX_SCANNED_BYTES = 4 << 20,
    MAX_TEXT_BYTES = 256,
    MAX_RUNTIME_BYTES = 640 << 10, /* of C and Cmm, on either side of StgRun */
    MAX_CMM_BYTES = 128 << 10,     /* more code than this without call-frame information is the program's */
    MAX_PADDING_BYTES = 64,
};

struct graph_builder {
    struct rts_code *code;
    struct address_range text; /* without the PLT */
    size_t scanned_bytes;
    uint32_t caller; /* the function being scanned */
};

static void add_call(struct graph_builder *builder, uint64_t target, enum scan_use use)
{
    uint32_t caller = builder->caller;
    struct rts_code *code = builder->code;
    const struct address_range *ranges = code->index.ranges.items;
    if (target < builder->text.start || target >= builder->text.end ||
        (target >= ranges[caller].start && target < ranges[caller].end))
        return;
    ptrdiff_t callee = fde_index_find(&code->index, target);
    if (callee >= 0 && (ranges[callee].start == target || callee == code->stg_run))
        VEC_PUSH(&code->calls,
                 (struct rts_call){(uint32_t)callee, .jump = use != SCAN_CALL, .conditional = use == SCAN_BRANCH});
}

static void add_text(struct rts_code *code, uint64_t target)
{
    const struct image_segment *segment = image_segment_at(code->image, target);
    if (!segment || segment->writable)
        return;
    struct cursor bytes = image_cursor(code->image, target);
    if (bytes.bytes && bytes.bytes[0] > ' ' && bytes.bytes[0] <= '~' &&
        memchr(bytes.bytes, 0, MIN(bytes.length, (size_t)MAX_TEXT_BYTES)))
        VEC_PUSH(&code->texts, (const char *)bytes.bytes);
}

static void add_reference(void *context, uint64_t target, enum scan_use use)
{
    struct graph_builder *builder = context;
    if (use == SCAN_ADDRESS)
        add_text(builder->code, target);
    else
        add_call(builder, target, use);
}

static void scan(struct graph_builder *builder, uint32_t number)
{
    struct rts_code *code = builder->code;
    struct rts_function *function = &code->functions[number];
    struct address_range range = code->index.ranges.items[number];
    if (function->scanned)
        return;
    struct cursor body = image_cursor(code->image, range.start);
    size_t length = MIN(MIN(body.length, range.end - range.start), (size_t)MAX_FUNCTION_BYTES);
    builder->scanned_bytes += length;
    function->scanned = true;
    function->first_call = code->calls.count;
    function->first_text = code->texts.count;
    builder->caller = number;
    if (builder->scanned_bytes < MAX_SCANNED_BYTES)
        scan_c_function(code->image, range.start, length, add_reference, builder);
    function->call_count = code->calls.count - function->first_call;
    function->text_count = code->texts.count - function->first_text;
}

static bool calls_between(struct graph_builder *builder, uint32_t caller, uint32_t low, uint32_t high)
{
    scan(builder, caller);
    FOR_EACH_CALL(call, builder->code, caller)
    if (call->callee >= low && call->callee <= high)
        return true;
    return false;
}

/* The lowest function that lies beyond no more code without call-frame information than the runtime has Cmm. */
static uint32_t lowest_candidate(const struct rts_code *code)
{
    const struct address_range *ranges = code->index.ranges.items;
    uint32_t number = code->stg_run;
    for (uint64_t skipped = 0; number && ranges[code->stg_run].start - ranges[number - 1].start < MAX_RUNTIME_BYTES;
         number--) {
        skipped += ranges[number].start - MIN(ranges[number - 1].end, ranges[number].start);
        if (skipped > MAX_CMM_BYTES)
            break;
    }
    return number;
}

/*
 * The linker keeps an archive's members together, after the Haskell packages and before the C libraries. The runtime
 * calls nothing of what comes before it, and nothing that comes after calls the runtime.
 */
static void find_extent(struct graph_builder *builder, uint32_t *low, uint32_t *high)
{
    const struct rts_code *code = builder->code;
    const struct address_range *ranges = code->index.ranges.items;
    uint32_t floor = lowest_candidate(code);
    *low = *high = code->stg_run;
    for (uint32_t old_low = NO_FUNCTION, old_high = 0; old_low != *low || old_high != *high;) {
        old_low = *low;
        old_high = *high;
        for (uint32_t next = *high + 1;
             next < code->index.ranges.count && ranges[next].start - ranges[code->stg_run].start < MAX_RUNTIME_BYTES &&
             ranges[next].start - ranges[*high].start < MAX_CMM_BYTES;
             next++)
            if (calls_between(builder, next, *low, *high))
                *high = next;
        for (uint32_t below = *low; below > floor && ranges[below].start - ranges[below - 1].end <= MAX_PADDING_BYTES;
             below--)
            if (calls_between(builder, below - 1, *low, *high))
                *low = below - 1;
        for (uint32_t member = *high + 1; member-- > *low;) {
            scan(builder, member);
            FOR_EACH_CALL(call, code, member)
            if (call->callee >= floor)
                *low = MIN(*low, call->callee);
        }
    }
}

static void add_member(struct graph_builder *builder, uint32_t number)
{
    scan(builder, number);
    builder->code->functions[number].role = ROLE_RTS;
    VEC_PUSH(&builder->code->members, number);
}

/* Hot and cold functions go to the start of the text, with the C library's. Only the runtime's call it back. */
static void add_moved_functions(struct graph_builder *builder, uint32_t low, uint32_t high)
{
    struct rts_code *code = builder->code;
    for (size_t i = 0; i < code->members.count; i++) {
        const struct rts_function *member = &code->functions[code->members.items[i]];
        for (uint32_t j = 0; j < member->call_count; j++) {
            struct rts_call call = code->calls.items[member->first_call + j];
            if (call.callee < low && !code->functions[call.callee].role &&
                (call.conditional || calls_between(builder, call.callee, low, high)))
                add_member(builder, call.callee);
        }
    }
}

void call_graph_build(struct rts_code *code, bool whole_file)
{
    const struct address_range *ranges = code->index.ranges.items;
    struct graph_builder builder = {.code = code, .text = {0, UINT64_MAX}};
    const struct image_section *text = image_section_named(code->image, ".text");
    if (text && ranges[code->stg_run].start - text->header.sh_addr < text->header.sh_size)
        builder.text = (struct address_range){text->header.sh_addr, text->header.sh_addr + text->header.sh_size};
    code->functions = xcalloc(code->index.ranges.count, sizeof(*code->functions));
    VEC_RESERVE(&code->calls, 8192);

    uint32_t low = 0, high = code->index.ranges.count - 1;
    if (whole_file)
        while (low < code->stg_run && ranges[low].start < builder.text.start)
            low++;
    else
        find_extent(&builder, &low, &high);
    code->extent = (struct address_range){ranges[low].start, ranges[high].end};
    for (uint32_t number = low; number <= high; number++)
        add_member(&builder, number);
    add_moved_functions(&builder, low, high);
}

bool call_graph_calls(const struct rts_code *code, uint32_t caller, uint32_t callee)
{
    FOR_EACH_CALL(call, code, caller)
    if (call->callee == callee)
        return true;
    return false;
}

const char *call_graph_text(const struct rts_code *code, uint32_t function, const char *prefix)
{
    for (uint32_t i = 0; i < code->functions[function].text_count; i++) {
        const char *text = code->texts.items[code->functions[function].first_text + i];
        if (*text == *prefix && !strncmp(text, prefix, strlen(prefix)))
            return text;
    }
    return NULL;
}

uint32_t call_graph_find(const struct rts_code *code, const char *prefix)
{
    VEC_FOR_EACH (member, &code->members)
        if (call_graph_text(code, *member, prefix))
            return *member;
    return NO_FUNCTION;
}
