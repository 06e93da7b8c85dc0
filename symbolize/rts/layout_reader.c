#include "symbolize/rts/layout_reader.h"

enum {
    SEARCH_MARGIN_BYTES = 128 << 10,
    MAX_SEARCH_BYTES = 2 << 20,
    MAX_CANDIDATES = 64,
    MAX_STEPS = 48,
    HEAP_CHECK_BYTES = 512,
    PLAIN_HEADER_BYTES = 8,
    PROFILING_HEADER_BYTES = 24,
    LAST_SHARED_CAP_FIELD = RTS_CAP_RUN_QUEUE_HEAD,
};

/* The layouts of a TSO that are known, in the plain way. Where alloc_limit lies tells them apart. */
static const struct tso_shape {
    uint16_t alloc_limit, why_blocked, block_info, id, bound, cap, label;
} shapes[] = {
    {104, 34, 40, 48, 64, 72, 0},  /* 8.10 to 9.4 */
    {112, 34, 40, 48, 64, 72, 88}, /* 9.6 and 9.8: labels moved into the TSO */
    {120, 40, 48, 56, 72, 80, 96}, /* from 9.10: why_blocked grew to 32 bits */
};

static bool is_capability_field(const cs_x86_op *operand, int64_t offset)
{
    return operand_base(operand) == CPU_R13 && operand->mem.disp + RTS_CAP_TO_BASEREG == offset;
}

/* What saving a thread's state shows. An offset that was not seen is 0. */
struct saved_state {
    int64_t stackobj, stack_sp, alloc_limit;
    bool reads_nursery, returns_to_c;
};

struct origin {
    enum {
        FROM_ELSEWHERE,
        FROM_CURRENT_TSO,
        FROM_TSO_FIELD
    } kind;
    int64_t offset;
};

static void watch_instruction(const struct decoder *decoder, struct origin *origins, struct saved_state *saved)
{
    const cs_insn *instruction = decoder->instruction;
    const cs_x86_op *first = &instruction->detail->x86.operands[0], *second = first + 1;
    if (instruction->detail->x86.op_count != 2)
        return;
    struct origin target = origins[operand_base(first)], value = origins[operand_register(second)];
    bool moves = instruction->id == X86_INS_MOV,
         adjusts = instruction->id == X86_INS_ADD || instruction->id == X86_INS_SUB;
    if (moves && target.kind == FROM_TSO_FIELD && operand_register(second) == CPU_RBP) {
        saved->stackobj = target.offset;
        saved->stack_sp = first->mem.disp;
    }
    /* The one field that is both read and written. */
    if (target.kind == FROM_CURRENT_TSO && first->size == 8 &&
        (adjusts || (moves && value.kind == FROM_TSO_FIELD && value.offset == first->mem.disp)))
        saved->alloc_limit = first->mem.disp;
    saved->reads_nursery |= is_capability_field(second, RTS_CAP_CURRENT_NURSERY);

    if (operand_register(first) == CPU_NO_REGISTER ||
        (adjusts && origins[operand_register(first)].kind == FROM_TSO_FIELD))
        return;
    if (is_capability_field(second, RTS_CAP_CURRENT_TSO))
        value = (struct origin){.kind = FROM_CURRENT_TSO};
    else if (origins[operand_base(second)].kind == FROM_CURRENT_TSO)
        value = (struct origin){.kind = FROM_TSO_FIELD, .offset = second->mem.disp};
    origins[operand_register(first)] = moves || adjusts ? value : (struct origin){0};
}

/* Follows the data, not the bytes: the native code generator and LLVM choose different registers. */
static struct saved_state watch_return_to_sched(const struct rts_code *code, struct decoder *decoder, uint64_t address)
{
    struct saved_state saved = {0};
    struct origin origins[CPU_REGISTER_COUNT + 1] = {0};
    bool pauses = false;
    const cs_insn *instruction;
    for (int i = 0; i < MAX_STEPS && (instruction = decoder_at(decoder, code->image, address)); i++) {
        address += instruction->size;
        if (instruction->id == X86_INS_JMP) {
            const cs_x86_op *target = &instruction->detail->x86.operands[0];
            saved.returns_to_c = pauses && target->type == X86_OP_IMM &&
                                 fde_index_find(&code->index, (uint64_t)target->imm) == code->stg_run;
            break;
        }
        pauses |= instruction->id == X86_INS_CALL;
        if (!pauses)
            watch_instruction(decoder, origins, &saved);
    }
    return saved;
}

static uint64_t next_jump_target(const struct rts_code *code, struct decoder *decoder, uint64_t address)
{
    const cs_insn *instruction;
    for (int i = 0; i < 8 && (instruction = decoder_at(decoder, code->image, address)); i++) {
        const cs_x86_op *target = &instruction->detail->x86.operands[0];
        if (instruction->id == X86_INS_JMP)
            return target->type == X86_OP_IMM ? (uint64_t)target->imm : 0;
        address += instruction->size;
    }
    return 0;
}

/* The text around the runtime's C, where its Cmm lies too. */
static struct cursor runtime_text(const struct rts_code *code, uint64_t *start)
{
    const struct image_segment *segment = image_segment_at(code->image, code->extent.start);
    if (!segment)
        return cursor_over(NULL, 0);
    *start = code->extent.start;
    struct cursor text = image_cursor(code->image, *start);
    return cursor_over(
        text.bytes, MIN(text.length, MIN(code->extent.end - *start, (size_t)MAX_SEARCH_BYTES) + SEARCH_MARGIN_BYTES));
}

struct heap_check layout_find_heap_check(const struct rts_code *code, struct decoder *decoder)
{
    static const uint8_t ret_field[] = {0x90, 0x03, 0, 0}; /* rRet, from BaseReg */
    uint64_t start = 0;
    struct cursor text = runtime_text(code, &start);
    int candidates = 0;
    for (const uint8_t *found;
         candidates < MAX_CANDIDATES && text.bytes &&
         (found = memmem(text.bytes + text.position, cursor_left(&text), ret_field, sizeof(ret_field)));) {
        size_t position = (size_t)(found - text.bytes);
        text.position = position + 1;
        /* mov %register, rRet(%r13): the other routines store a constant there. */
        if (position < 3 || (found[-3] & 0xfb) != 0x49 || found[-2] != 0x89 || (found[-1] & 0xc7) != 0x85)
            continue;
        candidates++;
        uint64_t address = start + position - 3, target = next_jump_target(code, decoder, address);
        if (target && watch_return_to_sched(code, decoder, target).returns_to_c)
            return (struct heap_check){address, target};
    }
    return (struct heap_check){0};
}

/* stg_gc_noregs adds a full nursery block's words to it, and writes no other field so far into the capability. */
static uint16_t find_total_allocated(const struct rts_code *code, uint64_t leaves_address)
{
    struct cursor text = image_cursor(code->image, leaves_address - HEAP_CHECK_BYTES);
    int64_t found = 0;
    for (size_t i = 0; i + 7 <= MIN(text.length, (size_t)2 * HEAP_CHECK_BYTES); i++) {
        const uint8_t *bytes = text.bytes + i;
        int32_t offset;
        memcpy(&offset, bytes + 3, sizeof(offset));
        /* mov or add %register, offset(%r13) */
        if ((bytes[0] & 0xfb) != 0x49 || (bytes[1] != 0x89 && bytes[1] != 0x01) || (bytes[2] & 0xc7) != 0x85 ||
            offset <= LAST_SHARED_CAP_FIELD || offset >= 2048)
            continue;
        if (found && found != offset + RTS_CAP_TO_BASEREG)
            return 0;
        found = offset + RTS_CAP_TO_BASEREG;
    }
    return (uint16_t)found;
}

bool layout_read(const struct rts_code *code, struct decoder *decoder, const struct heap_check *heap_check,
                 struct rts_layout *layout)
{
    *layout = (struct rts_layout){0};
    if (!heap_check->return_to_sched_address)
        return false;
    struct saved_state saved = watch_return_to_sched(code, decoder, heap_check->return_to_sched_address);
    int64_t header = saved.stack_sp - RTS_STACK_SP, shift = header - PLAIN_HEADER_BYTES;
    if (!saved.reads_nursery || (header != PLAIN_HEADER_BYTES && header != PROFILING_HEADER_BYTES) ||
        saved.stackobj != header + 16)
        return false;
    for (const struct tso_shape *shape = shapes; shape < shapes + ARRAY_LENGTH(shapes); shape++) {
        if (shape->alloc_limit + shift != saved.alloc_limit)
            continue;
        *layout = (struct rts_layout){.tso_global_link = header + 8,
                                      .tso_stackobj = saved.stackobj,
                                      .tso_what_next = saved.stackobj + 8,
                                      .tso_why_blocked = shape->why_blocked + shift,
                                      .tso_block_info = shape->block_info + shift,
                                      .tso_id = shape->id + shift,
                                      .tso_bound = shape->bound + shift,
                                      .tso_cap = shape->cap + shift,
                                      .tso_label = shape->label ? shape->label + shift : 0,
                                      .tso_alloc_limit = saved.alloc_limit,
                                      .tso_total_stack_words = saved.alloc_limit + 8,
                                      .header_bytes = header,
                                      .cap_total_allocated = find_total_allocated(code, heap_check->leaves_address)};
        return true;
    }
    return false;
}
