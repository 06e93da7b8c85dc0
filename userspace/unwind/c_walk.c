#include "userspace/unwind/c_walk.h"

#include <sys/ucontext.h>

/* A C call from Haskell code pads the stack and may pass arguments on it. */
enum {
    MAX_CALL_ARGUMENT_WORDS = 64
};

_Static_assert(sizeof(struct user_registers) == UNWIND_REGISTER_COUNT * sizeof(uint64_t) &&
                   offsetof(struct user_registers, rsp) == UNWIND_RSP * sizeof(uint64_t),
               "BPF stores registers in the order of enum unwind_register");

#define ALL_REGISTERS ((1U << UNWIND_REGISTER_COUNT) - 1)

struct c_frame c_frame_innermost(const struct user_registers *registers)
{
    struct c_frame frame = {.known = ALL_REGISTERS, .interrupted = true};
    memcpy(frame.registers, registers, sizeof(frame.registers));
    return frame;
}

static bool read_word(const struct c_stack *stack, uint64_t address, uint64_t *word)
{
    size_t after = COUNT_AT_MOST(stack->runs, stack->run_count, address, address);
    const struct c_run *run = after ? &stack->runs[after - 1] : NULL;
    if (!run || run->length < sizeof(*word) || address - run->address > run->length - sizeof(*word))
        return false;
    memcpy(word, run->bytes + (address - run->address), sizeof(*word));
    return true;
}

static enum walk_end step_over_signal(const struct c_stack *stack, struct c_frame *frame)
{
    static const int slots[UNWIND_REGISTER_COUNT] = {REG_RBX, REG_RBP, REG_R12, REG_R13, REG_R14, REG_R15,
                                                     REG_RIP, REG_RSP, REG_RAX, REG_RCX, REG_RDX, REG_RSI,
                                                     REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11};
    uint64_t saved = frame->registers[UNWIND_RSP] + offsetof(ucontext_t, uc_mcontext.gregs);
    struct c_frame caller = {.known = ALL_REGISTERS, .interrupted = true};
    for (int i = 0; i < UNWIND_REGISTER_COUNT; i++)
        if (!read_word(stack, saved + (uint64_t)slots[i] * 8, &caller.registers[i]))
            return WALK_C_STACK_CUT;
    *frame = caller;
    return WALK_COMPLETE;
}

enum walk_end c_step(const struct c_stack *stack, const struct unwind_rule *rule, struct c_frame *frame)
{
    if (rule->kind == UNWIND_SIGNAL)
        return step_over_signal(stack, frame);
    if (rule->kind != UNWIND_STEP || rule->cfa_register >= UNWIND_REGISTER_COUNT ||
        !c_frame_knows(frame, rule->cfa_register))
        return WALK_NO_UNWIND_RULE;
    uint64_t cfa = frame->registers[rule->cfa_register] + (uint64_t)rule->cfa_offset;
    if (rule->cfa_indirect) {
        if (!read_word(stack, cfa, &cfa))
            return WALK_C_STACK_CUT;
        cfa += (uint64_t)rule->cfa_addend;
    }
    bool frameless = rule->saved_place[UNWIND_RIP] == PLACE_IN_REGISTER && frame->interrupted;
    if (cfa < frame->registers[UNWIND_RSP] + !frameless)
        return WALK_BAD_FRAME;

    struct c_frame caller = {.registers[UNWIND_RSP] = cfa, .known = 1U << UNWIND_RSP};
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        bool known = false;
        if (rule->saved_place[i] == PLACE_UNCHANGED) {
            caller.registers[i] = frame->registers[i];
            known = i != UNWIND_RIP && c_frame_knows(frame, i);
        } else if (rule->saved_place[i] == PLACE_AT_CFA) {
            known = read_word(stack, cfa + (uint64_t)rule->saved_offset[i], &caller.registers[i]);
        } else if (rule->saved_place[i] == PLACE_AT_RBP && c_frame_knows(frame, UNWIND_RBP)) {
            uint64_t rbp = frame->registers[UNWIND_RBP];
            known = read_word(stack, rbp + (uint64_t)rule->saved_offset[i], &caller.registers[i]);
        } else if (rule->saved_place[i] == PLACE_IN_REGISTER &&
                   (uint32_t)rule->saved_offset[i] < UNWIND_REGISTER_COUNT) {
            caller.registers[i] = frame->registers[rule->saved_offset[i]];
            known = c_frame_knows(frame, rule->saved_offset[i]);
        }
        caller.known |= (uint32_t)known << i;
    }
    if (!c_frame_knows(&caller, UNWIND_RIP))
        return rule->saved_place[UNWIND_RIP] == PLACE_AT_CFA ? WALK_C_STACK_CUT : WALK_NO_UNWIND_RULE;
    *frame = caller;
    return WALK_COMPLETE;
}

enum walk_end c_step_over_stg_run(const struct c_stack *stack, const struct code_lookup *lookup, struct c_frame *frame)
{
    for (uint64_t extra = 0; extra <= MAX_CALL_ARGUMENT_WORDS; extra++) {
        uint64_t base = frame->registers[UNWIND_RSP] + extra * 8, return_address;
        struct unwind_rule rule;
        if (!read_word(stack, base + RTS_STG_RUN_RETURN_ADDRESS, &return_address))
            return WALK_C_STACK_CUT;
        if (lookup->find_rule(lookup->context, return_address - 1, &rule) != CODE_IN_FILE ||
            rule.role != ROLE_SCHEDULER)
            continue;
        /* StgRun saves rbx, rbp and r12 to r15, in the order of enum unwind_register. */
        struct c_frame caller = {.known = (1U << (UNWIND_RSP + 1)) - 1};
        for (int i = 0; i < UNWIND_RIP; i++)
            if (!read_word(stack, base + RTS_STG_RUN_SAVED_REGISTERS + (uint64_t)i * 8, &caller.registers[i]))
                return WALK_C_STACK_CUT;
        caller.registers[UNWIND_RIP] = return_address;
        caller.registers[UNWIND_RSP] = base + RTS_STG_RUN_RETURN_ADDRESS + 8;
        *frame = caller;
        return WALK_COMPLETE;
    }
    return WALK_BAD_FRAME;
}
