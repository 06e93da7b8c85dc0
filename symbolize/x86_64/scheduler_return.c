#include "symbolize/x86_64/scheduler_return.h"

#include "bpf/layout.h"
#include "symbolize/x86_64/decoder.h"

enum {
    MAX_CANDIDATES = 64,
    MAX_STEPS = 48,
    HEAP_CHECK_BYTES = 512,
    LAST_SHARED_CAP_FIELD = RTS_CAP_RUN_QUEUE_HEAD,
};

static bool is_capability_field(const cs_x86_op *operand, int64_t offset)
{
    return operand_base(operand) == CPU_R13 && operand->mem.disp + RTS_CAP_TO_BASEREG == offset;
}

struct value_source {
    enum {
        FROM_ELSEWHERE,
        FROM_CURRENT_TSO,
        FROM_TSO_FIELD
    } kind;
    int64_t offset;
};

static void watch_instruction(const struct decoder *decoder, struct value_source *sources, struct saved_state *saved)
{
    const cs_insn *instruction = decoder->instruction;
    const cs_x86_op *first = &instruction->detail->x86.operands[0], *second = first + 1;
    if (instruction->detail->x86.op_count != 2)
        return;
    struct value_source target = sources[operand_base(first)], value = sources[operand_register(second)];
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
        (adjusts && sources[operand_register(first)].kind == FROM_TSO_FIELD))
        return;
    if (is_capability_field(second, RTS_CAP_CURRENT_TSO))
        value = (struct value_source){.kind = FROM_CURRENT_TSO};
    else if (sources[operand_base(second)].kind == FROM_CURRENT_TSO)
        value = (struct value_source){.kind = FROM_TSO_FIELD, .offset = second->mem.disp};
    sources[operand_register(first)] = moves || adjusts ? value : (struct value_source){0};
}

/* Follows the data, not the bytes: the native code generator and LLVM choose different registers. */
static struct saved_state watch_return_to_sched(const struct image *image, struct decoder *decoder, uint64_t address,
                                                struct address_range stg_run)
{
    struct saved_state saved = {0};
    struct value_source sources[CPU_REGISTER_COUNT + 1] = {0};
    bool pauses = false;
    const cs_insn *instruction;
    for (int i = 0; i < MAX_STEPS && (instruction = decoder_at(decoder, image, address)); i++) {
        address += instruction->size;
        if (instruction->id == X86_INS_JMP) {
            const cs_x86_op *target = &instruction->detail->x86.operands[0];
            saved.returns_to_c = pauses && target->type == X86_OP_IMM &&
                                 (uint64_t)target->imm - stg_run.start < stg_run.end - stg_run.start;
            break;
        }
        pauses |= instruction->id == X86_INS_CALL;
        if (!pauses)
            watch_instruction(decoder, sources, &saved);
    }
    return saved;
}

static uint64_t next_jump_target(const struct image *image, struct decoder *decoder, uint64_t address)
{
    const cs_insn *instruction;
    for (int i = 0; i < 8 && (instruction = decoder_at(decoder, image, address)); i++) {
        const cs_x86_op *target = &instruction->detail->x86.operands[0];
        if (instruction->id == X86_INS_JMP)
            return target->type == X86_OP_IMM ? (uint64_t)target->imm : 0;
        address += instruction->size;
    }
    return 0;
}

/* stg_gc_noregs adds a full nursery block's words to it, and writes no other field so far into the capability. */
static uint16_t find_total_allocated(const struct image *image, uint64_t leaves_address)
{
    struct cursor text = image_cursor(image, leaves_address - HEAP_CHECK_BYTES);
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

struct scheduler_return scheduler_return_find(const struct image *image, struct address_range range,
                                              struct address_range stg_run)
{
    static const int32_t ret_field = RTS_CAP_RET - RTS_CAP_TO_BASEREG;
    SCOPED(decoder_deinit) struct decoder decoder = {0};
    struct cursor text = image_cursor(image, range.start);
    text.length = MIN(text.length, range.end - range.start);
    int candidates = 0;
    for (const uint8_t *found;
         candidates < MAX_CANDIDATES && text.bytes &&
         (found = memmem(text.bytes + text.position, cursor_left(&text), &ret_field, sizeof(ret_field)));) {
        size_t position = (size_t)(found - text.bytes);
        text.position = position + 1;
        /* mov %register, rRet(%r13): the other routines store a constant there. */
        if (position < 3 || (found[-3] & 0xfb) != 0x49 || found[-2] != 0x89 || (found[-1] & 0xc7) != 0x85)
            continue;
        candidates++;
        uint64_t address = range.start + position - 3, target = next_jump_target(image, &decoder, address);
        struct saved_state saved =
            target ? watch_return_to_sched(image, &decoder, target, stg_run) : (struct saved_state){0};
        if (saved.returns_to_c)
            return (struct scheduler_return){target, saved, find_total_allocated(image, address)};
    }
    return (struct scheduler_return){0};
}
