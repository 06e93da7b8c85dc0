/*
 * What a recording holds. Ids count from 0 within a segment, in the order of addition, for files, locations and
 * processes each. No string is NULL. The enums' numbers are stored: append, never renumber.
 */
#pragma once

#include "symbolize/name.h"
#include "userspace/model/events.h"
#include "userspace/model/heap_summary.h"
#include "userspace/model/tags.h"
#include "userspace/model/vitals.h"

#include <stdbool.h>
#include <stddef.h>

#define RECORDING_NONE UINT32_MAX
#define WAIT_FOR_LOCK "[wait: lock]" /* a marker that reports look for */

/* What a sample was doing. A collection counts as GC also while it is in libc or the kernel. */
enum activity {
    ACTIVITY_HASKELL, /* compiled Haskell, Cmm or bytecode */
    ACTIVITY_GC,
    ACTIVITY_RTS,
    ACTIVITY_C,
    ACTIVITY_KERNEL,
    ACTIVITY_BLOCKED,   /* EVENT_WALL only */
    ACTIVITY_UNSAMPLED, /* time or bytes that were counted, and that no sample could place */
    ACTIVITY_OTHER,     /* what a reader makes of one that it does not know; so too below */
    ACTIVITY_COUNT,
};

/* Why a stack does not reach its root. Such a stack starts with the [incomplete] marker. */
enum walk_end {
    WALK_COMPLETE,
    WALK_NO_FIRST_FRAME,  /* no confirmed chain of frames starts near Sp */
    WALK_BAD_FRAME,       /* a word that should be a frame header is none */
    WALK_UNREADABLE,      /* the memory could not be copied */
    WALK_TOO_DEEP,        /* more chunks or callbacks than are followed */
    WALK_NO_FILE,         /* the code's file is unknown or could not be read */
    WALK_NO_UNWIND_RULE,  /* C code without call-frame information */
    WALK_C_STACK_CUT,     /* the C stack is longer than the copy */
    WALK_NO_THREAD,       /* C code under a Haskell caller whose thread was not found */
    WALK_UNKNOWN_RUNTIME, /* the runtime's layout is not confirmed */
    WALK_OTHER,
    WALK_END_COUNT,
};

/* Why a tick is in no stack. */
enum loss {
    LOSS_RING_FULL,
    LOSS_QUEUE_FULL, /* userspace fell too far behind */
    LOSS_SKIPPED,    /* the kernel did not run the program for a tick that was due */
    LOSS_THROTTLED,
    LOSS_PROCESS_LIMIT,
    LOSS_DAMAGED, /* a malformed record */
    LOSS_OTHER,
    LOSS_NOT_STORED, /* the daemon could not write it */
    LOSS_COUNT,
};

struct recording_label {
    const char *key, *value;
};

/* Starts a segment. */
struct recording_segment {
    uint64_t monotonic_ns, realtime_ns; /* the same instant on both clocks */
    uint64_t period[EVENT_COUNT];       /* the nominal weight of a sample; 0 for an event that is not recorded */
    const char *command;                /* ghcprof's command line */
    const char *host, *kernel;
    const char *sampler; /* "bpf" or "ptrace"; "" where there was none, or it is unknown */
    const struct recording_label *labels;
    size_t label_count;
};

struct recording_file {
    const char *path;     /* as its process saw it */
    const char *build_id; /* hexadecimal, or "" */
    const char *root;     /* that process's root directory as ghcprof saw it, or "" if it is ghcprof's own */
    uint64_t bytes, modified_ns;
};

struct recording_location {
    uint32_t file;    /* RECORDING_NONE for markers, the kernel and anonymous memory */
    uint64_t address; /* the file's own virtual address; without a file, 0 or the runtime address */
    struct name name;
};

/* One program run by one process: an exec starts another. */
struct recording_process {
    uint32_t pid, parent_pid;
    uint64_t start_ns; /* with the pid and the name, identifies it across segments and recordings */
    const char *name;  /* the root frame of its stacks */
    const char *command_line;
    const char *directory; /* its working directory, from which relative source paths start */
    const char *cgroup;
    const char *ghc_version, *rts_way; /* "" for a program that is not Haskell, or where unknown */
    uint32_t uid; /* its owner, if has_uid: source files that this user cannot read are not shown */
    bool has_uid;
    bool haskell;
};

enum {
    MAX_HELD_CLOSURES = 24
};

/* A function or thunk that the top of a stack is working through. */
struct held_closure {
    uint32_t location; /* of its code */
    uint32_t frame;    /* that holds it, counted from the root */
};

struct recording_sample {
    uint64_t time_ns; /* CLOCK_MONOTONIC; samples are only nearly in order */
    uint64_t weight;
    uint32_t process, os_thread;
    uint64_t thread;           /* the Haskell thread's id, or 0 */
    uint64_t thread_allocated; /* bytes that this Haskell thread allocated since its previous sample */
    uint32_t closure;          /* EVENT_ALLOC: the location that names what was allocated, or RECORDING_NONE */
    uint8_t event, activity, walk_end;
    /*
     * Locations, root first, without the process. Markers are locations too. In a GC sample the first `caller_depth`
     * are the stack that was running when the collection began, shown only with --gc caller; [gc] follows them.
     */
    const uint32_t *frames;
    uint32_t depth, caller_depth;
    struct tags tags;
    const struct held_closure *held; /* nearest first */
    uint32_t held_count;
};

/* What happened since the previous counters record, outside any sample. */
struct recording_counters {
    uint64_t time_ns;
    uint64_t lost[LOSS_COUNT];
    uint64_t other_ticks; /* with -a: ticks in processes that are not kept */
    uint64_t cpu_ns;      /* the targets' CPU time by the kernel's clock, if has_cpu_ns */
    bool has_cpu_ns;
};

/* What one process's runtime did since its previous record of this kind. */
struct recording_runtime {
    uint64_t time_ns;
    uint32_t process;
    uint64_t allocated_bytes;
    uint64_t collections, pause_ns, longest_pause_ns; /* if has_collections */
    bool has_collections;
};
