/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the BPF programs and userspace tell each other. A record is a header and then tagged sections. */
#pragma once

#include "bpf/layout.h"

/* One program run by one process: an exec or a reused PID gives another key. */
struct process_key {
    __u32 root_pid; /* in the root PID namespace */
    __u32 exec_count;
    __u64 start_ns;
};

/* Where the user's own code is. The search for closures ends once it has met enough of that. */
enum own_code {
    OWN_CODE_ANYWHERE,
    OWN_CODE_IN_RANGE,
    OWN_CODE_NONE,
};

/* What userspace has found out about a process. Without one, BPF samples everything and guesses the layout. */
struct process_hint {
    struct rts_layout layout;   /* if has_layout */
    __u64 main_capability;      /* a runtime address, or 0 */
    __u64 statistics;           /* likewise */
    __u64 own_start, own_bytes; /* for OWN_CODE_IN_RANGE */
    __u8 own_code;
    __u8 has_layout;
    __u8 ignored;     /* only count its ticks, unless the registers prove Haskell */
    __u8 is_compiler; /* it links the ghc library */
    __u8 padding[4];
};
_Static_assert(sizeof(struct process_hint) == 72, "shared with BPF");

/* The order is that of enum unwind_register. */
struct user_registers {
    __u64 rbx, rbp, r12, r13, r14, r15, rip, rsp, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11;
};

/* Which program made a record. Each that takes samples has its own scratch slot on each CPU. */
enum record_source {
    SOURCE_TICK,
    SOURCE_WATCH,  /* a watchpoint in the nursery */
    SOURCE_PROBE,  /* a probe in the runtime's allocator, or a thread that falls asleep */
    SOURCE_TOTALS, /* no sample, only one section of counters; a capability's address is 0 if it could not be read */
};

enum record_flag {
    RECORD_IN_KERNEL = 1,
    RECORD_REGISTERS_PROVEN = 2, /* r13 leads to a running thread, and rbp lies in its stack */
    RECORD_NO_USER_STATE = 4,    /* the address space is gone, or is being replaced by exec */
    RECORD_HAS_COLLECTIONS = 8,  /* SOURCE_TOTALS: the weight is the runtime's count of collections, less the probes' */
    RECORD_LACKS_BASELINE = 16,  /* SOURCE_TOTALS: the counter that a forked child starts with could not be read */
};

struct record_header {
    __u32 bytes; /* of the whole record */
    __u16 source;
    __u16 flags;
    __u32 pid, tid; /* in ghcprof's PID namespace */
    struct process_key key;
    __u64 time_ns;
    __u64 weight;
    struct user_registers registers;
};
_Static_assert(sizeof(struct record_header) == 184, "shared with BPF");

enum section_kind {
    SECTION_KERNEL_STACK, /* addresses, innermost first */
    SECTION_C_STACK,      /* a run of the OS thread's stack; absent pages leave holes between runs */
    SECTION_CAPABILITY,   /* the fields from CAPABILITY_COPY_START on */
    SECTION_ALLOCATION,   /* `detail` is an enum allocation_kind */
    SECTION_THREAD,       /* a TSO; `detail` is an enum thread_role. The sections below belong to the latest. */
    SECTION_LABEL,
    SECTION_SLICE,     /* part of a stack chunk, innermost chunk first; `detail` is enum slice_flag */
    SECTION_STOP,      /* nothing further was copied; `detail` is an enum stop_reason */
    SECTION_CLOSURES,  /* of struct closure_head, nearest first; the address is Sp */
    SECTION_CLUE,      /* see compiler_protocol.h */
    SECTION_COLLECTOR, /* a struct collector_counts */
    SECTION_PAUSE,     /* see pause_protocol.h */
};

enum {
    COUNTED_GENERATIONS = 8 /* the last stands for any older ones too */
};

/* What a collector has done since its runtime started. */
struct collector_counts {
    __u32 collections[COUNTED_GENERATIONS];
    __u32 parallel_collections;
    __u32 generation_count;                /* 0 if the generations could not be read */
    __u64 statistics[RTS_STATS_BYTES / 8]; /* zero if they could not be */
    __u64 peak_resident_bytes;             /* by the kernel, since the exec or fork */
};
_Static_assert(sizeof(struct collector_counts) == 264, "shared with BPF");

/* A function or thunk that the running code can reach. BPF cannot tell which registers and stack words are live. */
struct closure_head {
    __u64 info;
    __u64 root; /* where the way to it starts: below CLOSURE_ROOT_REGISTERS R1 and on, and then each word from Sp */
};
_Static_assert(sizeof(struct closure_head) == 16, "shared with BPF");

enum {
    CLOSURE_ROOT_REGISTERS = 4,
    CLOSURE_ROOT_WORDS = 48,
    CLOSURE_MAX_READS = 24,
    CLOSURE_READS_IN_OWN_CODE = 3, /* which may be a copy of library code */
    CLOSURE_OWN_FRAMES = 2,        /* after which the roots end; the first may be a dead word */
    CLOSURE_MAX_STEPS = 3,
    CLOSURE_FIELDS_FOLLOWED = 4,
};

enum thread_role {
    THREAD_RUNNING,   /* in Haskell code, an unsafe call or the interpreter */
    THREAD_SUSPENDED, /* in a safe call on this OS thread; with callbacks there are several, innermost first */
    THREAD_QUEUED,    /* next on this capability: during a collection, the thread that ran out of heap */
};

enum slice_flag {
    SLICE_CUT = 1,       /* it stops short of the chunk's end */
    SLICE_AFTER_GAP = 2, /* frames before it were left out, and it may start inside a frame */
};

enum stop_reason {
    STOP_UNREADABLE,
    STOP_TOO_DEEP
};

/* Followed by `bytes` of payload, padded to a multiple of 8. */
struct section_header {
    __u16 kind;
    __u16 detail;
    __u32 bytes;
    __u64 address;  /* the runtime address that the payload was copied from */
    __u64 saved_sp; /* slices: the chunk's sp field, which is stale while its thread runs */
};
_Static_assert(sizeof(struct section_header) == 24, "shared with BPF");

enum {
    CAPABILITY_COPY_START = RTS_CAP_HP_LIM,
    CAPABILITY_COPY_BYTES = 352,
    TSO_COPY_BYTES = 152,
    LABEL_MAX_BYTES = 128,
    KERNEL_STACK_MAX_BYTES = 127 * 8,
    USUAL_CHUNK_BYTES = 32768,
    COPY_PIECE_BYTES = 32768, /* the verifier needs this much slack after a record */
    MAX_STACK_BYTES = 1 << 20,
    MAX_C_STACK_BYTES = 256 << 10,
    MAX_CALLBACK_DEPTH = 8,
    STACK_BYTES_PER_CHUNK_FOLLOWED = 128,
    SCRATCH_STATE_BYTES = 7168, /* a slot's working state, before its record */
};

/* Load-time constants. */
struct sampler_settings {
    struct rts_layout layouts[RTS_LAYOUT_COUNT]; /* tried in turn for a process without a hint */
    __u64 period_ns;
    __u32 stack_bytes; /* an STG stack up to this size is copied whole */
    __u32 c_stack_bytes;
    __u32 record_bytes;
    __u32 wakeup_bytes;  /* wake the reader when the ring holds this much */
    __u32 pid_namespace; /* the inode number of ghcprof's, or 0 for the root namespace */
    __u32 slots_per_cpu;
    __u32 wake_at_fork; /* so that the child is probed at once */
    __u32 times_pauses;
    __u32 only_uid, only_gid; /* unless only_uid is 0, other users' processes are treated as invisible */
    __u32 without_closures, without_build_tags;
};

enum counter {
    COUNTER_TICKS,       /* every run of the tick program */
    COUNTER_OTHER_TICKS, /* in processes that are ignored or invisible, and in kernel threads */
    COUNTER_RING_FULL,
    COUNTER_SLOT_BUSY, /* a preempted program still held the scratch slot */
    COUNTER_COUNT,
};

struct counters {
    __u64 values[COUNTER_COUNT];
    struct process_key ignored; /* the latest such process on this CPU */
};

enum {
    KERNEL_NAME_BYTES = 128
};
