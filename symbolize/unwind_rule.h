/* How to step from a C frame to its caller: call-frame information, reduced to what x86-64 code uses. */
#pragma once

#include <stdint.h>

/* The registers that unwinding tracks. */
enum unwind_register {
    UNWIND_RBX,
    UNWIND_RBP,
    UNWIND_R12,
    UNWIND_R13,
    UNWIND_R14,
    UNWIND_R15,
    UNWIND_RIP,
    UNWIND_SAVED_COUNT,
    UNWIND_RSP = UNWIND_SAVED_COUNT,
    /* These can hold the frame address, in the innermost frame only. */
    UNWIND_RAX,
    UNWIND_RCX,
    UNWIND_RDX,
    UNWIND_RSI,
    UNWIND_RDI,
    UNWIND_R8,
    UNWIND_R9,
    UNWIND_R10,
    UNWIND_R11,
    UNWIND_REGISTER_COUNT,
};

enum unwind_kind {
    UNWIND_NONE,      /* not Haskell, and no usable call-frame information */
    UNWIND_STEP,      /* follow the rule */
    UNWIND_SIGNAL,    /* a signal trampoline: the caller's registers are in the ucontext at rsp */
    UNWIND_OUTERMOST, /* _start, clone: there is no caller */
    UNWIND_HASKELL,   /* Haskell or Cmm code, which keeps nothing on the C stack */
};

/* What the function is to the runtime. Known by its code, so also in a stripped file. */
enum code_role {
    ROLE_OTHER,       /* not the runtime's */
    ROLE_RTS,         /* any other C function of the runtime */
    ROLE_GC,          /* runs only as part of a collection: GarbageCollect, gcWorkerThread, evacuate, nonmovingMark */
    ROLE_GC_WORKER,   /* gcWorkerThread itself: helps with a collection that another thread began */
    ROLE_GC_SYNC,     /* scheduleDoGC: stops and releases the other capabilities around a collection */
    ROLE_SCHEDULER,   /* schedule */
    ROLE_STG_RUN,     /* StgRun and StgReturn */
    ROLE_INTERPRETER, /* interpretBCO */
};

enum unwind_place {
    PLACE_UNCHANGED,
    PLACE_UNKNOWN,
    PLACE_AT_CFA,      /* in memory at the frame address + offset */
    PLACE_AT_RBP,      /* in memory at rbp + offset, in a realigned frame */
    PLACE_IN_REGISTER, /* the offset is an enum unwind_register: vfork pops its return address */
};

struct unwind_rule {
    uint64_t start_address, end_address; /* the rule holds for all of this range */
    /* The frame address (CFA, the caller's rsp) is cfa_register + cfa_offset; if cfa_indirect, it is the word
     * there + cfa_addend. */
    int32_t cfa_offset, cfa_addend;
    int32_t saved_offset[UNWIND_SAVED_COUNT];
    uint8_t saved_place[UNWIND_SAVED_COUNT]; /* enum unwind_place */
    uint8_t cfa_register;                    /* enum unwind_register */
    uint8_t cfa_indirect;
    uint8_t kind; /* enum unwind_kind */
    uint8_t role; /* enum code_role */
    uint8_t padding;
};
