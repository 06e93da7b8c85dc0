/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Building a record in a scratch slot. The functions that are not static are verified once each, whoever calls them,
 * which keeps loading fast. They can take only scalars, so they take the slot's index and keep their state in it.
 * Older kernels allow a chain of calls 8 frames and 512 bytes of stack in all, and the longest chain here has 8.
 */
#pragma once

#include "bpf/compiler_constructors.h"
#include "bpf/compiler_protocol.h"
#include "bpf/kernel.h"
#include "bpf/protocol.h"

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
/* Keeps the compiler from checking one copy of a value and using another, which the verifier cannot follow. */
#define PIN(value) asm volatile("" : "+r"(value))

SET_AT_LOAD struct sampler_settings settings;

/* What earlier samples of an OS thread found out. */
struct thread_facts {
    struct rts_layout layout; /* header_bytes is 0 until one is known */
    __u64 task;               /* the runtime's Task for this OS thread, or 0 */
    __u64 tso_info, stack_info, stop_info;
    __u64 haskell_rsp, highest_haskell_rsp; /* rsp in Haskell code, which changes only between calls into Haskell */
    __u32 task_cap_offset;                  /* of Task.cap, which Task.incall follows */
    __u32 samples_without_task;
    __u32 bound_thread; /* the id of the latest, for which the two values of rsp hold */
    __u32 plain_thread; /* the id of a bound thread that is known to be no callback */
};

struct thread_key {
    struct process_key process;
    __u64 root_tid;
};

struct span {
    __u64 start, end;
};

/* The last chunk of a very deep stack, as a walk along all the others found it. */
struct known_root {
    __u64 chunk;
    __u32 thread; /* its id, or 0 */
    __u32 wanted; /* that thread is being copied, and the chunk has not been tried yet */
};

enum {
    WORDS_A_SEARCH = 16,
    /* After an interrupt, a lookup in a hash map is mostly cache misses, so its answer is kept for some ticks. */
    USES_A_LOOKUP = 32,
};

enum {
    PENDING_CLOSURES = 16,
    KNOWN_TABLES = 256,
};

/* The search for closures near the top of the stack. */
struct closure_search {
    __u64 roots[CLOSURE_ROOT_REGISTERS + 64];
    __u64 candidates;                /* a bit for each root that has yet to be followed */
    __u64 pending[PENDING_CLOSURES]; /* a pointer, and above it the steps that led there */
    __u64 heap, data_start, data_bytes;
    __u64 own_start, own_bytes; /* these and own_code stay, like the thread's facts */
    __u32 own_code;
    __u32 root, pending_count, found;
    __u64 tables[KNOWN_TABLES]; /* see table_of */
};

/* What a slot of one of ghc's frames can hold. */
enum slot_role {
    SLOT_CONSTRAINT,
    SLOT_ENVIRONMENT,
    SLOT_FAMILY,
    SLOT_MODULE_RECORD,
    SLOT_MODULE,
    SLOT_BINDER,
    SLOT_MVAR,
    SLOT_ROLE_COUNT,
    SLOT_FIRST_OUTER = SLOT_MODULE_RECORD,
};

enum {
    MOST_SLOT_ROLES = 8,
    KEPT_CANDIDATES = 4,
    OBJECT_HEAD_WORDS = 8,
    MOST_FIELDS = 96,
};

struct candidate_object {
    __u64 pointer, frame;
};

struct candidates {
    __u64 count;
    struct candidate_object items[KEPT_CANDIDATES];
};

enum {
    KNOWN_MODULES = 4,
    KNOWN_MODULE_WORDS = 36, /* a module with longer names is read each time */
};

/* A FastString has a number that no other in its process has, so these words cannot come to mean another name. */
struct module_key {
    __u64 process, module_fields[2], name_fields[4];
};

/* The clues that a module gave, as they lay in the record. */
struct known_module {
    struct module_key key;
    __u32 words, unit_at_word;
    __u64 sections[KNOWN_MODULE_WORDS];
};

/* The search for what ghc is working on. */
struct compiler_search {
    /* Offsets in the record. */
    __u32 stack_start, stack_end; /* of the first thread's slices; the end is 0 if it has none to search */
    __u32 top, looked_at_again, learnt_at;
    __u32 inner_calls_left;
    __u32 sp_is_known, wanted_roles, slots_learnt, clue_flags;
    __u64 object, pointers, words[OBJECT_HEAD_WORDS]; /* the current object */
    struct clue_span span;
    struct candidates candidates[MOST_SLOT_ROLES];
    char description[GHC_DESCRIPTION_BYTES];
    __u64 fields[MOST_FIELDS];
    struct module_key module;
    struct known_module modules[KNOWN_MODULES]; /* these stay for later samples */
};

struct scratch_state {
    /* These stay for the slot's next sample, which is mostly of the same thread. */
    struct thread_key key;
    struct thread_facts facts, stored_facts;
    struct known_root root;
    __u64 main_capability, remembered_capability;
    __u16 ignored, is_compiler;
    __u32 uses; /* since the maps were last asked */

    __u64 capability_words[CAPABILITY_COPY_BYTES / 8];
    __u64 tso_words[32];
    __u64 searched[WORDS_A_SEARCH];
    __u64 capability, thread_pointer, c_stack_top;
    __u64 met_capability; /* 0 unless this sample has proved one to be real */
    /* The walk along one thread's chunks. */
    __u64 chunk, chunk_start, chunk_end, chunk_saved_sp, budget_bytes;
    struct span last, before_last; /* the chunks after the cut, as far as they were not copied */
    __u32 eliding;
    __u32 busy;
    struct compiler_search compiler;
    struct closure_search closures;
};
_Static_assert(sizeof(struct scratch_state) <= SCRATCH_STATE_BYTES, "userspace sizes the slots");

struct scratch {
    union {
        struct scratch_state state;
        __u8 reserved[SCRATCH_STATE_BYTES];
    };
    struct record_header header; /* the sections follow */
};

/* Userspace sets the sizes. A per-CPU array would be limited to 32 kB a value. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(key_size, sizeof(__u32));
    __uint(value_size, sizeof(struct scratch));
} slots SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, __u32);
    __type(value, struct counters);
} counters SEC(".maps");

static __always_inline struct counters *own_counters(void)
{
    __u32 zero = 0;
    return bpf_map_lookup_elem(&counters, &zero);
}

static __always_inline void count(enum counter counter)
{
    struct counters *mine = own_counters();
    if (mine)
        mine->values[counter]++;
}

static __always_inline bool same_words(const void *left, const void *right, __u32 bytes)
{
    __u64 difference = 0;
    for (__u32 i = 0; i < bytes / 8; i++)
        difference |= ((const __u64 *)left)[i] ^ ((const __u64 *)right)[i];
    return !difference;
}

static __always_inline struct scratch *scratch_at(__u32 slot)
{
    return bpf_map_lookup_elem(&slots, &slot);
}

static __always_inline bool read_user(void *into, __u32 bytes, __u64 address)
{
    /* A failed read takes a page fault, so what cannot be a pointer is not tried. */
    return address >= 0x10000 && !(address >> 47) && !bpf_probe_read_user(into, bytes, (const void *)address);
}

/* A word of the record; its slack makes it safe to look a frame's length past the end. */
static __always_inline __u64 *record_words(struct scratch *scratch, __u64 at)
{
    PIN(at);
    return at <= settings.record_bytes ? (void *)&scratch->header + at : NULL;
}

/* Where the next section goes, if `bytes` of payload fit. It joins the record with section_commit. */
static __always_inline struct section_header *section_begin(struct scratch *scratch, __u64 bytes)
{
    __u64 used = scratch->header.bytes;
    PIN(used);
    if (used > settings.record_bytes || used + sizeof(struct section_header) + bytes + 8 > settings.record_bytes)
        return NULL;
    return (void *)&scratch->header + used;
}

static __always_inline void section_commit(struct scratch *scratch, struct section_header *section,
                                           enum section_kind kind, __u16 detail, __u64 address, __u32 bytes)
{
    *section = (struct section_header){kind, detail, bytes, address, scratch->state.chunk_saved_sp};
    scratch->header.bytes += sizeof(*section) + ((bytes + 7) & ~7U);
}

__noinline int copy_piece(__u32 slot, __u64 at, __u64 address, __u64 bytes)
{
    struct scratch *scratch = scratch_at(slot);
    return scratch && at <= settings.record_bytes && bytes <= COPY_PIECE_BYTES &&
           read_user((void *)&scratch->header + at, bytes, address);
}

/* Adds a section of user memory: all of it, or none and false. */
__noinline int copy_section(__u32 slot, __u32 kind, __u32 detail, __u64 address, __u64 bytes)
{
    struct scratch *scratch = scratch_at(slot);
    struct section_header *section = scratch && bytes <= settings.record_bytes ? section_begin(scratch, bytes) : NULL;
    if (!section)
        return false;
    __u64 at = scratch->header.bytes + sizeof(*section);
    for (__u64 done = 0; done < settings.record_bytes && done < bytes; done += COPY_PIECE_BYTES)
        if (!copy_piece(slot, at + done, address + done, MIN(bytes - done, COPY_PIECE_BYTES)))
            return false;
    section_commit(scratch, section, kind, detail, address, bytes);
    return true;
}

/* Adds a section from bytes that were already read. `bytes` is a constant. */
static __always_inline bool add_section(struct scratch *scratch, enum section_kind kind, __u16 detail, __u64 address,
                                        const void *payload, __u32 bytes)
{
    struct section_header *section = section_begin(scratch, bytes);
    if (!section)
        return false;
    __builtin_memcpy(section + 1, __builtin_assume_aligned(payload, 8), bytes);
    section_commit(scratch, section, kind, detail, address, bytes);
    return true;
}

static __always_inline void add_stop(struct scratch *scratch, enum stop_reason reason)
{
    add_section(scratch, SECTION_STOP, reason, 0, scratch, 0);
}
