/* What registers and stack slots hold after some instructions, in terms of the registers before them. */
#pragma once

#include "symbolize/x86_64/decoder.h"

enum {
    FRAME_MAX_SLOTS = 16
};

struct frame_value {
    enum {
        VALUE_UNKNOWN,
        VALUE_REGISTER,
        VALUE_LOADED
    } kind;
    enum cpu_register base;
    int32_t offset; /* base + offset, or the word there... */
    int32_t addend; /* ...plus this */
};

struct frame_state {
    struct frame_value registers[CPU_REGISTER_COUNT];
    struct {
        struct frame_value address, value;
    } slots[FRAME_MAX_SLOTS];
    uint32_t slot_count;
    uint16_t call_alignments; /* a bit for each value of rsp modulo 16 at a call */
};

void frame_state_init(struct frame_state *state);
/* Applies the decoder's last instruction, which is no call, jump or return. */
void frame_state_execute(struct frame_state *state, const struct decoder *decoder);
void frame_state_call(struct frame_state *state);
/* The rule that held at the start, given that the code returns now; false if that makes no sense. Sets no range. */
bool frame_state_rule(const struct frame_state *state, struct unwind_rule *rule);
