#include "symbolize/x86_64/constants.h"

#include "symbolize/x86_64/decoder.h"

enum {
    MAX_FUNCTION_BYTES = 4096
};

/* Branches are not followed: the functions that are read this way have almost none. */
struct constant_flow {
    const struct image *image;
    struct address_range left;
    uint64_t registers[CPU_REGISTER_COUNT + 1]; /* 0 where unknown */
    uint64_t moved;                             /* by the last instruction, or 0 */
};

static struct constant_flow start_flow(const struct image *image, struct address_range function)
{
    return (struct constant_flow){.image = image,
                                  .left = {function.start, MIN(function.end, function.start + MAX_FUNCTION_BYTES)}};
}

/* Applies the next instruction and gives it, or NULL at the end. */
static const cs_insn *step(struct constant_flow *flow, struct decoder *decoder)
{
    const cs_insn *instruction =
        flow->left.start < flow->left.end ? decoder_at(decoder, flow->image, flow->left.start) : NULL;
    if (!instruction)
        return NULL;
    flow->left.start += instruction->size;
    const cs_x86_op *source = &instruction->detail->x86.operands[1];
    flow->moved = 0;
    if (instruction->id == X86_INS_MOV)
        flow->moved = source->type == X86_OP_IMM ? (uint64_t)source->imm : flow->registers[operand_register(source)];
    else if (instruction->id == X86_INS_LEA && source->mem.base == X86_REG_RIP)
        flow->moved = flow->left.start + (uint64_t)source->mem.disp;
    uint32_t written = decoder_written_registers(decoder);
    for (enum cpu_register i = 0; i < CPU_REGISTER_COUNT; i++)
        if (written & 1U << i)
            flow->registers[i] = flow->moved;
    return instruction;
}

void constants_each_stored(const struct image *image, struct address_range function,
                           void (*visit)(void *context, uint64_t constant), void *context)
{
    SCOPED(decoder_deinit) struct decoder decoder = {0};
    struct constant_flow flow = start_flow(image, function);
    for (const cs_insn *instruction; (instruction = step(&flow, &decoder));)
        if (flow.moved && instruction->detail->x86.operands[0].type == X86_OP_MEM)
            visit(context, flow.moved);
}

void constants_each_variable_written(const struct image *image, struct address_range function,
                                     void (*visit)(void *context, struct address_range bytes), void *context)
{
    SCOPED(decoder_deinit) struct decoder decoder = {0};
    struct constant_flow flow = start_flow(image, function);
    for (const cs_insn *instruction; (instruction = step(&flow, &decoder));) {
        /* Capstone has the access of some vector moves wrong, so the destination is known by its place. */
        const cs_x86_op *first = instruction->detail->x86.operands;
        if (!instruction->detail->x86.op_count || first->type != X86_OP_MEM || first->mem.index != X86_REG_INVALID ||
            instruction->id == X86_INS_CMP || instruction->id == X86_INS_TEST)
            continue;
        uint64_t address = (uint64_t)first->mem.disp + (first->mem.base == X86_REG_RIP ? flow.left.start : 0);
        if (first->mem.base == X86_REG_RIP || first->mem.base == X86_REG_INVALID)
            visit(context, (struct address_range){address, address + first->size});
    }
}

void constants_each_call(const struct image *image, struct address_range function,
                         void (*visit)(void *context, const uint64_t arguments[CONSTANTS_ARGUMENTS]), void *context)
{
    static const enum cpu_register order[CONSTANTS_ARGUMENTS] = {CPU_RDI, CPU_RSI, CPU_RDX, CPU_RCX, CPU_R8, CPU_R9};
    SCOPED(decoder_deinit) struct decoder decoder = {0};
    struct constant_flow flow = start_flow(image, function);
    for (const cs_insn *instruction; (instruction = step(&flow, &decoder));) {
        if (instruction->id != X86_INS_CALL && instruction->id != X86_INS_JMP)
            continue;
        uint64_t arguments[CONSTANTS_ARGUMENTS];
        for (size_t i = 0; i < CONSTANTS_ARGUMENTS; i++) {
            arguments[i] = flow.registers[order[i]];
            flow.registers[order[i]] = 0;
        }
        visit(context, arguments);
    }
}
