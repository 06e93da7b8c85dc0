/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Where a GHC runtime keeps things. Offsets are bytes. docs/ghc-runtime.md has the evidence for each. */
#pragma once

#include <linux/types.h>

/* What differs between versions and ways. Filled from the runtime's own code; no other code compares versions. */
struct rts_layout {
    __u16 tso_stackobj;
    __u16 tso_global_link;
    __u16 tso_what_next;
    __u16 tso_why_blocked; /* read 16 bits: the field is 16 or 32 wide, and little-endian */
    __u16 tso_block_info;
    __u16 tso_id; /* read 32 bits for the same reason */
    __u16 tso_bound;
    __u16 tso_cap;
    __u16 tso_label; /* 0 where threads keep no label */
    __u16 tso_alloc_limit;
    __u16 tso_total_stack_words;
    __u16 header_bytes;        /* of every heap object: 8, or 24 in the profiling way */
    __u16 cap_total_allocated; /* 0 if unknown */
    __u16 padding[3];
};
_Static_assert(sizeof(struct rts_layout) == 32, "shared with BPF");

/* What is the same in every supported runtime. */
enum {
    RTS_CAP_TO_BASEREG = 24,
    /* From the Capability. */
    RTS_CAP_HP_LIM = 880,
    RTS_CAP_CURRENT_TSO = 896,
    RTS_CAP_NURSERY = 904,
    RTS_CAP_CURRENT_NURSERY = 912,
    RTS_CAP_HP_ALLOC = 928,
    RTS_CAP_RET = 936,
    RTS_CAP_NUMBER = 944,
    RTS_CAP_RUNNING_TASK = 952,
    RTS_CAP_RUN_QUEUE_HEAD = 976,
    RTS_CAP_SUSPENDED_CALLS = 1000,
    /* From a generation. */
    RTS_GENERATION_THREADS = 104,
    RTS_GENERATION_NEXT = 120,
    RTS_GENERATION_COLLECTIONS = 128,
    /* Blocks. A megablock starts with their descriptors. */
    RTS_BLOCK_BYTES = 4096,
    RTS_MEGABLOCK_BYTES = 1 << 20,
    RTS_DESCRIPTOR_BYTES = 64,
    RTS_DESCRIPTOR_TABLE_BYTES = RTS_MEGABLOCK_BYTES / RTS_BLOCK_BYTES * RTS_DESCRIPTOR_BYTES,
    RTS_DESCRIPTOR_LINK = 16,
    RTS_DESCRIPTOR_BACK = 24,
    RTS_DESCRIPTOR_GENERATION = 32,
    RTS_DESCRIPTOR_FLAGS = 46,
    RTS_BLOCK_NON_MOVING = 1024, /* a flag */
    /* From a Task of the runtime without threads. */
    RTS_PLAIN_TASK_INCALL = 8,
    /* From the end of a stack chunk's header. */
    RTS_STACK_SIZE_WORDS = 0,
    RTS_STACK_SP = 8,
    RTS_STACK_WORDS = 16,
    RTS_STACK_RESERVED_BYTES = 168, /* SpLim lies this far above the chunk's first word */
    /* From an InCall. */
    RTS_INCALL_SUSPENDED_TSO = 8,
    RTS_INCALL_TASK = 40,
    RTS_INCALL_PREVIOUS = 48, /* on the same OS thread */
    RTS_INCALL_NEXT = 64,     /* among its capability's suspended calls */
    /* From an info pointer. */
    RTS_INFO_LAYOUT = -16,
    RTS_INFO_TYPE = -8,
    /* From the C stack pointer in Haskell code: StgRun's six saved registers, then its return address. */
    RTS_STG_RUN_SAVED_REGISTERS = 16384,
    RTS_STG_RUN_RETURN_ADDRESS = 16432,
};

enum closure_type {
    CLOSURE_CONSTR_FIRST = 1,
    CLOSURE_CONSTR_LAST = 7,
    CLOSURE_FUN_FIRST = 8,
    CLOSURE_FUN_STATIC = 14,
    CLOSURE_THUNK_FIRST = 15,
    CLOSURE_THUNK_STATIC = 21,
    CLOSURE_THUNK_SELECTOR = 22,
    CLOSURE_BCO = 23,
    CLOSURE_AP = 24,
    CLOSURE_PAP = 25,
    CLOSURE_AP_STACK = 26,
    CLOSURE_IND = 27,
    CLOSURE_IND_STATIC = 28,
    CLOSURE_RET_BCO = 29,
    CLOSURE_RET_SMALL = 30,
    CLOSURE_RET_BIG = 31,
    CLOSURE_RET_FUN = 32,
    CLOSURE_UPDATE_FRAME = 33,
    CLOSURE_CATCH_FRAME = 34,
    CLOSURE_UNDERFLOW_FRAME = 35,
    CLOSURE_STOP_FRAME = 36,
    CLOSURE_BLOCKING_QUEUE = 37,
    CLOSURE_BLACKHOLE = 38,
    CLOSURE_TVAR = 41,
    CLOSURE_ARR_WORDS = 42,
    CLOSURE_MUT_VAR_CLEAN = 47,
    CLOSURE_MUT_VAR_DIRTY = 48,
    CLOSURE_TSO = 52,
    CLOSURE_STACK = 53,
    CLOSURE_TREC_CHUNK = 54,
    CLOSURE_ATOMICALLY_FRAME = 55,
    CLOSURE_CATCH_RETRY_FRAME = 56,
    CLOSURE_CATCH_STM_FRAME = 57,
    CLOSURE_ANN_FRAME = 65,
};
