/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/*
 * Reading what ghc is working on, from the objects that its frames hold. They move at the next collection, so they are
 * read now. A frame's slots are examined the first times that it is met; after that only those that held something are.
 * Which frames are to be believed is decided in userspace, which has their names.
 */
#pragma once

#include "bpf/compiler_objects.bpf.h"
#include "bpf/thread.bpf.h"

enum {
    KNOWN_FRAMES = 16384,
    LOOKS_AT_A_FRAME = 2, /* a slot may hold a thunk the first time */
    SLOTS_LEARNT_A_SAMPLE = 192,
    MOST_SLOTS = 58, /* as a small bitmap has */
    STEPS_A_CALL = 16,
    INNER_CALLS = 12,
    MOST_CALLS = 256,
    NEW_FRAME = 1,      /* a flag on an offset */
    OUTER_BYTES = 6144, /* of a deep stack, only these are searched after its top */
    WAITER_BYTES = 4096,
    MVAR_QUEUE_THREAD = 16,
};

/* A race can leave a mixture of two frames here. That is harmless, as what a slot holds is checked at each use. */
struct known_frame {
    __u32 key;
    __u16 words; /* with its header; 0 if this is no frame */
    __u8 looks;
    __u8 roles; /* a bit for each enum slot_role */
    __u8 slots[MOST_SLOT_ROLES];
};
_Static_assert((int)SLOT_ROLE_COUNT <= MOST_SLOT_ROLES, "each has a bit");

static struct known_frame known_frames[KNOWN_FRAMES];

static __always_inline struct known_frame *frame_entry(__u64 key)
{
    return &known_frames[(key >> 50) % KNOWN_FRAMES];
}

/* The role that an object gives its slot, or SLOT_ROLE_COUNT. */
static __always_inline __u32 role_of(__u32 slot, __u64 pointer)
{
    int kind = enter_object(slot, pointer, false);
    if (kind == GHC_FAMILY || (kind == GHC_TYPE_CONSTRUCTOR && enter_field(slot, GHC(FAMILY), false)))
        return SLOT_FAMILY;
    if (is_among(kind, GHC(CONSTRAINT) | GHC(EVIDENCE) | GHC(CONSTRAINT_PLACE)))
        return SLOT_CONSTRAINT;
    if (is_among(kind, GHC(ENVIRONMENT) | GHC(LOCAL_ENVIRONMENT)))
        return SLOT_ENVIRONMENT;
    /* The zonker of 9.6 holds no binder, only the places of the syntax that it is inside. */
    if (is_among(kind, GHC(ID) | GHC(SYNTAX_PLACE)))
        return SLOT_BINDER;
    return kind == GHC_MODULE_RECORD ? SLOT_MODULE_RECORD
           : kind == GHC_MODULE      ? SLOT_MODULE
           : kind == GHC_MVAR        ? SLOT_MVAR
                                     : SLOT_ROLE_COUNT;
}

__noinline int learn_slot(__u32 slot, __u64 key, __u64 pointer, __u32 index)
{
    struct known_frame *frame = frame_entry(key);
    __u32 role = role_of(slot, pointer);
    if (role < SLOT_ROLE_COUNT && !(frame->roles >> role & 1)) {
        frame->slots[role & 7] = index;
        frame->roles |= 1 << role;
    }
    return 0;
}

/* Running code may be writing over its top frame. */
static __always_inline bool may_learn_slots(const struct compiler_search *search, __u64 at)
{
    return at != search->top && search->slots_learnt < SLOTS_LEARNT_A_SAMPLE;
}

__noinline int learn_frame(__u32 slot, __u64 at)
{
    struct scratch *scratch = scratch_at(slot);
    const __u64 *words = scratch ? record_words(scratch, at) : NULL;
    if (!words)
        return 0;
    struct compiler_search *search = &scratch->state.compiler;
    __u64 key = mix_with_process(scratch, words[0]);
    search->learnt_at = at;
    search->slots_learnt++;
    struct known_frame *frame = frame_entry(key);
    if (frame->key != (__u32)(key >> 18))
        *frame = (struct known_frame){.key = key >> 18};
    struct {
        __u64 layout, type;
    } table = {0, 0};
    read_user(&table, sizeof(table), words[0] + RTS_INFO_LAYOUT);
    __u64 count = table.layout & RTS_SMALL_BITMAP_SIZE_MASK, values = table.layout >> RTS_SMALL_BITMAP_SHIFT;
    __u32 type = table.type;
    if (type == CLOSURE_RET_BIG) {
        /* Its bitmap is out of reach until a collection has touched it. */
        if (!read_user(&table, sizeof(table), words[0] + (__s32)table.layout))
            return 0;
        count = table.layout;
        values = table.type;
    } else if (type != CLOSURE_RET_SMALL && type != CLOSURE_UPDATE_FRAME && type != CLOSURE_CATCH_FRAME) {
        frame->looks = LOOKS_AT_A_FRAME;
        return 0;
    }
    frame->words = count + 1;
    if (!may_learn_slots(search, at))
        return 0;
    frame->looks = MIN(frame->looks + 1, LOOKS_AT_A_FRAME);
    for (__u64 i = 0; i < MOST_SLOTS && i < count; i++) {
        if (!(values >> i & 1)) {
            search->slots_learnt++;
            learn_slot(slot, key, words[1 + i], i);
        }
    }
    return 0;
}

/* Older verifiers forget a check of an index that has since been through the stack, so it is masked where it is used.
 */
static __always_inline struct candidates *candidates_of(struct scratch *scratch, __u64 role)
{
    PIN(role);
    return &scratch->state.compiler.candidates[role % MOST_SLOT_ROLES];
}

/* For the first roles the innermost candidates are kept, and for the others the outermost. */
static __always_inline void add_candidate(struct compiler_search *search, __u32 role, __u64 pointer, __u64 frame)
{
    struct candidates *list = &search->candidates[role];
    __u32 count = list->count;
    if (count && list->items[(count - 1) % KEPT_CANDIDATES].pointer == pointer) {
        if (role < SLOT_FIRST_OUTER)
            return;
        count--;
    }
    list->items[count % KEPT_CANDIDATES] = (struct candidate_object){pointer, frame};
    list->count = count + 1;
    if (role < SLOT_FIRST_OUTER && list->count == KEPT_CANDIDATES)
        search->wanted_roles &= ~(1 << role);
}

__noinline int take_candidates(__u32 slot, __u64 at, __u64 key)
{
    struct scratch *scratch = scratch_at(slot);
    const __u64 *words = scratch ? record_words(scratch, at) : NULL;
    if (!words)
        return 0;
    const struct known_frame *frame = frame_entry(key);
    __u32 roles = frame->roles & scratch->state.compiler.wanted_roles;
#pragma unroll
    for (__u32 role = 0; role < SLOT_ROLE_COUNT; role++)
        if (roles >> role & 1)
            add_candidate(&scratch->state.compiler, role, words[1 + frame->slots[role]], words[0]);
    return 0;
}

/*
 * Steps over some frames of the record, or single words where there is no frame. Gives where it has got to. A new frame
 * is left to the caller, as learning it from here would make a longer chain of calls than older kernels allow.
 */
__noinline int search_frames(__u32 slot, __u32 start, __u32 end)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return end;
    struct compiler_search *search = &scratch->state.compiler;
    __u64 at = start;
    for (int i = 0; i < STEPS_A_CALL && at < end; i++) {
        const __u64 *words = record_words(scratch, at);
        if (!words)
            return end;
        __u64 info = words[0], length = 1;
        bool in_heap = !((info ^ scratch->state.chunk_end) >> (RTS_HEAP_ADDRESS_BITS - 5));
        if (info % 8 == 0 && !in_heap && info >> 22 && !(info >> 47)) {
            __u64 key = mix_with_process(scratch, info);
            const struct known_frame *frame = frame_entry(key);
            bool wants_look = frame->looks < LOOKS_AT_A_FRAME || at == search->looked_at_again;
            if ((frame->key != (__u32)(key >> 18) || (wants_look && may_learn_slots(search, at))) &&
                at != search->learnt_at)
                return at | NEW_FRAME;
            if (frame->roles & search->wanted_roles)
                take_candidates(slot, at, key);
            length = MAX(frame->words, 1);
        }
        at += length * 8;
    }
    return at;
}

/* The sections' own headers lie among the frames, and are stepped over like any other word that is no frame. */
__noinline int search_stack(__u32 slot, __u32 at, __u32 end, __u32 roles)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return 0;
    struct compiler_search *search = &scratch->state.compiler;
    search->wanted_roles = roles;
    search->slots_learnt = 0;
    search->top = at + sizeof(struct section_header);
    /* So that a slot which seldom holds anything is found in the end. */
    search->looked_at_again = at + (scratch->header.time_ns >> 4) % 512 * 8;
#pragma unroll
    for (int role = 0; role < SLOT_ROLE_COUNT; role++)
        search->candidates[role].count = 0;
    search->learnt_at = 0;
    search->inner_calls_left = INNER_CALLS;
    for (int i = 0; i < MOST_CALLS && at < end; i++) {
        at = search_frames(slot, at, end);
        if (at & NEW_FRAME)
            learn_frame(slot, at -= NEW_FRAME);
        else if (!--search->inner_calls_left && at + OUTER_BYTES < end)
            at = end - OUTER_BYTES;
    }
    return 0;
}

/* Adds the current object, a FastString, with the span that was met last. */
__noinline int add_clue(__u32 slot, __u32 kind, __u64 frame)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch || !enter_field(slot, GHC(BYTES), false))
        return false;
    struct compiler_search *search = &scratch->state.compiler;
    struct section_header *section = section_begin(scratch, sizeof(struct clue_span) + CLUE_MAX_TEXT_BYTES);
    __u64 bytes = search->words[1 + RTS_ARRAY_COUNT];
    PIN(bytes);
    if (!section || bytes > CLUE_MAX_TEXT_BYTES)
        return false;
    struct clue_span *span = (void *)(section + 1);
    *span = search->span;
    if (!read_user(span + 1, bytes, search->object + 8 + 8 * RTS_SMALL_ARRAY_ELEMENTS))
        return false;
    section_commit(scratch, section, SECTION_CLUE, kind | search->clue_flags, frame, sizeof(*span) + bytes);
    return true;
}

static __always_inline struct known_module *module_entry(struct compiler_search *search)
{
    __u64 index = (search->module.module_fields[0] ^ search->module.module_fields[1]) * 0x9e3779b97f4a7c15 >> 32;
    PIN(index);
    return &search->modules[index % KNOWN_MODULES];
}

/* Most samples are of the same module as the one before, and its names take seven reads. */
__noinline int add_known_module(__u32 slot, __u32 clue, __u64 frame)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return false;
    struct compiler_search *search = &scratch->state.compiler;
    const struct known_module *known = module_entry(search);
    struct section_header *name = section_begin(scratch, sizeof(known->sections));
    if (!name || !same_words(&known->key, &search->module, sizeof(known->key)))
        return false;
    __builtin_memcpy(name, known->sections, sizeof(known->sections));
    struct section_header *unit = (void *)((__u64 *)name + known->unit_at_word % 64);
    name->detail = clue | search->clue_flags;
    unit->detail = CLUE_UNIT | search->clue_flags;
    name->address = unit->address = frame;
    scratch->header.bytes += known->words * 8;
    return true;
}

/* Keeps the record's last two sections, which start at these offsets. */
__noinline int remember_module(__u32 slot, __u32 name_at, __u32 unit_at)
{
    struct scratch *scratch = scratch_at(slot);
    const __u64 *sections = scratch ? record_words(scratch, name_at) : NULL;
    if (!sections || scratch->header.bytes - name_at > KNOWN_MODULE_WORDS * 8)
        return 0;
    struct known_module *known = module_entry(&scratch->state.compiler);
    known->key = scratch->state.compiler.module;
    known->words = (scratch->header.bytes - name_at) / 8;
    known->unit_at_word = (unit_at - name_at) / 8;
    __builtin_memcpy(known->sections, sections, sizeof(known->sections));
    return 0;
}

static __always_inline bool add_module(__u32 slot, struct scratch *scratch, __u32 clue, __u32 kind, __u64 frame)
{
    struct compiler_search *search = &scratch->state.compiler;
    if (kind == GHC_ENVIRONMENT)
        kind = enter_field(slot, GHC(MODULE_RECORD), false);
    if (kind == GHC_MODULE_RECORD)
        kind = enter_field(slot, GHC(MODULE), false);
    __u64 module = search->object;
    search->module.process = mix_with_process(scratch, scratch->header.key.start_ns);
    __builtin_memcpy(search->module.module_fields, search->words + 1, sizeof(search->module.module_fields));
    if (kind != GHC_MODULE || !enter_field(slot, GHC(STRING), false))
        return false;
    __builtin_memcpy(search->module.name_fields, search->words + 1, sizeof(search->module.name_fields));
    if (add_known_module(slot, clue, frame))
        return true;
    __u32 name_at = scratch->header.bytes;
    if (!add_clue(slot, clue, frame))
        return false;
    __u32 unit_at = scratch->header.bytes;
    if (enter_object(slot, module, false) == GHC_MODULE && enter_field(slot, GHC(UNIT), false) &&
        enter_field(slot, GHC(STRING), false) && add_clue(slot, CLUE_UNIT, frame))
        remember_module(slot, name_at, unit_at);
    return true;
}

/* In some versions the type constructor is the family, and in others it holds it. */
static __always_inline bool add_family(__u32 slot, struct compiler_search *search, __u32 kind, __u64 frame)
{
    __u64 constructor = search->object;
    if (kind != GHC_FAMILY && (kind != GHC_TYPE_CONSTRUCTOR || !enter_field(slot, GHC(FAMILY), false) ||
                               !enter_object(slot, constructor, false)))
        return false;
    return enter_field(slot, GHC(NAME), false) && enter_field(slot, GHC(OCCURRENCE), false) &&
           enter_field(slot, GHC(STRING), false) && add_clue(slot, CLUE_FAMILY, frame);
}

/* False for the place that was added last. */
static __always_inline bool add_place(__u32 slot, struct compiler_search *search, __u32 clue, __u32 kind, __u64 frame)
{
    if (!enter_span(slot, kind) || search->pointers != 1 || same_words(search->words + 2, &search->span, 32))
        return false;
    __builtin_memcpy(&search->span, search->words + 2, sizeof(search->span));
    return enter_field(slot, GHC(STRING), false) && add_clue(slot, clue, frame);
}

__noinline int try_candidate(__u32 slot, __u32 clue, __u64 pointer, __u64 frame)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return false;
    struct compiler_search *search = &scratch->state.compiler;
    __u32 kind = enter_object(slot, pointer, false);
    if (clue == CLUE_FAMILY)
        return add_family(slot, search, kind, frame);
    /* A frame of polymorphic code holds other things at other times. */
    __u32 suited = clue == CLUE_MODULE        ? GHC(MODULE_RECORD) | GHC(ENVIRONMENT)
                   : clue == CLUE_ANY_MODULE  ? GHC(MODULE)
                   : clue == CLUE_CONSTRAINT  ? GHC(CONSTRAINT) | GHC(EVIDENCE) | GHC(CONSTRAINT_PLACE)
                   : clue == CLUE_ENVIRONMENT ? GHC(ENVIRONMENT) | GHC(LOCAL_ENVIRONMENT)
                                              : GHC(ID) | GHC(SYNTAX_PLACE);
    if (!is_among(kind, suited))
        return false;
    return clue <= CLUE_ANY_MODULE ? add_module(slot, scratch, clue, kind, frame)
                                   : add_place(slot, search, clue, kind, frame);
}

/* Adds up to `most` clues from the candidates of one role, and gives how many. */
__noinline int try_candidates(__u32 slot, __u32 role, __u32 clue, __u32 most)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return 0;
    const struct candidates *list = candidates_of(scratch, role);
    /* Under a binder that has no place lie locals, which may have been inlined from any other declaration. */
    __u32 added = 0, tries = role == SLOT_BINDER ? MIN(list->count, 1) : list->count;
    for (__u32 i = 0; i < KEPT_CANDIDATES && i < tries && added < most; i++) {
        const struct candidate_object *candidate =
            &list->items[(role < SLOT_FIRST_OUTER ? i : list->count - 1 - i) % KEPT_CANDIDATES];
        added += try_candidate(slot, clue, candidate->pointer, candidate->frame);
    }
    return added;
}

/* Most roles have no candidate, and a call is dear where the kernel guards returns. */
static __always_inline int add_clues(__u32 slot, const struct compiler_search *search, __u32 role, __u32 clue,
                                     __u32 most)
{
    return search->candidates[role].count ? try_candidates(slot, role, clue, most) : 0;
}

/*
 * ghc runs a splice on a thread of its own, which holds only the MVar that the compiling thread is waiting on. Copies
 * the top of that thread's stack to just after the record, and gives its length.
 */
__noinline int copy_waiter(__u32 slot)
{
    struct scratch *scratch = scratch_at(slot);
    if (!scratch)
        return false;
    struct scratch_state *state = &scratch->state;
    struct compiler_search *search = &state->compiler;
    const struct candidates *list = &search->candidates[SLOT_MVAR];
    __u64 tso;
    if (!list->count ||
        enter_object(slot, list->items[(list->count - 1) % KEPT_CANDIDATES].pointer, false) != GHC_MVAR ||
        !read_user(&tso, sizeof(tso), search->words[1] + MVAR_QUEUE_THREAD) || !enter_thread(slot, state, tso))
        return false;
    __u64 bytes = MIN(state->chunk_end - state->chunk_saved_sp, WAITER_BYTES);
    PIN(bytes);
    void *copy = section_begin(scratch, WAITER_BYTES);
    return copy && bytes <= WAITER_BYTES && read_user(copy, bytes, state->chunk_saved_sp) ? bytes : 0;
}

/* Adds the clues of the first thread in the record. It costs the stack nothing if it fails. */
static __always_inline void add_compiler_clues(__u32 slot, struct scratch *scratch)
{
    struct compiler_search *search = &scratch->state.compiler;
    if (!search->stack_end || scratch->state.facts.layout.header_bytes != RTS_PLAIN_HEADER_BYTES)
        return;
    search->clue_flags = 0;
    search->span.line = 0;
    /* Above an unknown Sp lie frames that have returned. */
    search_stack(slot, search->stack_start, search->stack_end, search->sp_is_known ? ~0U : ~0U << SLOT_FIRST_OUTER);
    if (!add_clues(slot, search, SLOT_MODULE_RECORD, CLUE_MODULE, 1)) {
        add_clues(slot, search, SLOT_MODULE, CLUE_ANY_MODULE, 3);
        __u32 bytes = copy_waiter(slot);
        if (bytes) {
            search->clue_flags = CLUE_OF_WAITER;
            search_stack(slot, scratch->header.bytes, scratch->header.bytes + bytes, ~0U);
        }
        if (!bytes || !add_clues(slot, search, SLOT_MODULE_RECORD, CLUE_MODULE, 1))
            add_clues(slot, search, SLOT_ENVIRONMENT, CLUE_MODULE, 1);
    }
    add_clues(slot, search, SLOT_FAMILY, CLUE_FAMILY, 1);
    if (!add_clues(slot, search, SLOT_CONSTRAINT, CLUE_CONSTRAINT, 1)) {
        add_clues(slot, search, SLOT_ENVIRONMENT, CLUE_ENVIRONMENT, 2);
        add_clues(slot, search, SLOT_BINDER, CLUE_BINDER, 1);
    }
}
