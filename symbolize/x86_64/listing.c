#include "symbolize/x86_64/listing.h"

#include "symbolize/x86_64/decoder.h"

static enum machine_register register_of(unsigned id)
{
    static const x86_reg families[][4] = {
        {X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL},
        {X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL},
        {X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL},
        {X86_REG_RBX, X86_REG_EBX, X86_REG_BX, X86_REG_BL},
        {X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL},
        {X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL},
        {X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL},
        {X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL},
        {X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B},
        {X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B},
        {X86_REG_R10, X86_REG_R10D, X86_REG_R10W, X86_REG_R10B},
        {X86_REG_R11, X86_REG_R11D, X86_REG_R11W, X86_REG_R11B},
        {X86_REG_R12, X86_REG_R12D, X86_REG_R12W, X86_REG_R12B},
        {X86_REG_R13, X86_REG_R13D, X86_REG_R13W, X86_REG_R13B},
        {X86_REG_R14, X86_REG_R14D, X86_REG_R14W, X86_REG_R14B},
        {X86_REG_R15, X86_REG_R15D, X86_REG_R15W, X86_REG_R15B},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(families); i++)
        for (size_t width = 0; width < ARRAY_LENGTH(families[i]); width++)
            if (families[i][width] == id)
                return REG_AX + i;
    return REG_OTHER;
}

static struct operand operand_of(const cs_insn *decoded, unsigned index)
{
    if (index >= decoded->detail->x86.op_count)
        return (struct operand){OPERAND_NONE, REG_NONE, 0};
    const cs_x86_op *operand = &decoded->detail->x86.operands[index];
    if (operand->type == X86_OP_REG)
        return (struct operand){OPERAND_REGISTER, register_of(operand->reg), 0};
    if (operand->type == X86_OP_IMM)
        return (struct operand){OPERAND_CONSTANT, REG_NONE, operand->imm};
    const x86_op_mem *memory = &operand->mem;
    if (operand->type != X86_OP_MEM || memory->index != X86_REG_INVALID || memory->segment != X86_REG_INVALID)
        return (struct operand){OPERAND_INDEXED, REG_NONE, 0};
    if (memory->base == X86_REG_RIP)
        return (struct operand){OPERAND_ABSOLUTE, REG_NONE,
                                (int64_t)(decoded->address + decoded->size + (uint64_t)memory->disp)};
    if (memory->base == X86_REG_INVALID)
        return (struct operand){OPERAND_ABSOLUTE, REG_NONE, memory->disp};
    return (struct operand){OPERAND_MEMORY, register_of(memory->base), memory->disp};
}

static enum operation operation_of(const struct decoder *decoder, const cs_insn *decoded)
{
    switch (decoded->id) {
    case X86_INS_NOP:
        return OP_NOP;
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVQ:
    case X86_INS_MOVSD:
    case X86_INS_MOVSS:
    case X86_INS_MOVAPS:
        return OP_MOVE;
    case X86_INS_LEA:
        return OP_LOAD_ADDRESS;
    case X86_INS_ADD:
        return OP_ADD;
    case X86_INS_CMP:
        return OP_COMPARE;
    case X86_INS_JMP:
        return OP_JUMP;
    case X86_INS_CALL:
        return OP_CALL;
    case X86_INS_RET:
    case X86_INS_UD2:
    case X86_INS_HLT:
        return OP_STOP;
    default:
        return decoder_in_group(decoder, CS_GRP_JUMP) ? OP_BRANCH : OP_OTHER;
    }
}

static struct instruction decode(struct decoder *decoder, const struct image *image, uint64_t address)
{
    struct instruction instruction = {.address = address, .bytes = 1, .operation = OP_UNKNOWN, .text = "(unknown)"};
    const cs_insn *decoded = decoder_at(decoder, image, address);
    if (!decoded)
        return instruction;
    instruction.bytes = decoded->size;
    instruction.operation = operation_of(decoder, decoded);
    instruction.first = operand_of(decoded, 0);
    instruction.second = operand_of(decoded, 1);
    if (decoded->id == X86_INS_SUB && instruction.second.kind == OPERAND_CONSTANT) {
        instruction.operation = OP_ADD;
        instruction.second.value = (int64_t) - (uint64_t)instruction.second.value;
    }
    snprintf(instruction.text, sizeof(instruction.text), "%-6.20s %.88s", decoded->mnemonic, decoded->op_str);
    return instruction;
}

/* Code never runs into a table: what only looks like one in the middle of a block is part of the instructions. */
static bool may_precede_table(const struct listing *listing)
{
    if (!listing->instructions.count)
        return true;
    enum operation last = listing->instructions.items[listing->instructions.count - 1].operation;
    return last == OP_JUMP || last == OP_NOP || last == OP_STOP || last == OP_CALL || last == OP_TABLE;
}

/* The table that starts at `address`, if need be after padding that is not instructions. */
static bool table_starts_at(const struct image *image, uint64_t address, uint64_t end, struct info_table *table)
{
    enum {
        LONGEST_TABLE_BYTES = 64
    };
    if (!info_table_next(image, address - RTS_INFO_LAYOUT, MIN(address + LONGEST_TABLE_BYTES, end) + 1, table))
        return false;
    struct cursor padding = image_cursor(image, address);
    for (uint8_t byte; address < table->start_address; address++)
        if (!CURSOR_READ(&padding, &byte) || byte)
            return false;
    return true;
}

struct error *listing_init(struct listing *listing, const struct image *image, uint64_t start, uint64_t end,
                           bool has_tables)
{
    *listing = (struct listing){0};
    struct cursor code = image_cursor(image, start);
    if (end < start || end - start > LISTING_MAX_BYTES)
        return error_create(ERROR_LIMIT, "the procedure at 0x%lx is longer than %d bytes", start, LISTING_MAX_BYTES);
    end = start + MIN(cursor_left(&code), end - start);
    SCOPED(decoder_deinit) struct decoder decoder = {0};
    for (uint64_t address = start; address < end;) {
        struct info_table table;
        struct instruction next;
        if (has_tables && may_precede_table(listing) && table_starts_at(image, address, end, &table))
            next = (struct instruction){.address = address,
                                        .bytes = (uint32_t)(table.entry_address - address),
                                        .operation = OP_TABLE,
                                        .closure_type = table.type};
        else
            next = decode(&decoder, image, address);
        VEC_PUSH(&listing->instructions, next);
        address += next.bytes;
    }
    return NULL;
}

void listing_deinit(struct listing *listing)
{
    VEC_DEINIT(&listing->instructions);
}

const struct instruction *listing_at(const struct listing *listing, uint64_t address)
{
    size_t rank = COUNT_AT_MOST(listing->instructions.items, listing->instructions.count, address, address);
    const struct instruction *found = rank ? &listing->instructions.items[rank - 1] : NULL;
    return found && found->address == address && found->operation != OP_TABLE ? found : NULL;
}

const struct instruction *listing_target(const struct listing *listing, const struct instruction *instruction)
{
    bool jumps = instruction->operation == OP_JUMP || instruction->operation == OP_BRANCH;
    return jumps && instruction->first.kind == OPERAND_CONSTANT
               ? listing_at(listing, (uint64_t)instruction->first.value)
               : NULL;
}

const struct instruction *listing_next(const struct listing *listing, const struct instruction *instruction)
{
    if (instruction->operation == OP_JUMP)
        return listing_target(listing, instruction);
    return instruction->operation == OP_STOP ? NULL : listing_at(listing, instruction->address + instruction->bytes);
}
