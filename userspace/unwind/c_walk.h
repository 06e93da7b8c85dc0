/* Steps through C frames in a copied stack, by call-frame information. A pure function of the bytes and a rule. */
#pragma once

#include "bpf/protocol.h"
#include "userspace/model/model.h"
#include "userspace/unwind/lookup.h"

struct c_run {
    uint64_t address;
    const uint8_t *bytes;
    size_t length;
};

/* What was copied of an OS thread's stack, in rising order. */
struct c_stack {
    const struct c_run *runs;
    size_t run_count;
};

struct c_frame {
    uint64_t registers[UNWIND_REGISTER_COUNT];
    uint32_t known;   /* a bit for each register */
    bool interrupted; /* rip is the next instruction to run, and no return address */
};

struct c_frame c_frame_innermost(const struct user_registers *registers);

/* An address inside the instruction that the frame is at. A return address may already be in the next function. */
static inline uint64_t c_frame_address(const struct c_frame *frame)
{
    return frame->registers[UNWIND_RIP] - !frame->interrupted;
}

static inline bool c_frame_knows(const struct c_frame *frame, enum unwind_register which)
{
    return frame->known >> which & 1;
}

/* Moves to the caller by a rule of kind UNWIND_STEP or UNWIND_SIGNAL. Gives WALK_COMPLETE if it did. */
enum walk_end c_step(const struct c_stack *stack, const struct unwind_rule *rule, struct c_frame *frame);

/* Moves from Haskell code, over StgRun's spill area, to the scheduler that called it. */
enum walk_end c_step_over_stg_run(const struct c_stack *stack, const struct code_lookup *lookup, struct c_frame *frame);
