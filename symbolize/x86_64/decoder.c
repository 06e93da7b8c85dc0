#include "symbolize/x86_64/decoder.h"

#define OLD_REGISTER(wide, narrow)                                                                                     \
    [X86_REG_R##wide] = CPU_R##wide + 1, [X86_REG_E##wide] = CPU_R##wide + 1, [X86_REG_##wide] = CPU_R##wide + 1,      \
    [X86_REG_##narrow] = CPU_R##wide + 1
#define NEW_REGISTER(n)                                                                                                \
    [X86_REG_R##n] = CPU_R##n + 1, [X86_REG_R##n##D] = CPU_R##n + 1, [X86_REG_R##n##W] = CPU_R##n + 1,                 \
    [X86_REG_R##n##B] = CPU_R##n + 1

/* One more than the cpu_register, so that 0 is none. */
static const uint8_t register_numbers[X86_REG_ENDING] = {
    OLD_REGISTER(AX, AL),
    OLD_REGISTER(CX, CL),
    OLD_REGISTER(DX, DL),
    OLD_REGISTER(BX, BL),
    OLD_REGISTER(SP, SPL),
    OLD_REGISTER(BP, BPL),
    OLD_REGISTER(SI, SIL),
    OLD_REGISTER(DI, DIL),
    [X86_REG_AH] = CPU_RAX + 1,
    [X86_REG_CH] = CPU_RCX + 1,
    [X86_REG_DH] = CPU_RDX + 1,
    [X86_REG_BH] = CPU_RBX + 1,
    NEW_REGISTER(8),
    NEW_REGISTER(9),
    NEW_REGISTER(10),
    NEW_REGISTER(11),
    NEW_REGISTER(12),
    NEW_REGISTER(13),
    NEW_REGISTER(14),
    NEW_REGISTER(15),
};

static enum cpu_register number_of(unsigned name)
{
    return name < X86_REG_ENDING && register_numbers[name] ? register_numbers[name] - 1 : CPU_NO_REGISTER;
}

void decoder_deinit(struct decoder *decoder)
{
    if (decoder->instruction)
        cs_free(decoder->instruction, 1);
    if (decoder->handle)
        cs_close(&decoder->handle);
    *decoder = (struct decoder){0};
}

const cs_insn *decoder_at(struct decoder *decoder, const struct image *image, uint64_t address)
{
    if (!decoder->handle && cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->instruction = cs_malloc(decoder->handle);
    }
    struct cursor code = image_cursor(image, address);
    if (!decoder->instruction || !code.length ||
        !cs_disasm_iter(decoder->handle, &code.bytes, &code.length, &address, decoder->instruction))
        return NULL;
    return decoder->instruction;
}

uint32_t decoder_written_registers(const struct decoder *decoder)
{
    const cs_detail *detail = decoder->instruction->detail;
    uint32_t written = 0;
    for (size_t i = 0; i < detail->regs_write_count; i++)
        written |= 1U << number_of(detail->regs_write[i]);
    for (size_t i = 0; i < detail->x86.op_count; i++) {
        const cs_x86_op *operand = &detail->x86.operands[i];
        if (operand->type == X86_OP_REG && (operand->access & CS_AC_WRITE))
            written |= 1U << number_of(operand->reg);
    }
    return written & ~(1U << CPU_NO_REGISTER);
}

bool decoder_in_group(const struct decoder *decoder, cs_group_type group)
{
    return cs_insn_group(decoder->handle, decoder->instruction, group);
}

enum cpu_register operand_register(const cs_x86_op *operand)
{
    return operand->type == X86_OP_REG && operand->size == 8 ? number_of(operand->reg) : CPU_NO_REGISTER;
}

enum cpu_register operand_base(const cs_x86_op *operand)
{
    bool plain =
        operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID && operand->mem.segment == X86_REG_INVALID;
    return plain ? number_of(operand->mem.base) : CPU_NO_REGISTER;
}

enum unwind_register cpu_register_for_unwinding(enum cpu_register number)
{
    static const uint8_t tracked[CPU_REGISTER_COUNT] = {
        UNWIND_RAX, UNWIND_RCX, UNWIND_RDX, UNWIND_RBX, UNWIND_RSP, UNWIND_RBP, UNWIND_RSI, UNWIND_RDI,
        UNWIND_R8,  UNWIND_R9,  UNWIND_R10, UNWIND_R11, UNWIND_R12, UNWIND_R13, UNWIND_R14, UNWIND_R15,
    };
    return tracked[number];
}
