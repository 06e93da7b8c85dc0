#include "symbolize/names/own_name.h"

#include "symbolize/names/definitions.h"
#include "symbolize/names/instances.h"
#include "symbolize/names/methods.h"
#include "symbolize/names/references.h"
#include "symbolize/names/referrer_search.h"

#include <ctype.h>

struct kept_candidate {
    uint32_t path;    /* in the region's strings */
    uint8_t standing; /* enum standing */
};

/*
 * `alone` is read without asking for any other procedure's name, and `whole` asks only for those. So no name waits on
 * itself, and none depends on which was asked for first.
 */
struct own_name {
    struct kept_candidate alone, whole;
};

static struct name_candidate name_alone(struct region *region, uint32_t procedure);

static struct name_candidate candidate_of_binding(struct region *region, const char *name, size_t length,
                                                  enum standing standing)
{
    char binding[NAME_CHARS], path[NAME_CHARS];
    name_copy(binding, name, length);
    if (binder_is_dictionary(binding))
        binding[2 + instances_length(region, binding + 2)] = 0;
    path_of_binding(binding, path);
    return candidate_of(region, path, standing);
}

static bool exports(struct region *region, const char *name)
{
    return definitions_exports(region, name, strlen(name));
}

static uint32_t worker_of(struct region *region, const char *name, size_t length)
{
    char binding[NAME_CHARS], worker[NAME_CHARS] = "$w";
    name_copy(binding, name, length);
    name_append(worker, binding);
    return definitions_export_procedure(region, worker, strlen(worker));
}

static bool refers(struct region *region, uint32_t referrer, uint32_t procedure)
{
    size_t count = 0;
    const uint32_t *referrers = procedure == NO_PROCEDURE ? NULL : references_to(region, procedure, &count);
    while (count--)
        if (referrers[count] == referrer)
            return true;
    return false;
}

static bool reaches(struct region *region, uint32_t referrer, uint32_t procedure)
{
    struct referrer_search search;
    for (referrer_search_start(&search, region, procedure); search.next < search.count;) {
        if (search.queue[search.next] == referrer)
            return true;
        referrer_search_expand(&search, search.queue[search.next++]);
    }
    return false;
}

/* A worker or a floated part takes its instance from the nearest referrer that is the same method. */
static void inherit_instance(struct region *region, uint32_t procedure, char path[NAME_CHARS])
{
    enum {
        MAX_ASKED = 64
    };
    struct referrer_search search;
    const char *found = NULL;
    for (referrer_search_start(&search, region, procedure); search.next < MIN(search.count, (uint32_t)MAX_ASKED);) {
        uint32_t referrer = search.queue[search.next++];
        struct name_candidate candidate = name_alone(region, referrer);
        bool same = candidate.path && path_same_name(candidate.path, path);
        if (same && candidate.path[path_name_length(candidate.path)] == '{') {
            if (found && strncmp(found, candidate.path, path_top_length(found)) != 0)
                return;
            found = candidate.path;
        } else if (!found && (same || !candidate.path || candidate.standing == STANDING_GUESSED)) {
            referrer_search_expand(&search, referrer);
        }
    }
    if (found) {
        size_t start = path_name_length(found) + 1;
        path_set_instance(path, found + start, path_top_length(found) - start - 1);
    }
}

static bool is_plain(const struct binder *binder)
{
    return !*binder->referrer && !binder_may_be_renamed(binder->name);
}

static bool is_defined(struct region *region, const char *path)
{
    return definitions_find(region, path).file;
}

/* A library's loops are inlined with their names, so a local name counts only if a source note has it too. */
static void add_noted_local(struct region *region, const char *name, char path[NAME_CHARS])
{
    size_t end = strlen(path);
    for (size_t length = strlen(name); length && length >= binder_length_without_number(name); length--) {
        path_add_local(path, name, length);
        if (is_defined(region, path))
            return;
        path[end] = 0;
    }
}

void own_name_add_local(struct region *region, uint32_t procedure, const struct debug_facts *facts,
                        const struct binder *binder, char path[NAME_CHARS])
{
    const char *name = binder->name;
    if (!closure_is_function(region->procedures.items[procedure].type) || facts->location.span.column <= 1 ||
        binder->method)
        return;
    if (facts->exported && !binder->prefixed) /* referrer_local; otherwise referrer2, which says nothing */
        name = strchr(name, '_') ? strrchr(name, '_') + 1 : "";
    add_noted_local(region, name, path);
}

static struct name_candidate name_from_label(struct region *region, uint32_t index, const struct debug_facts *facts,
                                             const struct binder *binder)
{
    /* The first source note can be that of a function which was inlined here. */
    if (!*binder->referrer && !path_same_name(facts->label, binder->name) && !binder_is_dictionary(binder->name) &&
        ((facts->exported && is_plain(binder) && exports(region, binder->name)) ||
         (!binder->specialised && !binder_is_generic(binder->name) &&
          definitions_find(region, binder->name).span.column == 1)))
        return candidate_of(region, binder->name, STANDING_NAMED);
    char path[NAME_CHARS];
    name_copy(path, facts->label, SIZE_MAX);
    own_name_add_local(region, index, facts, binder, path);
    return candidate_of(region, path, STANDING_NAMED);
}

/* For a binder whose own place in the source is known. The width of that place shows what GHC added to the name. */
static struct name_candidate name_from_place(struct region *region, const struct debug_facts *facts,
                                             const struct binder *binder)
{
    const struct source_span *span = &facts->location.span;
    const char *enclosing;
    char name[NAME_CHARS], path[NAME_CHARS];
    size_t bare = binder_length_without_number(binder->name), width = span->end_column - span->column + 1;
    name_copy(name, binder->name, bare == width ? bare : SIZE_MAX);
    bool written =
        !binder_may_be_renamed(name) || (width == strlen(name) && !name[bare]) || isupper((unsigned char)*name);
    bool within = definitions_name_at(region, span->line, &enclosing) == LINE_WITHIN;
    if (binder_is_dictionary(name))
        return candidate_of_binding(region, binder->name, SIZE_MAX, STANDING_NAMED);
    if (is_defined(region, name) && (!within || span->column == 1 || path_same_name(enclosing, name)))
        return candidate_of(region, name, STANDING_NAMED);
    if (written && facts->exported && !binder->prefixed && !*binder->referrer && !binder_is_invented(name))
        return candidate_of(region, name, STANDING_NAMED); /* a field, or an operator that is defined infix */
    if (within && !isupper((unsigned char)*name) && !isupper((unsigned char)*enclosing)) {
        name_copy(path, enclosing, SIZE_MAX);
        if (span->column != 1 && written && width == strlen(name))
            path_add_local(path, name, SIZE_MAX);
        return candidate_of(region, path, STANDING_NAMED);
    }
    if (binder_is_invented(name) || (span->column != 1 && binder_is_generic(name) && !facts->exported))
        return (struct name_candidate){NULL, STANDING_FLOATED};
    return written || width == strlen(name) ? candidate_of(region, name, written ? STANDING_NAMED : STANDING_GUESSED)
                                            : (struct name_candidate){NULL, STANDING_FLOATED};
}

/* referrer_local: a local function that the unfolding of an export mentions. */
static struct name_candidate name_local_of(struct region *region, const char *referrer, size_t length,
                                           const char *local)
{
    char binding[NAME_CHARS], path[NAME_CHARS];
    name_copy(binding, referrer, length);
    struct binder outer, inner;
    binder_parse(binding, &outer);
    binder_parse(local, &inner);
    if (binder_is_invented(inner.name) || binder_is_dictionary(inner.name) || outer.prefixed ||
        binder_is_dictionary(outer.name))
        return candidate_of_binding(region, outer.name, SIZE_MAX, STANDING_GUESSED);
    name_copy(path, outer.name, SIZE_MAX);
    add_noted_local(region, inner.name, path);
    return candidate_of(region, path, STANDING_NAMED);
}

static struct name_candidate name_after_referrer(struct region *region, const struct binder *binder)
{
    /* A specialisation of one of the module's own functions is that function. */
    for (size_t length = strlen(binder->name); length >= MAX(binder_length_without_number(binder->name), 1); length--)
        if (definitions_exports(region, binder->name, length))
            return candidate_of_binding(region, binder->name, length, STANDING_NAMED);
    if (binder_is_dictionary(binder->name))
        return candidate_of_binding(region, binder->name, SIZE_MAX, STANDING_GUESSED);
    struct name_candidate candidate = name_local_of(region, binder->referrer, SIZE_MAX, binder->name);
    if (!binder_is_generic(binder->name)) /* an imported or private function, which others may use too */
        candidate.standing = STANDING_GUESSED;
    return candidate;
}

/* An export that does nothing but jump to a procedure is that procedure under another type. */
static uint32_t only_alias(struct region *region, uint32_t procedure)
{
    size_t count;
    const uint32_t *referrers = references_to(region, procedure, &count);
    uint32_t alias = NO_PROCEDURE;
    for (size_t i = 0; i < count; i++) {
        if (references_alias_of(region, referrers[i]) != procedure)
            continue;
        if (alias != NO_PROCEDURE)
            return NO_PROCEDURE;
        alias = referrers[i];
    }
    return alias;
}

static bool counts_bits(struct region *region, const char *name, size_t length)
{
    unsigned long number = strtoul(name + length, NULL, 10);
    SCOPED_FREE char *previous = xasprintf("%.*s%lu", (int)length, name, number - 1);
    return number > 7 && !(number & (number - 1)) && !exports(region, previous);
}

/* Whether the procedure only jumps to one with the same letters and another number, as GHC's own parts never do. */
static bool wraps_own_series(struct region *region, uint32_t procedure, const char *name, size_t length)
{
    uint32_t target = references_alias_of(region, procedure);
    if (target == NO_PROCEDURE)
        return false;
    struct debug_facts facts;
    debug_facts_of_procedure(region, target, &facts);
    return binder_length_without_number(facts.binder) == length && !strncmp(facts.binder, name, length);
}

/* The export of the same letters and another number, from which this one's code is reached; or NO_PROCEDURE. */
static uint32_t series_referrer(struct region *region, uint32_t procedure, const char *name, size_t length,
                                char found[NAME_CHARS])
{
    uint32_t farthest = NO_PROCEDURE;
    struct referrer_search search;
    for (referrer_search_start(&search, region, procedure); search.next < search.count;) {
        uint32_t referrer = search.queue[search.next++];
        struct debug_facts facts;
        debug_facts_of_procedure(region, referrer, &facts);
        const char *other = facts.binder + (strncmp(facts.binder, "$w", 2) ? 0 : 2);
        bool member = facts.exported && binder_length_without_number(other) == length && !strncmp(other, name, length);
        if (member && strcmp(other, name) != 0) {
            name_copy(found, other, SIZE_MAX);
            farthest = referrer;
        }
        if (member || !facts.exported)
            referrer_search_expand(&search, referrer);
    }
    return farthest;
}

/*
 * foo2, where there is no foo. GHC replaces a number too, so that a part of http1 is http2. And the linker drops from
 * an executable the wrappers that nothing calls, which leaves bracket1 without bracket.
 */
static struct name_candidate name_without_base(struct region *region, uint32_t procedure, const char *name,
                                               size_t length)
{
    char other[NAME_CHARS];
    if (counts_bits(region, name, length) || wraps_own_series(region, procedure, name, length))
        return candidate_of(region, name, STANDING_NAMED);
    if (series_referrer(region, procedure, name, length, other) != NO_PROCEDURE && region->evidence->keeps_exports)
        return candidate_of(region, other, STANDING_GUESSED);
    if (region->evidence->keeps_exports)
        return candidate_of(region, name, references_from_data(region, procedure) ? STANDING_GUESSED : STANDING_NAMED);
    SCOPED_FREE char *first = xasprintf("%.*s1", (int)length, name);
    if (worker_of(region, first, SIZE_MAX) != NO_PROCEDURE && worker_of(region, name, length) == NO_PROCEDURE)
        return candidate_of(region, first, STANDING_GUESSED);
    return candidate_of_binding(region, name, length, STANDING_GUESSED);
}

/* foo2 is a nameless binding that the unfolding of foo mentions, unless the programmer wrote foo2. */
static struct name_candidate name_numbered(struct region *region, uint32_t procedure, const struct binder *binder)
{
    const char *name = binder->name;
    size_t length = binder_length_without_number(name);
    if (binder_is_dictionary(name))
        return candidate_of_binding(region, name, SIZE_MAX,
                                    instances_has(region, name + 2) ? STANDING_NAMED : STANDING_GUESSED);
    bool has_worker = binder->prefixed || worker_of(region, name, SIZE_MAX) != NO_PROCEDURE;
    if (name[length] == '0' || isupper((unsigned char)*name) || is_defined(region, name) ||
        (has_worker && exports(region, name)))
        return candidate_of(region, name, STANDING_NAMED);
    /* Of two workers of one name, the second is $wfoo1. */
    if (has_worker && (worker_of(region, name, length) != NO_PROCEDURE || definitions_exports(region, name, length)))
        return candidate_of_binding(region, name, length, STANDING_GUESSED);
    if (has_worker)
        return candidate_of(region, name, STANDING_NAMED);
    if (!definitions_exports(region, name, length))
        return name_without_base(region, procedure, name, length);
    uint32_t base = definitions_export_procedure(region, name, length);
    /* A module's own main and the one that the runtime starts have one name, and each has numbered parts. */
    if (base == NO_PROCEDURE || word_is_among(" main ", name, length) ||
        refers(region, procedure, worker_of(region, name, length)) || reaches(region, base, procedure))
        return candidate_of_binding(region, name, length, STANDING_GUESSED);
    /* Programmers count no further than zipWith7, except in bits, and their series do not start at 1. */
    unsigned long number = strtoul(name + length, NULL, 10);
    SCOPED_FREE char *first = xasprintf("%.*s1", (int)length, name);
    bool counted_by_ghc = number > 7 ? !counts_bits(region, name, length) : number > 1 && exports(region, first);
    counted_by_ghc |= region->procedures.items[procedure].type == CLOSURE_THUNK_STATIC; /* a floated constant */
    return counted_by_ghc || reaches(region, worker_of(region, name, length), procedure)
               ? candidate_of_binding(region, name, length, STANDING_GUESSED)
               : candidate_of(region, name, STANDING_NAMED);
}

static struct name_candidate name_export(struct region *region, uint32_t procedure, const struct binder *binder)
{
    const char *name = binder->name;
    struct binder outer;
    binder_parse(binder->referrer, &outer);
    /* $sgo8, and its own specialisation $sgo8_$s$sgo8, are loops that came with an imported function. */
    bool has_named_referrer = *binder->referrer && !(outer.prefixed && binder_is_generic(outer.name));
    if (!has_named_referrer && binder->prefixed && binder_is_generic(name) && !exports(region, name))
        return (struct name_candidate){NULL, STANDING_FLOATED};
    if (*binder->referrer)
        return name_after_referrer(region, binder);
    if (binder->specialised && !exports(region, name))
        return candidate_of_binding(region, name, binder_length_without_number(name), STANDING_GUESSED);
    if (is_plain(binder))
        return candidate_of_binding(region, name, SIZE_MAX, STANDING_NAMED);
    if (is_defined(region, name))
        return candidate_of(region, name, STANDING_NAMED);
    if (binder_is_dictionary(name) && strchr(name, '_') && !instances_has(region, name + 2))
        return candidate_of_binding(region, name, strcspn(name, "_"), STANDING_GUESSED);
    if (!binder->prefixed && worker_of(region, name, SIZE_MAX) == NO_PROCEDURE)
        for (size_t length = strlen(name) - 1; --length < NAME_CHARS && length;)
            if (name[length] == '_' &&
                (definitions_exports(region, name, length) ||
                 (!region->evidence->keeps_exports &&
                  word_is_among(" go ", name + length + 1, binder_length_without_number(name + length + 1)))))
                return name_local_of(region, name, length, name + length + 1);
    if (name[binder_length_without_number(name)])
        return name_numbered(region, procedure, binder);
    return candidate_of_binding(region, name, SIZE_MAX, STANDING_NAMED);
}

/* A private procedure without a label. */
static struct name_candidate name_private(struct region *region, const struct debug_facts *facts,
                                          const struct binder *binder)
{
    if (*facts->binder && (binder_is_generic(binder->name) || binder->specialised || binder->lifted))
        return (struct name_candidate){NULL, STANDING_FLOATED};
    if (*facts->binder)
        return candidate_of_binding(region, binder->name, SIZE_MAX,
                                    is_plain(binder) ? STANDING_NAMED : STANDING_GUESSED);
    if (facts->evidence != EVIDENCE_DWARF)
        return (struct name_candidate){NULL, STANDING_OPAQUE};
    const char *name;
    if (!facts->location.own || facts->location.span.column != 1)
        return (struct name_candidate){NULL, STANDING_FLOATED};
    return definitions_name_at(region, facts->location.span.line, &name) == LINE_WITHIN
               ? candidate_of(region, name, STANDING_NAMED)
               : (struct name_candidate){NULL, STANDING_OPAQUE};
}

/* A copy of another module's method, which GHC specialised for this one. */
static bool is_imported_method(struct region *region, const struct debug_facts *facts, const struct binder *binder)
{
    SCOPED_FREE char *dictionary = xasprintf("$f%s", binder->instance);
    return strstr(facts->binder, "$s") && !facts->location.own &&
           (facts->evidence == EVIDENCE_IPE || !exports(region, dictionary));
}

/* In a module with debug data, whether that shows a binder without a note to be one that the programmer wrote. */
static bool is_vouched_for(struct region *region, const struct debug_facts *facts, const struct binder *binder)
{
    if (binder->specialised && !facts->location.own)
        return false;
    if (is_defined(region, binder->name))
        return !binder_is_generic(binder->name) || exports(region, binder->name);
    if (binder_is_dictionary(binder->name))
        return !*binder->referrer && instances_has(region, binder->name + 2);
    if (facts->exported && is_plain(binder) && exports(region, binder->name))
        return true;
    /* IPE has a place for every binding that the programmer wrote. DWARF has at least lines. */
    return facts->evidence == EVIDENCE_DWARF && !*binder->referrer && !binder->specialised &&
           (binder->prefixed ? facts->location.own
                             : !binder_may_be_renamed(binder->name) || facts->location.span.column == 1);
}

static struct name_candidate name_from_binder(struct region *region, uint32_t procedure,
                                              const struct debug_facts *facts, const struct binder *binder)
{
    return facts->exported ? name_export(region, procedure, binder) : name_private(region, facts, binder);
}

static struct name_candidate read_alone(struct region *region, uint32_t procedure)
{
    struct debug_facts facts;
    struct binder binder;
    char path[NAME_CHARS];
    debug_facts_of_procedure(region, procedure, &facts);
    binder_parse(facts.binder, &binder);
    if (closure_is_constructor(region->procedures.items[procedure].type))
        return *facts.binder ? candidate_of(region, facts.binder, STANDING_NAMED)
                             : (struct name_candidate){NULL, STANDING_OPAQUE};
    if (binder.method) {
        bool imported = is_imported_method(region, &facts, &binder);
        if (imported && region->source != EVIDENCE_SYMBOL)
            return (struct name_candidate){NULL, STANDING_FLOATED};
        methods_path(region, procedure, &binder, path);
        if (!*path)
            return (struct name_candidate){NULL, STANDING_FLOATED};
        return candidate_of(region, path, imported ? STANDING_GUESSED : STANDING_NAMED);
    }
    if (*facts.label)
        return name_from_label(region, procedure, &facts, &binder);
    if (facts.located_by_binder)
        return name_from_place(region, &facts, &binder);
    if (region->source == EVIDENCE_SYMBOL || !*facts.binder)
        return name_from_binder(region, procedure, &facts, &binder);
    /* Its code and its users know better than a name that GHC made up, or brought along from a library. */
    if (!is_vouched_for(region, &facts, &binder))
        return (struct name_candidate){NULL, STANDING_FLOATED};
    if (is_defined(region, binder.name))
        return candidate_of(region, binder.name, STANDING_NAMED);
    struct name_candidate candidate = name_from_binder(region, procedure, &facts, &binder);
    return candidate.standing == STANDING_GUESSED ? (struct name_candidate){NULL, STANDING_FLOATED} : candidate;
}

static struct name_candidate read_whole(struct region *region, uint32_t procedure)
{
    struct name_candidate candidate = name_alone(region, procedure);
    struct debug_facts facts;
    struct binder binder;
    debug_facts_of_procedure(region, procedure, &facts);
    binder_parse(facts.binder, &binder);
    if (candidate.standing != STANDING_NAMED && facts.exported && !*binder.referrer && !binder.prefixed &&
        binder.name[binder_length_without_number(binder.name)]) {
        uint32_t alias = only_alias(region, procedure);
        if (alias != NO_PROCEDURE && name_alone(region, alias).path)
            return name_alone(region, alias);
    }
    if (!candidate.path || candidate.path[path_name_length(candidate.path)] == '{')
        return candidate;
    char path[NAME_CHARS];
    name_copy(path, candidate.path, SIZE_MAX);
    bool may_be_method = binder.method || (*facts.label && facts.location.span.column != 1 &&
                                           !definitions_exports(region, path, path_name_length(path)));
    if (may_be_method && (!facts.location.own || !methods_add_instance_at(region, facts.location.span.line, path)))
        inherit_instance(region, procedure, path);
    return candidate_of(region, path, candidate.standing);
}

static struct own_name *own_name_at(struct region *region, uint32_t procedure)
{
    if (!region->own_names)
        region->own_names = xcalloc(region->procedures.count, sizeof(*region->own_names));
    return &region->own_names[procedure];
}

static struct name_candidate read_once(struct region *region, uint32_t procedure, struct kept_candidate *kept,
                                       struct name_candidate (*read)(struct region *, uint32_t))
{
    if (kept->standing == STANDING_UNREAD) {
        struct name_candidate candidate = read(region, procedure);
        *kept = (struct kept_candidate){strings_intern(&region->strings, candidate.path), candidate.standing};
    }
    return (struct name_candidate){kept->path ? strings_text(&region->strings, kept->path) : NULL, kept->standing};
}

static struct name_candidate name_alone(struct region *region, uint32_t procedure)
{
    return read_once(region, procedure, &own_name_at(region, procedure)->alone, read_alone);
}

struct name_candidate own_name_of(struct region *region, uint32_t procedure)
{
    return read_once(region, procedure, &own_name_at(region, procedure)->whole, read_whole);
}

struct name_candidate own_name_guess(struct region *region, uint32_t procedure)
{
    struct debug_facts facts;
    struct binder binder;
    debug_facts_of_procedure(region, procedure, &facts);
    binder_parse(facts.binder, &binder);
    if (!facts.exported || region->source == EVIDENCE_SYMBOL || binder.method)
        return (struct name_candidate){NULL, STANDING_FLOATED};
    const char *path = name_export(region, procedure, &binder).path;
    char name[NAME_CHARS];
    name_copy(name, path ?: "", path ? path_name_length(path) : 0);
    bool own = path && (*name ? is_defined(region, name) || (exports(region, name) && !binder_may_be_renamed(name))
                              : !strstr(facts.binder, "$s"));
    return own ? (struct name_candidate){path, STANDING_GUESSED} : (struct name_candidate){NULL, STANDING_FLOATED};
}
