/*
 * The instructions of a range of code, with the info tables among them set aside as data. Capstone decodes; what is
 * kept is the little that the analyses in code/ need.
 */
#pragma once

#include "symbolize/elf/info_table.h"

enum {
    LISTING_MAX_BYTES = 1 << 20,
    LISTING_TEXT_BYTES = 112,
};

/* The general registers, whatever their width, in the order of their encoding. */
enum machine_register {
    REG_NONE,
    REG_AX,
    REG_CX,
    REG_DX,
    REG_BX,
    REG_C_STACK,
    REG_SP, /* rbp */
    REG_SI,
    REG_DI,
    REG_8,
    REG_9,
    REG_10,
    REG_11,
    REG_HP,   /* r12 */
    REG_BASE, /* r13 */
    REG_14,
    REG_SP_LIM, /* r15 */
    REG_OTHER,
    REG_COUNT,
};

enum operation {
    OP_OTHER,
    OP_TABLE,   /* an info table */
    OP_UNKNOWN, /* a byte that does not decode */
    OP_NOP,
    OP_MOVE,
    OP_LOAD_ADDRESS,
    OP_ADD, /* also the subtraction of a constant */
    OP_COMPARE,
    OP_BRANCH, /* conditional */
    OP_JUMP,
    OP_CALL,
    OP_STOP, /* ret, ud2, hlt */
};

struct operand {
    enum {
        OPERAND_NONE,
        OPERAND_REGISTER,
        OPERAND_CONSTANT,
        OPERAND_MEMORY,   /* at `reg` + `value` */
        OPERAND_ABSOLUTE, /* memory at the address `value`; also what is relative to rip */
        OPERAND_INDEXED,
    } kind;
    enum machine_register reg;
    int64_t value;
};

struct instruction {
    uint64_t address;
    uint32_t bytes;
    enum operation operation;
    struct operand first, second; /* the destination is first */
    uint8_t closure_type;         /* of a table */
    char text[LISTING_TEXT_BYTES];
};

struct listing {
    VEC(struct instruction) instructions; /* by address, without gaps */
};

/* Only where `has_tables` are any looked for. */
MUST_CHECK struct error *listing_init(struct listing *listing, const struct image *image, uint64_t start_address,
                                      uint64_t end_address, bool has_tables);
void listing_deinit(struct listing *listing);
#define SCOPED_LISTING SCOPED(listing_deinit)

/* The instruction that starts at `address`, or NULL. */
const struct instruction *listing_at(const struct listing *listing, uint64_t address);
/* Where control goes after `instruction` if no branch is taken, or NULL if it leaves the listing. */
const struct instruction *listing_next(const struct listing *listing, const struct instruction *instruction);
/* The target of a direct jump or branch, or NULL. */
const struct instruction *listing_target(const struct listing *listing, const struct instruction *instruction);

static inline bool operand_is_register(const struct operand *operand, enum machine_register reg)
{
    return operand->kind == OPERAND_REGISTER && operand->reg == reg;
}

static inline bool operand_is_memory(const struct operand *operand, enum machine_register base, int64_t offset)
{
    return operand->kind == OPERAND_MEMORY && operand->reg == base && operand->value == offset;
}
