/* One x86-64 instruction at a time, through capstone, with registers numbered as the processor numbers them. */
#pragma once

#include "symbolize/elf/image.h"
#include "symbolize/unwind_rule.h"

#include <capstone/capstone.h>

enum cpu_register {
    CPU_RAX,
    CPU_RCX,
    CPU_RDX,
    CPU_RBX,
    CPU_RSP,
    CPU_RBP,
    CPU_RSI,
    CPU_RDI,
    CPU_R8,
    CPU_R9,
    CPU_R10,
    CPU_R11,
    CPU_R12,
    CPU_R13,
    CPU_R14,
    CPU_R15,
    CPU_REGISTER_COUNT,
    CPU_NO_REGISTER = CPU_REGISTER_COUNT,
};

/* A zeroed decoder is ready. */
struct decoder {
    csh handle;
    cs_insn *instruction;
};

void decoder_deinit(struct decoder *decoder);
/* The instruction at `address`, until the next call; NULL if there is none. */
const cs_insn *decoder_at(struct decoder *decoder, const struct image *image, uint64_t address);
/* A bit for each cpu_register that the last instruction writes, wholly or in part. */
uint32_t decoder_written_registers(const struct decoder *decoder);
bool decoder_in_group(const struct decoder *decoder, cs_group_type group);

/* The whole 64-bit register that an operand names, or CPU_NO_REGISTER. */
enum cpu_register operand_register(const cs_x86_op *operand);
/* The base of an operand of the form [base + displacement], or CPU_NO_REGISTER. */
enum cpu_register operand_base(const cs_x86_op *operand);
enum unwind_register cpu_register_for_unwinding(enum cpu_register number);
