/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* What the allocation programs and userspace tell each other. docs/allocation.md has the method. */
#pragma once

#include "bpf/protocol.h"

enum {
    ALLOC_MAX_PROCESSES = 1024,
    ALLOC_MAX_CAPABILITIES = 256, /* of one process */
    ALLOC_MAX_COUNTED = 16,       /* functions */
    ALLOC_HEAP_COPY_BYTES = 512,
    ALLOC_RESUME_WORDS = 8,
    ALLOC_ATTACH_UPROBE_MULTI = 48, /* BPF_TRACE_UPROBE_MULTI */
    ALLOC_MISSED_INTERVALS = 8,     /* failed heap checks are sampled only when the watchpoints have missed this many */
};

/* The `detail` of a SECTION_ALLOCATION. */
enum allocation_kind {
    ALLOCATION_WORD,       /* a watched word was written. The payload is the heap up to and including it */
    ALLOCATION_HEAP_CHECK, /* a heap check failed. The payload is a struct failed_heap_check */
    ALLOCATION_SMALL,      /* the runtime took a block for small arrays or pinned objects */
    ALLOCATION_LARGE,
};

struct failed_heap_check {
    __u64 bytes;
    __u64 closure_info;              /* of the function or thunk that may be about to be entered again, or 0 */
    __u64 stack[ALLOC_RESUME_WORDS]; /* among which is the continuation, if it was neither */
};

/* Userspace changes these while the programs run. */
struct alloc_control {
    __u64 start_ns;          /* a process that is older allocated before the recording began */
    __u64 returned_ns;       /* when the probe at a collection's end was last put back, in any process */
    __u64 interval_bytes;    /* the mean distance between samples, for a capability that has no order */
    __u64 probe_bytes;       /* a failed heap check is sampled once about this much lacks a sample */
    __u32 command_pid;       /* older than start_ns, but held before its exec until then */
    __u32 stopped;           /* the recording is over; taking the probes out lasts a while */
    __u32 watching, padding; /* a thread aims watchpoints, and wants notices */
};

struct capability_key {
    struct process_key process;
    __u64 address;
};

/* Large objects that are small beside the interval are pooled, and the one that fills the pool stands for it. */
struct large_pool {
    __u64 bytes, due;
};

/*
 * Gives the weight of this object's sample, or 0 for none. What overflows starts the next pool, or else a bigger object
 * would both fill it more often and stand for more.
 */
static inline __u64 large_pool_add(struct large_pool *pool, __u64 bytes, __u64 interval, __u32 random)
{
    if (!bytes || bytes >= interval / 4)
        return bytes;
    __u64 pooled = pool->bytes += bytes, due = pool->due ?: bytes;
    /* The interval may have shrunk since. */
    due = due < interval ? due : interval;
    if (pooled < due)
        return 0;
    pool->bytes = pooled - due < bytes ? pooled - due : bytes;
    pool->due = interval / 4 + interval / 2 * (random >> 16) / 65536;
    return pooled - pool->bytes;
}

/* All in bytes, from when the recording began. Only the thread that holds the capability writes them. */
struct capability_account {
    __u64 baseline;  /* the runtime's own figure at that time */
    __u64 total;     /* as last seen */
    __u64 large;     /* the part of the total in large objects */
    __u64 accounted; /* the part of the rest that samples stand for, or that is too early to be sampled */
    struct large_pool large_pool;
    __u64 probe_due;
    __u64 last_word, total_at_last_word;
    __u64 large_extra; /* what the objects in windows stood for, beyond themselves */
    __u64 after_large; /* the total with the latest of them */
    __u64 large_site;  /* the runtime address of the probe for large objects */
    __u64 large_probes, large_hits, large_samples, leaves; /* counts, for the budget */
    __u64 string_ns; /* by the ticks that met a string instruction while a watchpoint was on */
    __u64 holder, woken_ns, woken_for;
    __u32 total_offset; /* of Capability.total_allocated */
    __u32 sampled;
};

/* What the thread that aims watchpoints asks for one capability. Only it writes this; see large_windows.h. */
struct alloc_order {
    __u64 large_interval, probe_bytes;
    __u64 wake_at;             /* on the count of small objects */
    __u64 windowed;            /* large objects are seen by a breakpoint, and the probe is not to count them */
    __u64 withheld;            /* bytes of earlier gaps that are not known to be in small objects */
    __u64 gap_start, last_hit; /* all ones if there is no gap, and no window */
    __u64 watched_from;        /* on the count of small objects: an earlier hit is a lap too soon */
    __u64 watched_until;       /* likewise; 0 if no watchpoint is on */
    __u64 window_end, extra_per_256;
};

/* The bytes that are known to be in small objects. */
static inline __u64 alloc_small_bytes(const struct capability_account *account, const struct alloc_order *order)
{
    __u64 known = account->total, others = account->large;
    if (order) {
        __u64 gap_start = account->large_hits >= order->last_hit ? account->after_large : order->gap_start;
        known = known < gap_start ? known : gap_start;
        others += order->withheld;
    }
    return known > others ? known - others : 0;
}

struct process_account {
    __u64 collections, pause_ns, longest_pause_ns, collection_start_ns;
    __u64 entries[ALLOC_MAX_COUNTED];
    __u32 pid;
    __u32 capability_count;
    __u64 capabilities[ALLOC_MAX_CAPABILITIES];
};

/* Tells the thread that aims watchpoints where a capability is, and which OS thread holds it. */
struct alloc_notice {
    struct capability_key capability;
    __u64 thread_pointer;
    __u64 watched_address; /* of the watchpoint that fired, or 0 */
    __u64 nursery;
    __u32 pid, tid;
    __u32 urgent, padding; /* the others wake nobody, as a wake costs the target more than a probe */
};
_Static_assert(sizeof(struct alloc_notice) == 64, "shared with BPF");

/* A runtime probe's cookie: the offset of Capability.total_allocated, and how far MainCapability is from the probe. */
#define ALLOC_COOKIE(total_offset, distance) ((__u64)(distance) << 16 | (total_offset))
