/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Following ghc's own data structures. Every constructor carries its name, so a field is found by what it points to,
 * and no version's offsets are needed. Each step is checked: a structure that has changed gives nothing.
 */
#pragma once

#include "bpf/record.bpf.h"

#define GHC(kind) (1U << GHC_##kind)

enum {
    KNOWN_CONSTRUCTORS = 4096,
    KNOWN_FIELDS = 4096,
    MOST_STEPS = 8,
    CLOSURE_THUNK_OF_ONE_POINTER = CLOSURE_THUNK_FIRST + 1,
};

/* All CPUs share these. An entry is one word, so a race costs only the work of finding it again. */
static __u64 known_constructors[KNOWN_CONSTRUCTORS]; /* a key, the number of pointers, and the kind */
static __u8 likely_fields[KNOWN_FIELDS];

/* The constructors of each ghc that has been met, from userspace, which raises the count after adding some. */
__u64 taught_constructors[TAUGHT_CONSTRUCTORS];
__u64 lessons;

/* What was found before the latest lesson is forgotten, as it may have been found wanting. */
static __always_inline __u64 mix_with_process(const struct scratch *scratch, __u64 info)
{
    return (info ^ (__u64)scratch->header.key.root_pid << 40 ^ (scratch->header.key.exec_count + lessons) << 32) *
           0x9e3779b97f4a7c15;
}

/* A description is often on a page that ghc has never touched, and that cannot be read here. */
static __always_inline enum ghc_kind kind_of_constructor(struct compiler_search *search, __u64 info, __s32 description,
                                                         __u32 pointers)
{
    __u64 mark = ghc_constructor_mark(info, description, pointers);
    for (__u32 i = 0; i < TAUGHT_PROBES; i++) {
        __u64 taught = taught_constructors[ghc_taught_index(mark, i)];
        if (taught >> 8 == mark)
            return taught & 0xff;
    }
    if (bpf_probe_read_user_str(search->description, sizeof(search->description), (const void *)info + description) < 0)
        return GHC_OTHER;
    return ghc_kind_of_description(search->description);
}

/* The kind in the low byte, and above it the number of pointers; or -1 if the table cannot be read yet. */
__noinline int describe_table(__u32 slot, __u64 info)
{
    struct scratch *scratch = scratch_at(slot);
    struct {
        __s32 description, padding;
        __u32 pointers, others, type;
    } table;
    if (!scratch || !read_user(&table, sizeof(table), info + RTS_INFO_EXTRA))
        return -1;
    if (table.type >= CLOSURE_CONSTR_FIRST && table.type <= CLOSURE_CONSTR_LAST)
        return MIN(table.pointers, MOST_FIELDS) << 8 |
               kind_of_constructor(&scratch->state.compiler, info, table.description, table.pointers);
    if (table.type == CLOSURE_IND || table.type == CLOSURE_IND_STATIC || table.type == CLOSURE_BLACKHOLE)
        return GHC_INDIRECTION;
    if (table.type == CLOSURE_MVAR_CLEAN || table.type == CLOSURE_MVAR_DIRTY)
        return GHC_MVAR;
    return table.type == CLOSURE_THUNK_OF_ONE_POINTER ? GHC_THUNK_OF_ONE
           : table.type == CLOSURE_ARR_WORDS          ? GHC_BYTES
                                                      : GHC_OTHER;
}

/* Makes what `pointer` leads to the current object, and gives its kind. */
__noinline int enter_object(__u32 slot, __u64 pointer, __u32 through_thunks)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return GHC_OTHER;
    struct compiler_search *search = &scratch->state.compiler;
    for (int i = 0; i < 3; i++) {
        pointer &= ~(__u64)RTS_POINTER_TAG_MASK;
        if (!read_user(search->words, sizeof(search->words), pointer) || search->words[0] % 8)
            break;
        __u64 key = mix_with_process(scratch, search->words[0]);
        __u64 *place = &known_constructors[(key >> 52) % KNOWN_CONSTRUCTORS], known = *place;
        if ((known ^ key) >> 16) {
            int described = describe_table(slot, search->words[0]);
            if (described < 0)
                break;
            *place = known = key >> 16 << 16 | described;
        }
        __u8 kind = known;
        if (kind == GHC_INDIRECTION) {
            pointer = search->words[1];
        } else if (kind == GHC_THUNK_OF_ONE && through_thunks) {
            pointer = search->words[1 + RTS_THUNK_PAYLOAD];
        } else {
            search->object = pointer;
            search->pointers = (__u8)(known >> 8);
            return kind;
        }
    }
    return GHC_OTHER;
}

static __always_inline bool is_among(__u32 kind, __u32 kinds)
{
    return kinds >> (kind & 31) & 1;
}

/* Goes from the current object to a field of one of these kinds, and gives that kind; or GHC_OTHER. */
__noinline int enter_field(__u32 slot, __u32 wanted, __u32 through_thunks)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return GHC_OTHER;
    struct compiler_search *search = &scratch->state.compiler;
    __u64 fields = search->object + 8, count = search->pointers, pointer;
    __u8 *likely = &likely_fields[(mix_with_process(scratch, search->words[0] + wanted) >> 52) % KNOWN_FIELDS];
    __u64 index = *likely;
    PIN(index);
    if (index >= count)
        index = 0;
    if (index < OBJECT_HEAD_WORDS - 1)
        pointer = search->words[1 + index];
    else if (!read_user(&pointer, sizeof(pointer), fields + index * 8))
        return GHC_OTHER;
    int kind = count ? enter_object(slot, pointer, through_thunks) : GHC_OTHER;
    if (is_among(kind, wanted))
        return kind;
    __u64 bytes = count * 8;
    PIN(bytes);
    if (bytes > sizeof(search->fields) || !read_user(search->fields, bytes, fields))
        return GHC_OTHER;
    for (__u64 i = 0; i < MOST_FIELDS && i < count; i++) {
        kind = enter_object(slot, search->fields[i], through_thunks);
        if (is_among(kind, wanted)) {
            *likely = i;
            return kind;
        }
    }
    return GHC_OTHER;
}

/* What an object holds on the way to a span. */
static __always_inline __u32 towards_span(__u32 kind)
{
    static const __u32 next[32] = {
        [GHC_CONSTRAINT] = GHC(CONSTRAINT) | GHC(EVIDENCE),
        [GHC_EVIDENCE] = GHC(CONSTRAINT_PLACE),
        [GHC_CONSTRAINT_PLACE] = GHC(LOCAL_ENVIRONMENT) | GHC(CONTEXT),
        [GHC_ENVIRONMENT] = GHC(LOCAL_ENVIRONMENT),
        [GHC_LOCAL_ENVIRONMENT] = GHC(CONTEXT) | GHC(SPAN),
        [GHC_CONTEXT] = GHC(SPAN),
        [GHC_ID] = GHC(NAME),
        [GHC_SYNTAX_PLACE] = GHC(KNOWN_SPAN),
        [GHC_NAME] = GHC(KNOWN_SPAN),
        [GHC_KNOWN_SPAN] = GHC(SPAN),
    };
    return next[kind & 31];
}

/* Goes from the current object, of this kind, to its place in the source. */
static __always_inline bool enter_span(__u32 slot, __u32 kind)
{
    /* From 9.8 a constraint's place is a thunk that holds only the environment. */
    for (int i = 0; i < MOST_STEPS && towards_span(kind); i++)
        kind = enter_field(slot, towards_span(kind), kind == GHC_CONSTRAINT_PLACE);
    return kind == GHC_SPAN;
}
