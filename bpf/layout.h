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
    RTS_PLAIN_HEADER_BYTES = 8,
    RTS_PROFILING_BYTES = 16, /* that the profiling way adds to every object's header, and to every info table */
    RTS_POINTER_TAG_MASK = 7,
    RTS_HEAP_ADDRESS_BITS = 41, /* the heap is a terabyte in one piece */
    RTS_CAP_ALIGNMENT = 64,
    RTS_CAP_TO_BASEREG = 24,
    /* From the Capability. */
    RTS_CAP_GC_THUNK = 8,
    RTS_CAP_GC_FUNCTION = 16,
    RTS_CAP_HP_LIM = 880,
    RTS_CAP_COST_CENTRES = 888,
    RTS_CAP_CURRENT_TSO = 896,
    RTS_CAP_NURSERY = 904,
    RTS_CAP_CURRENT_NURSERY = 912,
    RTS_CAP_HP_ALLOC = 928,
    RTS_CAP_RET = 936,
    RTS_CAP_NUMBER = 944,
    RTS_CAP_RUNNING_TASK = 952,
    RTS_CAP_DISABLED = 968, /* a byte */
    RTS_CAP_RUN_QUEUE_HEAD = 976,
    RTS_CAP_RUN_QUEUE_LENGTH = 992,
    RTS_CAP_SUSPENDED_CALLS = 1000,
    RTS_CAP_PRIVATE_BYTES = 384, /* from its number on; its list of new weak pointers lies somewhere in them */
    /* From a threaded capability's total of allocation. */
    RTS_TOTAL_TO_SPARK_POOL = 104,
    RTS_TOTAL_TO_SPARK_COUNTERS = 112,
    /* From a pool of sparks. */
    RTS_POOL_SIZE = 0,
    RTS_POOL_MASK = 8,
    RTS_POOL_TOP = 16,
    RTS_POOL_BOTTOM = 24,
    /* From the statistics. Each collection updates these, with or without -T. */
    RTS_STATS_MAJOR_COLLECTIONS = 4,
    RTS_STATS_PEAK_LIVE = 16,
    RTS_STATS_PEAK_HEAP = 48,
    RTS_STATS_SUM_OF_MAJOR_LIVE = 56,
    RTS_STATS_LATEST_GENERATION = 160,
    RTS_STATS_LATEST_LIVE = 176,
    RTS_STATS_LATEST_HEAP = 208,
    RTS_STATS_BYTES = 216,      /* of the part that holds those */
    RTS_STATS_START_TIMES = 96, /* these, up to the next, no collection updates */
    RTS_STATS_COLLECTOR_TIMES = 128,
    /* From a generation. */
    RTS_GENERATION_WORDS = 24,
    RTS_GENERATION_LARGE_OBJECTS = 32,
    RTS_GENERATION_LARGE_WORDS = 48,
    RTS_GENERATION_NEW_LARGE_WORDS = 56, /* since the latest collection */
    RTS_GENERATION_COMPACT_BLOCKS = 72,
    RTS_GENERATION_THREADS = 104,
    RTS_GENERATION_WEAKS = 112,
    RTS_GENERATION_NEXT = 120,
    RTS_GENERATION_COLLECTIONS = 128,
    RTS_GENERATION_PARALLEL_COLLECTIONS = 132,
    /* Blocks. A megablock starts with their descriptors. */
    RTS_BLOCK_BYTES = 4096,
    RTS_MEGABLOCK_BYTES = 1 << 20,
    RTS_DESCRIPTOR_BYTES = 64,
    RTS_DESCRIPTOR_TABLE_BYTES = RTS_MEGABLOCK_BYTES / RTS_BLOCK_BYTES * RTS_DESCRIPTOR_BYTES,
    RTS_DESCRIPTOR_START = 0,
    RTS_DESCRIPTOR_FREE = 8, /* the first unused byte, or -1 in a free group */
    RTS_DESCRIPTOR_LINK = 16,
    RTS_DESCRIPTOR_BACK = 24,
    RTS_DESCRIPTOR_GENERATION = 32,
    RTS_DESCRIPTOR_FLAGS = 46,
    RTS_DESCRIPTOR_BLOCKS = 48,
    /* The flags. */
    RTS_BLOCK_LARGE = 2,
    RTS_BLOCK_PINNED = 4,
    RTS_BLOCK_COMPACT = 512,
    RTS_BLOCK_NON_MOVING = 1024,
    RTS_COMPACT_BLOCK_OWNER = 8,    /* from the start of a compact region's group of blocks */
    RTS_FIRST_STABLE_POINTERS = 64, /* their table doubles from this many */
    RTS_KEPT_CONSTANT_MARK = 3,     /* in the low bits of each link among the constants that are never collected */
    /* From a Task. Its capability is first without threads; with them it follows a lock and a condition variable, which
     * have grown. */
    RTS_PLAIN_TASK_INCALL = 8,
    RTS_THREADED_TASK_CAP_FIRST = 112,
    RTS_THREADED_TASK_CAP_LAST = 136,
    /* From a TSO's field what_next, and the flag that is set while its exceptions are masked. */
    RTS_TSO_WHAT_NEXT_TO_FLAGS = 4,
    RTS_TSO_MASKED = 4,
    /* From a TSO's capability field. */
    RTS_TSO_CAP_TO_TRANSACTION = 8,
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
    RTS_INFO_EXTRA = -24, /* a constructor's description or a function's arguments; the profiling part comes between */
    /* A small bitmap has the number of words in its low bits, and above them a bit for each that is no pointer. */
    RTS_SMALL_BITMAP_SHIFT = 6,
    RTS_SMALL_BITMAP_SIZE_MASK = 63,
    /* From the C stack pointer in Haskell code: StgRun's six saved registers, then its return address. */
    RTS_STG_RUN_SAVED_REGISTERS = 16384,
    RTS_STG_RUN_RETURN_ADDRESS = 16432,
};

/* Words after an object's header. */
enum {
    RTS_THUNK_PAYLOAD = 1, /* the word before is kept for the result */
    RTS_ARRAY_COUNT = 0,   /* of bytes, in a byte array */
    RTS_ARRAY_WORDS = 1,   /* the elements and their card table */
    RTS_ARRAY_ELEMENTS = 2,
    RTS_SMALL_ARRAY_ELEMENTS = 1, /* also a byte array's bytes */
    /* Of a PAP. In an AP or AP_STACK they come after the word for the result. */
    RTS_APPLICATION_COUNTS = 0, /* the arguments' words are its high half; in an AP_STACK, all of it */
    RTS_APPLICATION_FUNCTION = 1,
    RTS_APPLICATION_ARGUMENTS = 2,
    RTS_BCO_COUNTS = 3, /* the object's words are its high half */
    RTS_BCO_BITMAP = 4,
    RTS_WEAK_POINTERS = 4, /* its table counts only the first */
    RTS_WEAK_C_FINALIZERS = 0,
    RTS_WEAK_KEY = 1,
    RTS_WEAK_VALUE = 2,
    RTS_WEAK_FINALIZER = 3,
    RTS_WEAK_LINK = 4,
    RTS_CONSTANT_LINK = 1, /* of one that has been entered, whose value comes first */
    RTS_CONSTANT_SAVED_INFO = 2,
    RTS_COMPACT_WORDS = 0,
    RTS_CONTINUATION_WORDS = 2,
    RTS_CONTINUATION_FRAMES = 3,
    RTS_BLACK_HOLE_MESSAGE_THUNK = 2,
    RTS_THROW_MESSAGE_TARGET = 2,
    RTS_BLOCKING_QUEUE_OWNER = 2,
    RTS_ATOMICALLY_CODE = 0,
    RTS_ATOMICALLY_RESULT = 1,
    RTS_TVAR_VALUE = 0,
    RTS_TVAR_COMMITS = 2, /* counted only with threads */
    RTS_TRANSACTION_CHUNK = 1,
    RTS_TREC_CHUNK_COUNT = 1,
    RTS_TREC_CHUNK_ENTRIES = 2,
    RTS_TREC_CHUNK_CAPACITY = 16,
    /* An entry is a TVar, two values, and with threads a count. */
    RTS_TREC_ENTRY_POINTERS = 3,
    RTS_PLAIN_TREC_ENTRY_WORDS = 3,
    RTS_THREADED_TREC_ENTRY_WORDS = 4,
};

/* What a TSO's fields what_next and why_blocked can hold, and the capability's reason for a return. */
enum {
    RTS_NEXT_INTERPRET = 2,
    RTS_NEXT_KILLED = 3,
    RTS_NEXT_COMPLETE = 4,

    RTS_NOT_BLOCKED = 0,
    RTS_BLOCKED_ON_MVAR = 1,
    RTS_BLOCKED_ON_BLACK_HOLE = 2,
    RTS_BLOCKED_ON_READ = 3,
    RTS_BLOCKED_ON_WRITE = 4,
    RTS_BLOCKED_ON_DELAY = 5,
    RTS_BLOCKED_ON_STM = 6,
    RTS_BLOCKED_ON_CALL = 10,
    RTS_BLOCKED_ON_INTERRUPTIBLE_CALL = 11,
    RTS_BLOCKED_ON_THROW_TO = 12,
    RTS_MIGRATING = 13,
    RTS_BLOCKED_ON_MVAR_READ = 14,

    RTS_RET_HEAP_OVERFLOW = 1,
};

/* Which of a function's arguments are pointers. Every other pattern stands for a fixed bitmap. */
enum {
    RTS_ARGUMENTS_SMALL_BITMAP = 0,
    RTS_ARGUMENTS_BIG_BITMAP = 1,
    /* From the pattern in the table, for those two. */
    RTS_ARGUMENTS_BITMAP = -8,
    RTS_ARGUMENTS_SLOW_ENTRY = -16,
    /* Words after the info pointer of a RET_FUN or RET_BCO frame. */
    RTS_FUNCTION_FRAME_SIZE = 1,
    RTS_FUNCTION_FRAME_FUNCTION = 2,
    RTS_BYTECODE_FRAME_OBJECT = 1,
};

/* A bit for each word of a fixed pattern's arguments that is no pointer; -1 if the pattern is not known. */
static inline int rts_pattern_bitmap(__u32 pattern)
{
    /* None; a word, a pointer, a float, a double, a long; three vectors; then two, three and more words or pointers. */
    static const __u8 bitmaps[] = {0, 1, 0, 1, 1, 1, 0x3, 0xf, 0xff, 3, 1, 2, 0, 7, 3, 5, 1, 6, 2, 4, 0, 0, 0, 0, 0, 0};
    const __u32 first = 3;
    return pattern - first < sizeof(bitmaps) ? bitmaps[pattern - first] : -1;
}

enum {
    RTS_LAYOUT_COUNT = 6
};

/* Every layout that is known: the plain ones, and then the profiling ones. A later one is a weaker match for a TSO. */
static inline struct rts_layout rts_known_layout(unsigned index)
{
    static const struct {
        __u16 why_blocked, block_info, id, bound, cap, label, alloc_limit;
    } plain[RTS_LAYOUT_COUNT / 2] = {
        {40, 48, 56, 72, 80, 96, 120}, /* from 9.10: why_blocked grew to 32 bits */
        {34, 40, 48, 64, 72, 88, 112}, /* 9.6 and 9.8: labels moved into the TSO */
        {34, 40, 48, 64, 72, 0, 104},  /* 8.10 to 9.4 */
    };
    __u16 extra = index < RTS_LAYOUT_COUNT / 2 ? 0 : RTS_PROFILING_BYTES;
    index %= RTS_LAYOUT_COUNT / 2;
    return (struct rts_layout){.header_bytes = RTS_PLAIN_HEADER_BYTES + extra,
                               .tso_global_link = 16 + extra,
                               .tso_stackobj = 24 + extra,
                               .tso_what_next = 32 + extra,
                               .tso_why_blocked = plain[index].why_blocked + extra,
                               .tso_block_info = plain[index].block_info + extra,
                               .tso_id = plain[index].id + extra,
                               .tso_bound = plain[index].bound + extra,
                               .tso_cap = plain[index].cap + extra,
                               .tso_label = plain[index].label ? plain[index].label + extra : 0,
                               .tso_alloc_limit = plain[index].alloc_limit + extra,
                               .tso_total_stack_words = plain[index].alloc_limit + 8 + extra};
}

static inline __u64 rts_descriptor_of(__u64 address)
{
    __u64 offset = address % RTS_MEGABLOCK_BYTES;
    return address - offset + offset / RTS_BLOCK_BYTES * RTS_DESCRIPTOR_BYTES;
}

static inline __u64 rts_block_of(__u64 descriptor)
{
    __u64 offset = descriptor % RTS_MEGABLOCK_BYTES;
    return descriptor - offset + offset * (RTS_BLOCK_BYTES / RTS_DESCRIPTOR_BYTES);
}

#define RTS_HEAP_USUAL_START 0x4200000000ULL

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
    CLOSURE_MVAR_CLEAN = 39,
    CLOSURE_MVAR_DIRTY = 40,
    CLOSURE_TVAR = 41,
    CLOSURE_ARR_WORDS = 42,
    CLOSURE_ARRAY_FIRST = 43,
    CLOSURE_ARRAY_LAST = 46,
    CLOSURE_MUT_VAR_CLEAN = 47,
    CLOSURE_MUT_VAR_DIRTY = 48,
    CLOSURE_WEAK = 49,
    CLOSURE_PRIM = 50,
    CLOSURE_MUT_PRIM = 51,
    CLOSURE_TSO = 52,
    CLOSURE_STACK = 53,
    CLOSURE_TREC_CHUNK = 54,
    CLOSURE_ATOMICALLY_FRAME = 55,
    CLOSURE_CATCH_RETRY_FRAME = 56,
    CLOSURE_CATCH_STM_FRAME = 57,
    CLOSURE_WHITEHOLE = 58,
    CLOSURE_SMALL_ARRAY_FIRST = 59,
    CLOSURE_SMALL_ARRAY_LAST = 62,
    CLOSURE_COMPACT = 63,
    CLOSURE_CONTINUATION = 64,
    CLOSURE_ANN_FRAME = 65,
};
