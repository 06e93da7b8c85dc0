#include "symbolize/x86_64/sites.h"

#include "symbolize/x86_64/decoder.h"

#define BYTES(text) ((struct pattern){text, sizeof(text) - 1})

enum {
    RUNTIME_SEARCH_BYTES = 2 << 20, /* a runtime is under 1 MB, and is linked in one piece */
    ROUTINE_SEARCH_BYTES = 1024,
    CALL_BYTES = 5,
    BRANCH_SEARCH_INSTRUCTIONS = 12,
};

struct pattern {
    const char *bytes;
    size_t length;
};

/* The address of the first match that starts in [from, from + span), or 0. */
static uint64_t find(const struct image *image, uint64_t from, uint64_t span, struct pattern pattern)
{
    struct cursor code = image_cursor(image, from);
    size_t length = MIN(cursor_left(&code), span + pattern.length - 1);
    const uint8_t *bytes, *match;
    if (!cursor_take(&code, length, &bytes) || !(match = memmem(bytes, length, pattern.bytes, pattern.length)))
        return 0;
    return from + (uint64_t)(match - bytes);
}

/* A probe in the wrong place would corrupt the program, so a pattern that matches twice identifies nothing. */
static uint64_t find_only(const struct image *image, uint64_t from, uint64_t end, struct pattern pattern)
{
    uint64_t first = find(image, from, end - from, pattern);
    return first && !find(image, first + 1, end - first - 1, pattern) ? first : 0;
}

static bool branches_to(const struct image *image, uint64_t address, uint64_t target)
{
    struct cursor code = image_cursor(image, address + 1);
    int32_t distance;
    return CURSOR_READ(&code, &distance) && address + CALL_BYTES + (uint64_t)(int64_t)distance == target;
}

static uint64_t find_leave(const struct image *image, uint64_t from, uint64_t end)
{
    /* mov %rax,rRet; mov %r13,%rbx; jmp. Every other return to the scheduler stores a constant. */
    struct pattern ending = BYTES("\x49\x89\x85\x90\x03\x00\x00\x4c\x89\xeb");
    uint64_t found = find_only(image, from, end, ending);
    return found ? found + ending.length : 0;
}

static uint64_t find_next_block(const struct image *image, uint64_t leave)
{
    /* movq $0,rHpAlloc, soon after a comparison with the size of a block. */
    struct pattern clear = BYTES("\x49\xc7\x85\x88\x03\x00\x00\x00\x00\x00\x00");
    uint64_t end = leave + ROUTINE_SEARCH_BYTES / 2, at = leave - ROUTINE_SEARCH_BYTES / 2;
    for (; at < end && (at = find(image, at, end - at, clear)); at++)
        if (find(image, at - 48, 48, BYTES("\x00\x10\x00\x00")))
            return at;
    return 0;
}

/* Whether `cmp $408,%rsi; ja` leads here, or the unoptimised comparison of the saved rsi falls through. */
static bool opens_large_path(const struct image *image, uint64_t address)
{
    struct pattern choice = BYTES("\x48\x81\xfe\x98\x01\x00\x00\x0f\x87");
    uint64_t at = find(image, address - ROUTINE_SEARCH_BYTES, ROUTINE_SEARCH_BYTES, choice);
    return (at && branches_to(image, at + choice.length - 1, address)) ||
           find(image, address - 40, 40, BYTES("\x48\x89\x75\xd0\x48\x81\x7d\xd0\x98\x01\x00\x00"));
}

static uint64_t find_large(const struct image *image, uint64_t from, uint64_t end)
{
    /* The path starts by loading the most words that an object may have into rax, rcx or rdx. */
    struct pattern limit = BYTES("\x00\xfe\xff\xff\xff\xff\xff\x1f");
    uint64_t at = find_only(image, from, end, limit);
    struct cursor code = image_cursor(image, at - 2);
    uint8_t load[2];
    if (!at || !CURSOR_READ(&code, &load) || !opens_large_path(image, at - 2))
        return 0;
    /* The kernel emulates a branch, where it would single-step anything else: [xor %eax,%eax;] cmp %rsi,%reg; jb */
    uint64_t next = at + limit.length;
    next += find(image, next, 1, BYTES("\x31\xc0")) ? 2 : 0;
    const char test[] = {'\x48', '\x39', (char)(0xf0 | (load[1] & 7)), '\x0f', '\x82'};
    bool keeps_arguments = load[0] == 0x48 && load[1] >= 0xb8 && load[1] <= 0xba;
    return keeps_arguments && find(image, next, 1, (struct pattern){test, sizeof(test)}) ? next + 3 : at - 2;
}

/* The first branch from `start` on, if it is one that the kernel emulates: a single step costs several times more. */
static uint64_t cheap_place_from(const struct image *image, uint64_t start)
{
    SCOPED(decoder_deinit) struct decoder decoder = {0};
    const cs_insn *instruction;
    uint64_t at = start;
    for (int i = 0; i < BRANCH_SEARCH_INSTRUCTIONS && (instruction = decoder_at(&decoder, image, at)); i++) {
        if (decoder_in_group(&decoder, CS_GRP_JUMP) || decoder_in_group(&decoder, CS_GRP_CALL) ||
            decoder_in_group(&decoder, CS_GRP_RET))
            return instruction->detail->x86.op_count && instruction->detail->x86.operands->type == X86_OP_IMM ? at
                                                                                                              : start;
        at += instruction->size;
    }
    return start;
}

uint64_t sites_entry_of(const struct image *image, uint64_t function_address)
{
    return cheap_place_from(image, function_address);
}

void sites_find(const struct image *image, uint64_t anchor, uint64_t collect_address, struct runtime_sites *sites)
{
    *sites = (struct runtime_sites){0};
    const struct image_segment *segment = image_segment_at(image, anchor);
    if (!segment || !segment->executable || anchor > INT64_MAX)
        return;
    uint64_t from = anchor - MIN(anchor - segment->address, (uint64_t)RUNTIME_SEARCH_BYTES);
    uint64_t end = anchor + RUNTIME_SEARCH_BYTES;
    sites->leave = find_leave(image, from, end);
    sites->next_block = sites->leave ? find_next_block(image, sites->leave) : 0;
    sites->large = find_large(image, from, end);
    size_t count = 0;
    for (uint64_t at = from; collect_address && count < SITES_MAX_COLLECTIONS && at < end; at++) {
        if (!(at = find(image, at, end - at, BYTES("\xe8"))))
            break;
        if (branches_to(image, at, collect_address)) {
            sites->collection_calls[count] = at;
            sites->collection_ends[count++] = cheap_place_from(image, at + CALL_BYTES);
        }
    }
}
