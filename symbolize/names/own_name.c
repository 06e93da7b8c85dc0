#include "symbolize/names/own_name.h"

#include "symbolize/names/definitions.h"
#include "symbolize/names/references.h"
#include "symbolize/names/referrer_search.h"

enum {
    MAX_DEPTH = 6 /* of names that come from other names */
};

struct own_name {
    uint32_t path;    /* in the region's strings */
    uint8_t standing; /* enum standing */
};

static struct name_candidate candidate_of_binding(struct region *region, const char *name, size_t length,
                                                  enum standing standing)
{
    char binding[NAME_CHARS], path[NAME_CHARS];
    name_copy(binding, name, length);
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

/* The instance of the dictionary that holds a method, or of the only dictionary function that refers to it. */
static void find_instance(struct region *region, uint32_t procedure, const struct binder *binder,
                          char instance[NAME_CHARS])
{
    struct haskell_symbol parts;
    const char *dictionary = references_dictionary(region, procedure);
    if (dictionary && encoding_parse_symbol(dictionary, &parts) && binder_is_dictionary(parts.binder) &&
        !strstr(parts.binder, "_$")) {
        name_copy(instance, parts.binder + 2, SIZE_MAX);
        return;
    }
    size_t count, found = 0;
    const uint32_t *referrers = references_to(region, procedure, &count);
    for (size_t i = 0; i < count; i++) {
        struct debug_facts facts;
        debug_facts_of_procedure(region, referrers[i], &facts);
        if (!binder_is_dictionary(facts.binder) || strchr(facts.binder, '_'))
            continue;
        name_copy(instance, facts.binder + 2, SIZE_MAX);
        if (!strcmp(instance, binder->instance))
            return;
        found++;
    }
    /* GHC names a method after the first export that mentions it. A number shows that it was not the only one. */
    if (found != 1)
        name_copy(instance, binder->instance, binder->name[binder_method_length(binder->name)] ? 0 : SIZE_MAX);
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
        struct name_candidate candidate = own_name_of(region, referrer);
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

static struct name_candidate name_method(struct region *region, uint32_t procedure, const struct binder *binder)
{
    char path[NAME_CHARS], instance[NAME_CHARS];
    name_copy(path, binder->name, binder_method_length(binder->name));
    find_instance(region, procedure, binder, instance);
    if (*instance)
        path_set_instance(path, instance, SIZE_MAX);
    else
        inherit_instance(region, procedure, path);
    return candidate_of(region, path, STANDING_NAMED);
}

/* Whether GHC cannot have made the name up from another: that adds a number, or an underscore and more. */
static bool is_plain(const struct binder *binder)
{
    return !*binder->referrer && !binder->name[binder_length_without_number(binder->name)] &&
           !strchr(binder->name + (*binder->name != 0), '_');
}

void own_name_add_local(const struct procedure *procedure, const struct debug_facts *facts, const struct binder *binder,
                        char path[NAME_CHARS])
{
    const char *name = binder->name;
    size_t length = path_name_length(path);
    if (!closure_is_function(procedure->type) || path[length] || facts->location.span.column <= 1 || binder->method)
        return;
    if (facts->exported && !binder->prefixed) /* referrer_local; otherwise referrer2, which says nothing */
        name = strchr(name, '_') ? strrchr(name, '_') + 1 : "";
    size_t name_length = binder_length_without_number(name);
    if (!binder_is_invented(name) && !binder_is_dictionary(name) && strncmp(name, path, length) != 0)
        path_add_local(path, name, name_length);
}

static struct name_candidate name_from_label(struct region *region, uint32_t index, const struct debug_facts *facts,
                                             const struct binder *binder)
{
    /* The first source note can be that of a function which was inlined here. */
    if (facts->exported && is_plain(binder) && !path_same_name(facts->label, binder->name) &&
        !binder_is_dictionary(binder->name) && exports(region, binder->name))
        return candidate_of(region, binder->name, STANDING_NAMED);
    char path[NAME_CHARS];
    name_copy(path, facts->label, SIZE_MAX);
    own_name_add_local(&region->procedures.items[index], facts, binder, path);
    if (facts->location.span.column != 1 && !definitions_exports(region, path, path_name_length(path)))
        inherit_instance(region, index, path);
    return candidate_of(region, path, STANDING_NAMED);
}

/* For a binder whose own place in the source is known. */
static struct name_candidate name_from_place(struct region *region, const struct debug_facts *facts,
                                             const struct binder *binder)
{
    const char *enclosing;
    char path[NAME_CHARS];
    uint32_t width = facts->location.span.end_column - facts->location.span.column + 1;
    size_t length = MAX(binder_length_without_number(binder->name), MIN(width, strlen(binder->name)));
    if (facts->location.span.column == 1 ||
        definitions_name_at(region, facts->location.span.line, &enclosing) != LINE_WITHIN ||
        path_same_name(enclosing, binder->name))
        return candidate_of_binding(region, binder->name, length, STANDING_NAMED);
    name_copy(path, enclosing, SIZE_MAX);
    path_add_local(path, binder->name, length);
    return candidate_of(region, path, STANDING_NAMED);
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
    path_of_binding(outer.name, path);
    if (binder_is_invented(inner.name) || binder_is_dictionary(inner.name) || outer.prefixed)
        return candidate_of(region, path, STANDING_GUESSED);
    path_add_local(path, inner.name, binder_length_without_number(inner.name));
    return candidate_of(region, path, binder_is_dictionary(outer.name) ? STANDING_GUESSED : STANDING_NAMED);
}

static struct name_candidate name_after_referrer(struct region *region, const struct binder *binder)
{
    /* A specialisation of one of the module's own functions is that function. */
    for (size_t length = strlen(binder->name); length >= MAX(binder_length_without_number(binder->name), 1); length--)
        if (definitions_exports(region, binder->name, length))
            return candidate_of_binding(region, binder->name, length, STANDING_NAMED);
    if (binder_is_dictionary(binder->name))
        return candidate_of_binding(region, binder->name, binder_length_without_number(binder->name), STANDING_NAMED);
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

/* foo2 is a nameless binding that the unfolding of foo mentions, unless the programmer wrote foo2. */
static struct name_candidate name_numbered(struct region *region, uint32_t procedure, const struct binder *binder)
{
    const char *name = binder->name;
    size_t length = binder_length_without_number(name);
    if (name[length] == '0' || !definitions_exports(region, name, length) || binder->prefixed ||
        worker_of(region, name, SIZE_MAX) != NO_PROCEDURE)
        return candidate_of_binding(region, name, SIZE_MAX, STANDING_NAMED);
    uint32_t base = definitions_export_procedure(region, name, length), alias = only_alias(region, procedure);
    if (alias != NO_PROCEDURE && own_name_of(region, alias).path)
        return own_name_of(region, alias);
    if (base == NO_PROCEDURE || refers(region, procedure, worker_of(region, name, length)) ||
        reaches(region, base, procedure))
        return candidate_of_binding(region, name, length, STANDING_GUESSED);
    /* Programmers count no further than zipWith7, except in bits, and their longer series do not start at 1. */
    unsigned long number = strtoul(name + length, NULL, 10);
    SCOPED_FREE char *previous = xasprintf("%.*s%lu", (int)length, name, number - 1);
    SCOPED_FREE char *first = xasprintf("%.*s1", (int)length, name);
    bool counted_by_ghc =
        number > 7 ? (number & (number - 1)) || exports(region, previous) : number > 3 && exports(region, first);
    return counted_by_ghc || binder_is_dictionary(name) || reaches(region, worker_of(region, name, length), procedure)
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
    if (!binder->prefixed && worker_of(region, name, SIZE_MAX) == NO_PROCEDURE)
        for (size_t length = strlen(name) - 1; --length < NAME_CHARS && length;)
            if (name[length] == '_' && definitions_exports(region, name, length))
                return name_local_of(region, name, length, name + length + 1);
    if (name[binder_length_without_number(name)])
        return name_numbered(region, procedure, binder);
    return candidate_of_binding(region, name, SIZE_MAX, STANDING_NAMED);
}

/* A private procedure without a label. */
static struct name_candidate name_private(struct region *region, uint32_t procedure, const struct debug_facts *facts,
                                          const struct binder *binder)
{
    char label[NAME_CHARS];
    struct location location;
    if (*facts->binder && debug_facts_inner_label(region, procedure, label, &location) &&
        path_same_name(label, binder->name))
        return candidate_of(region, binder->name, STANDING_NAMED);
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

static struct name_candidate read_own_name(struct region *region, uint32_t procedure)
{
    struct debug_facts facts;
    struct binder binder;
    debug_facts_of_procedure(region, procedure, &facts);
    binder_parse(facts.binder, &binder);
    if (closure_is_constructor(region->procedures.items[procedure].type))
        return *facts.binder ? candidate_of(region, facts.binder, STANDING_NAMED)
                             : (struct name_candidate){NULL, STANDING_OPAQUE};
    if (binder.method)
        return name_method(region, procedure, &binder);
    if (*facts.label)
        return name_from_label(region, procedure, &facts, &binder);
    if (facts.located_by_binder && (!facts.exported || is_plain(&binder) || facts.location.span.column == 1) &&
        !*binder.referrer)
        return name_from_place(region, &facts, &binder);
    struct name_candidate candidate =
        facts.exported ? name_export(region, procedure, &binder) : name_private(region, procedure, &facts, &binder);
    /* IPE has a place for every binding that the programmer wrote, so its users may know better than its number. */
    if (candidate.standing == STANDING_GUESSED && facts.evidence == EVIDENCE_IPE && !facts.location.own &&
        !facts.exported)
        return (struct name_candidate){NULL, STANDING_FLOATED};
    return candidate;
}

struct name_candidate own_name_of(struct region *region, uint32_t procedure)
{
    if (!region->own_names)
        region->own_names = xcalloc(region->procedures.count, sizeof(*region->own_names));
    struct own_name *own = &region->own_names[procedure];
    if (own->standing == STANDING_UNREAD && region->own_name_depth < MAX_DEPTH) {
        own->standing = STANDING_OPAQUE;
        region->own_name_depth++;
        struct name_candidate candidate = read_own_name(region, procedure);
        region->own_name_depth--;
        own->standing = candidate.standing;
        own->path = strings_intern(&region->strings, candidate.path);
    }
    return (struct name_candidate){own->path ? strings_text(&region->strings, own->path) : NULL,
                                   own->standing ?: STANDING_OPAQUE};
}
