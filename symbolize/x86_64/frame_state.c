#include "symbolize/x86_64/frame_state.h"

enum {
    MAX_FRAME_BYTES = 1 << 24
};

static const enum cpu_register preserved[] = {CPU_RBX, CPU_RBP, CPU_R12, CPU_R13, CPU_R14, CPU_R15};
static const struct frame_value unknown = {.kind = VALUE_UNKNOWN};

void frame_state_init(struct frame_state *state)
{
    *state = (struct frame_state){0};
    for (enum cpu_register i = 0; i < CPU_REGISTER_COUNT; i++)
        state->registers[i] = (struct frame_value){.kind = VALUE_REGISTER, .base = i};
}

static struct frame_value plus(struct frame_value value, int64_t bytes)
{
    int32_t *part = value.kind == VALUE_LOADED ? &value.addend : &value.offset;
    if (value.kind == VALUE_UNKNOWN || bytes < -MAX_FRAME_BYTES || bytes > MAX_FRAME_BYTES ||
        llabs(*part + bytes) > MAX_FRAME_BYTES)
        return unknown;
    *part += (int32_t)bytes;
    return value;
}

static uint32_t slot_at(const struct frame_state *state, struct frame_value address)
{
    uint32_t i = 0;
    while (i < state->slot_count && memcmp(&state->slots[i].address, &address, sizeof(address)) != 0)
        i++;
    return i;
}

static struct frame_value load(const struct frame_state *state, struct frame_value address)
{
    uint32_t slot = slot_at(state, address);
    if (slot < state->slot_count)
        return state->slots[slot].value;
    if (address.kind != VALUE_REGISTER)
        return unknown;
    address.kind = VALUE_LOADED;
    return address;
}

/* Saves come first in a function, so once the slots are full the later stores are the ones to forget. */
static void store(struct frame_state *state, struct frame_value address, struct frame_value value)
{
    uint32_t slot = slot_at(state, address);
    if (address.kind != VALUE_REGISTER || slot == FRAME_MAX_SLOTS)
        return;
    state->slots[slot].address = address;
    state->slots[slot].value = value;
    state->slot_count = MAX(state->slot_count, slot + 1);
}

static struct frame_value address_of(const struct frame_state *state, const cs_x86_op *operand)
{
    enum cpu_register base = operand_base(operand);
    return base == CPU_NO_REGISTER ? unknown : plus(state->registers[base], operand->mem.disp);
}

static struct frame_value read_operand(const struct frame_state *state, const cs_x86_op *operand)
{
    if (operand_register(operand) != CPU_NO_REGISTER)
        return state->registers[operand_register(operand)];
    return operand->size == 8 ? load(state, address_of(state, operand)) : unknown;
}

static bool write_operand(struct frame_state *state, const cs_x86_op *operand, struct frame_value value)
{
    if (operand_register(operand) != CPU_NO_REGISTER)
        state->registers[operand_register(operand)] = value;
    else if (operand->type == X86_OP_MEM)
        store(state, address_of(state, operand), value);
    else
        return false;
    return true;
}

static struct frame_value pop(struct frame_state *state)
{
    struct frame_value value = load(state, state->registers[CPU_RSP]);
    state->registers[CPU_RSP] = plus(state->registers[CPU_RSP], 8);
    return value;
}

static void push(struct frame_state *state, struct frame_value value)
{
    state->registers[CPU_RSP] = plus(state->registers[CPU_RSP], -8);
    store(state, state->registers[CPU_RSP], value);
}

static bool execute_exactly(struct frame_state *state, const cs_insn *instruction)
{
    const cs_x86_op *first = &instruction->detail->x86.operands[0], *second = first + 1;
    switch (instruction->id) {
    case X86_INS_PUSH:
        push(state, read_operand(state, first));
        return true;
    case X86_INS_POP:
        return write_operand(state, first, pop(state));
    case X86_INS_LEAVE:
        state->registers[CPU_RSP] = state->registers[CPU_RBP];
        state->registers[CPU_RBP] = pop(state);
        return true;
    case X86_INS_MOV:
        return write_operand(state, first, read_operand(state, second));
    case X86_INS_LEA:
        return write_operand(state, first, address_of(state, second));
    case X86_INS_ADD:
    case X86_INS_SUB:
        return second->type == X86_OP_IMM && second->imm != INT64_MIN && first->type == X86_OP_REG &&
               write_operand(
                   state, first,
                   plus(read_operand(state, first), instruction->id == X86_INS_ADD ? second->imm : -second->imm));
    default:
        return false;
    }
}

void frame_state_execute(struct frame_state *state, const struct decoder *decoder)
{
    if (execute_exactly(state, decoder->instruction))
        return;
    uint32_t written = decoder_written_registers(decoder);
    for (enum cpu_register i = 0; i < CPU_REGISTER_COUNT; i++)
        if (written & 1U << i)
            state->registers[i] = unknown;
}

void frame_state_call(struct frame_state *state)
{
    struct frame_value stack = state->registers[CPU_RSP];
    if (stack.kind == VALUE_REGISTER && stack.base == CPU_RSP)
        state->call_alignments |= 1U << (stack.offset & 15);
    for (enum cpu_register i = 0; i < CPU_R12; i++)
        if (i != CPU_RBX && i != CPU_RSP && i != CPU_RBP)
            state->registers[i] = unknown;
}

static enum unwind_place place_of(struct frame_value value, enum cpu_register number, struct frame_value frame,
                                  int32_t *offset)
{
    if (value.kind == VALUE_REGISTER)
        return value.base == number && !value.offset ? PLACE_UNCHANGED : PLACE_UNKNOWN;
    if (value.kind != VALUE_LOADED || value.addend)
        return PLACE_UNKNOWN;
    if (frame.kind == VALUE_REGISTER && value.base == frame.base) {
        *offset = value.offset - frame.offset;
        return PLACE_AT_CFA;
    }
    *offset = value.offset;
    return value.base == CPU_RBP ? PLACE_AT_RBP : PLACE_UNKNOWN;
}

bool frame_state_rule(const struct frame_state *state, struct unwind_rule *rule)
{
    struct frame_value frame = plus(state->registers[CPU_RSP], 8);
    if (frame.kind == VALUE_UNKNOWN)
        return false;
    /* Calls are made at the frame address's alignment. A path that ran past a call that never returns breaks that. */
    if (frame.kind == VALUE_REGISTER && frame.base == CPU_RSP &&
        (frame.offset < 8 || frame.offset % 8 || (state->call_alignments & ~(1U << (frame.offset & 15)))))
        return false;
    *rule = (struct unwind_rule){.start_address = rule->start_address,
                                 .end_address = rule->end_address,
                                 .kind = UNWIND_STEP,
                                 .cfa_register = cpu_register_for_unwinding(frame.base),
                                 .cfa_offset = frame.offset,
                                 .cfa_indirect = frame.kind == VALUE_LOADED,
                                 .cfa_addend = frame.addend,
                                 .saved_place[UNWIND_RIP] = PLACE_AT_CFA,
                                 .saved_offset[UNWIND_RIP] = -8};
    for (size_t i = 0; i < ARRAY_LENGTH(preserved); i++) {
        enum unwind_register saved = cpu_register_for_unwinding(preserved[i]);
        rule->saved_place[saved] =
            place_of(state->registers[preserved[i]], preserved[i], frame, &rule->saved_offset[saved]);
    }
    return true;
}
