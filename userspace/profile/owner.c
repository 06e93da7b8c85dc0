#include "userspace/profile/owner.h"

#include "bpf/layout.h"

enum trait {
    TRAIT_OWN = 1,
    TRAIT_LIBRARY = 2,
    TRAIT_UPDATE = 4,      /* the frame under a thunk that is being evaluated */
    TRAIT_COMMONPLACE = 8, /* other libraries call it too, so a call in the user's code says nothing */
};

bool owner_name_matches(const char *own_name, const struct name *name)
{
    const char *package = name->package + (*name->package == '~'), *module = name->module + (*name->module == '~');
    size_t length = strlen(own_name);
    return name->kind == NAME_HASKELL && (!strcmp(own_name, package) || (!strncmp(own_name, module, length) &&
                                                                         (!module[length] || module[length] == '.')));
}

bool owner_finder_is_own(const struct owner_finder *finder, const struct name *name)
{
    bool asked = finder->own_names->count;
    const char *const *names = asked ? finder->own_names->items : finder->profile->own_names.items;
    size_t count = asked ? finder->own_names->count : finder->profile->own_names.count;
    for (size_t i = 0; i < count; i++)
        if (owner_name_matches(names[i], name))
            return true;
    return !count && name->flags & NAME_OWN;
}

static bool is_commonplace(const struct name *name)
{
    /* A method is called through its dictionary, by code that never names it. */
    if (strstr(name->raw, "$f") || strstr(name->raw, "$c"))
        return true;
    const char *module = name->module;
    static const char *const modules[] = {"Base", "CString", "Classes", "Enum", "List", "Num", "Real", "Show", "Types"};
    if (strncmp(module, "GHC.", 4) != 0)
        return false;
    module += strncmp(module, "GHC.Internal.", 13) ? 4 : 13;
    for (size_t i = 0; i < ARRAY_LENGTH(modules); i++)
        if (!strcmp(module, modules[i]))
            return true;
    return false;
}

/* In a module with debug data, that is the mark of library code which GHC copied there, as it does a monad's methods.
 */
static bool lacks_its_line(const struct name *name)
{
    return !name->line && (name->evidence == EVIDENCE_DWARF || name->evidence == EVIDENCE_IPE);
}

/* A method that was not written here, or a copy that has no one user, is no function of the user's. */
static bool is_library_copy(const struct name *name)
{
    return lacks_its_line(name) && !name->function_line &&
           (strchr(name->function, '{') || strstr(name->function, " copy of "));
}

static uint8_t traits_of(const struct owner_finder *finder, const struct name *name)
{
    if (name->kind != NAME_HASKELL)
        return name->kind == NAME_RTS && strstr(name->raw, "upd_frame") ? TRAIT_UPDATE : 0;
    if (is_library_copy(name))
        return TRAIT_LIBRARY | TRAIT_COMMONPLACE;
    return owner_finder_is_own(finder, name) ? TRAIT_OWN
                                             : TRAIT_LIBRARY | (is_commonplace(name) ? TRAIT_COMMONPLACE : 0);
}

bool owner_finder_has_own_code(struct owner_finder *finder)
{
    const struct profile *profile = finder->profile;
    if (finder->location_generation != profile->location_generation ||
        finder->recorded_names != profile->own_names.count) {
        owner_finder_deinit(finder);
        finder->location_generation = profile->location_generation;
        finder->recorded_names = profile->own_names.count;
    }
    while (finder->traits.count < profile->locations.count) {
        uint8_t traits = traits_of(finder, &profile->locations.items[finder->traits.count].name);
        VEC_PUSH(&finder->traits, traits);
        finder->any_own |= traits & TRAIT_OWN;
    }
    return finder->any_own;
}

static uint32_t own_user_of(const struct owner_finder *finder, uint32_t location)
{
    uint32_t user = profile_own_user(finder->profile, location);
    return user != RECORDING_NONE && finder->traits.items[user] & TRAIT_OWN ? user : RECORDING_NONE;
}

/* In `map name users` the work is not that of `name`, but of the function that passed it. */
static uint32_t owner_of_closure(const struct owner_finder *finder, uint32_t location)
{
    if (!(finder->traits.items[location] & TRAIT_OWN))
        return RECORDING_NONE;
    const struct name *name = &finder->profile->locations.items[location].name;
    if (name->closure_type != CLOSURE_FUN_STATIC)
        return location;
    return lacks_its_line(name) ? RECORDING_NONE : own_user_of(finder, location);
}

/* The frames of one library module that call one another all work for the same owner. */
static struct owner infer(const struct owner_finder *finder, const uint32_t *stack, uint32_t start, uint32_t frame,
                          uint32_t location)
{
    const struct recording_location *locations = finder->profile->locations.items;
    const char *module = locations[stack[frame]].name.module;
    for (uint32_t i = frame; i-- > start && !(finder->traits.items[stack[i]] & TRAIT_OWN);) {
        if (!(finder->traits.items[stack[i]] & TRAIT_LIBRARY))
            continue;
        if (locations[stack[i]].name.module != module)
            break;
        frame = i;
    }
    return (struct owner){location, frame, true};
}

static uint32_t function_of(struct owner_finder *finder, uint32_t location)
{
    uint64_t *id = map_upsert(&finder->functions, location, NULL);
    if (!*id) {
        struct name name = name_as_inlined(&finder->profile->locations.items[location].name);
        SCOPED_FREE char *function = name_top_level(&name);
        *id = strings_intern(&finder->function_names, function + (*function == '~'));
    }
    return (uint32_t)*id;
}

/*
 * In `xs ++ ys`, ys is still the thunk that the caller made. What is left of xs, and what that holds, is the work of
 * whoever produces that list, and only feeds the library.
 */
static uint32_t owner_of_held(struct owner_finder *finder, const struct held_closure *held, uint32_t count,
                              uint32_t index)
{
    uint32_t first = owner_of_closure(finder, held[index].location);
    if (first == RECORDING_NONE || !index)
        return first;
    const char *holder = finder->profile->locations.items[held[index - 1].location].name.function;
    if (strcmp(holder, "GHC.Base.++") != 0 && strcmp(holder, "GHC.Internal.Base.++") != 0)
        return first;
    for (uint32_t i = index + 1; i < count && held[i].frame == held[index - 1].frame; i++) {
        uint32_t next = owner_of_closure(finder, held[i].location);
        if (next == RECORDING_NONE)
            break;
        if (function_of(finder, next) != function_of(finder, first))
            return next;
    }
    return first;
}

/* One procedure may hold several functions that were inlined. With IPE, a frame knows which of them made the call. */
static bool is_same_code(struct owner_finder *finder, uint32_t first, uint32_t second)
{
    const struct recording_location *left = &finder->profile->locations.items[first],
                                    *right = &finder->profile->locations.items[second];
    return (right->name.evidence == EVIDENCE_IPE && left->file == right->file &&
            left->name.procedure_address == right->name.procedure_address) ||
           function_of(finder, first) == function_of(finder, second);
}

/*
 * Whether the thunk at frame `entered` is forced by its own package, which then most likely built it too. The functions
 * of base are an exception, as it is the user who chains them.
 */
static bool is_forced_by_its_package(const struct owner_finder *finder, const uint32_t *stack, uint32_t start,
                                     uint32_t entered)
{
    const struct recording_location *locations = finder->profile->locations.items;
    const char *package = locations[stack[entered]].name.package;
    uint32_t frame = entered;
    while (frame > start && !(finder->traits.items[stack[frame - 1]] & (TRAIT_OWN | TRAIT_LIBRARY)))
        frame--;
    return frame > start && finder->traits.items[stack[frame - 1]] & TRAIT_LIBRARY &&
           locations[stack[frame - 1]].name.package == package && strcmp(package, "base") != 0 &&
           strcmp(package, "ghc-internal") != 0;
}

/* IPE says which inlined function made a call. DWARF gives only the line of the code that follows it. */
static struct owner owner_of_frame(const struct owner_finder *finder, const struct profile_sample *sample,
                                   const uint32_t *stack, uint32_t frame)
{
    const struct name *name = &finder->profile->locations.items[stack[frame]].name;
    bool by_inlined = *name->inlined && name->evidence == EVIDENCE_IPE && frame + 1 < sample->depth;
    return (struct owner){stack[frame], frame + by_inlined, by_inlined};
}

static struct owner find_nearest(struct owner_finder *finder, const struct profile_sample *sample,
                                 const uint32_t *stack, uint32_t start)
{
    const struct held_closure *held = profile_held_closures(finder->profile, sample);
    uint32_t next_held = 0;
    uint32_t entered = RECORDING_NONE; /* the outermost library frame since the latest update */
    for (uint32_t frame = sample->depth; frame-- > start;) {
        uint8_t traits = finder->traits.items[stack[frame]];
        /* Below an update, the frames only forced a thunk. Below a tail call, they only wait for the result. Either way
         * the library was entered by whoever calls that function. */
        uint32_t caller = traits & (TRAIT_OWN | TRAIT_UPDATE) && entered != RECORDING_NONE
                              ? own_user_of(finder, stack[entered])
                              : RECORDING_NONE;
        if (traits & TRAIT_OWN && caller == RECORDING_NONE)
            return owner_of_frame(finder, sample, stack, frame);
        for (; next_held < sample->held_count && held[next_held].frame >= frame && !(traits & TRAIT_OWN); next_held++) {
            uint32_t location = owner_of_held(finder, held, sample->held_count, next_held);
            if (location != RECORDING_NONE)
                return infer(finder, stack, start, frame, location);
        }
        if (caller != RECORDING_NONE && !is_forced_by_its_package(finder, stack, start, entered))
            return infer(finder, stack, start, entered, caller);
        /* In a heap nothing calls anything, so there is no caller to infer. */
        if (traits & (TRAIT_LIBRARY | TRAIT_UPDATE) && sample->event != EVENT_LIVE)
            entered = traits == TRAIT_LIBRARY ? frame : RECORDING_NONE;
    }
    return (struct owner){.location = RECORDING_NONE};
}

struct owner owner_find(struct owner_finder *finder, const struct profile_sample *sample, const uint32_t *stack,
                        uint32_t start)
{
    if (!owner_finder_has_own_code(finder))
        return (struct owner){.location = RECORDING_NONE};
    struct owner owner = find_nearest(finder, sample, stack, start);
    /* If the nearest frame of the user's is the same function's, nothing more needs to be inferred. */
    for (uint32_t frame = owner.frame; owner.inferred && frame-- > start;) {
        if (!(finder->traits.items[stack[frame]] & TRAIT_OWN))
            continue;
        struct owner framed = owner_of_frame(finder, sample, stack, frame);
        bool hides_inlined = !framed.inferred && *finder->profile->locations.items[stack[frame]].name.inlined;
        return !hides_inlined && is_same_code(finder, owner.location, stack[frame]) ? framed : owner;
    }
    return owner;
}

void owner_finder_deinit(struct owner_finder *finder)
{
    VEC_DEINIT(&finder->traits);
    map_deinit(&finder->functions);
    strings_deinit(&finder->function_names);
}
