#include "symbolize/names/source_name.h"

#include "symbolize/names/binder.h"
#include "symbolize/names/definitions.h"
#include "symbolize/names/references.h"

enum {
    MAX_SEARCHED = 1024, /* procedures, in one search through references */
    MAX_DEPTH = 6,       /* of names that come from other names */
};

/* What a top-level procedure's own evidence says, before its referrers are asked. */
enum standing {
    STANDING_UNREAD,
    STANDING_NAMED,
    STANDING_GUESSED,
    STANDING_FLOATED, /* no function of the programmer's: it is part of whichever uses it */
    STANDING_OPAQUE,  /* perhaps a function of its own, whose name is lost */
};

struct verdict {
    const char *path;
    enum standing standing;
};

struct memo {
    uint32_t own_path, path, under; /* in the region's strings */
    uint32_t giver;
    uint32_t searched; /* the last search that came here */
    uint8_t standing;
    bool finished, guess, reached;
};

struct naming {
    struct memo *memos; /* by procedure */
    uint32_t search_count, depth;
};

void naming_destroy(struct naming *naming)
{
    if (naming)
        free(naming->memos);
    free(naming);
}

static struct verdict own_verdict(struct region *region, uint32_t procedure);

static struct verdict verdict_of(struct region *region, const char *path, enum standing standing)
{
    return (struct verdict){strings_keep(&region->strings, path), standing};
}

static struct verdict verdict_of_binding(struct region *region, const char *name, size_t length, enum standing standing)
{
    char binding[NAME_CHARS], path[NAME_CHARS];
    name_copy(binding, name, length);
    path_of_binding(binding, path);
    return verdict_of(region, path, standing);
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

/* A breadth-first walk from a procedure to those that refer to it. A walk may not be nested in another. */
struct search {
    struct region *region;
    uint32_t queue[MAX_SEARCHED];
    uint32_t count, next, number;
    bool overflowed;
};

static void search_expand(struct search *search, uint32_t procedure)
{
    size_t count;
    const uint32_t *referrers = references_to(search->region, procedure, &count);
    for (size_t i = 0; i < count; i++) {
        struct memo *memo = &search->region->naming->memos[referrers[i]];
        if (memo->searched == search->number)
            continue;
        memo->searched = search->number;
        if (search->count < MAX_SEARCHED)
            search->queue[search->count++] = referrers[i];
        else
            search->overflowed = true;
    }
}

/* An inner search overwrites the marks of an outer one, which then only sees some procedures twice. */
static void search_start(struct search *search, struct region *region, uint32_t procedure)
{
    search->region = region;
    search->count = search->next = 0;
    search->overflowed = false;
    region->naming->memos[procedure].searched = search->number = ++region->naming->search_count;
    search_expand(search, procedure);
}

static bool reaches(struct region *region, uint32_t referrer, uint32_t procedure)
{
    struct search search;
    for (search_start(&search, region, procedure); search.next < search.count;) {
        if (search.queue[search.next] == referrer)
            return true;
        search_expand(&search, search.queue[search.next++]);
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
    struct search search;
    const char *found = NULL;
    for (search_start(&search, region, procedure); search.next < MIN(search.count, (uint32_t)MAX_ASKED);) {
        uint32_t referrer = search.queue[search.next++];
        struct verdict verdict = own_verdict(region, referrer);
        bool same = verdict.path && path_same_name(verdict.path, path);
        if (same && verdict.path[path_name_length(verdict.path)] == '{') {
            if (found && strncmp(found, verdict.path, path_top_length(found)) != 0)
                return;
            found = verdict.path;
        } else if (!found && (same || !verdict.path || verdict.standing == STANDING_GUESSED)) {
            search_expand(&search, referrer);
        }
    }
    if (found) {
        size_t start = path_name_length(found) + 1;
        path_set_instance(path, found + start, path_top_length(found) - start - 1);
    }
}

static struct verdict name_method(struct region *region, uint32_t procedure, const struct binder *binder)
{
    char path[NAME_CHARS], instance[NAME_CHARS];
    name_copy(path, binder->name, binder_method_length(binder->name));
    find_instance(region, procedure, binder, instance);
    if (*instance)
        path_set_instance(path, instance, SIZE_MAX);
    else
        inherit_instance(region, procedure, path);
    return verdict_of(region, path, STANDING_NAMED);
}

/* Whether GHC cannot have made the name up from another: that adds a number, or an underscore and more. */
static bool is_plain(const struct binder *binder)
{
    return !*binder->referrer && !binder->name[binder_length_without_number(binder->name)] &&
           !strchr(binder->name + (*binder->name != 0), '_');
}

/* The source note of a local function's own binding gives only the top-level name, but the binder has the rest. */
static void add_local_binder(const struct procedure *procedure, const struct debug_facts *facts,
                             const struct binder *binder, char path[NAME_CHARS])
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

static struct verdict name_from_label(struct region *region, uint32_t index, const struct debug_facts *facts,
                                      const struct binder *binder)
{
    /* The first source note can be that of a function which was inlined here. */
    if (facts->exported && is_plain(binder) && !path_same_name(facts->label, binder->name) &&
        !binder_is_dictionary(binder->name) && exports(region, binder->name))
        return verdict_of(region, binder->name, STANDING_NAMED);
    char path[NAME_CHARS];
    name_copy(path, facts->label, SIZE_MAX);
    add_local_binder(&region->procedures.items[index], facts, binder, path);
    if (facts->location.span.column != 1 && !definitions_exports(region, path, path_name_length(path)))
        inherit_instance(region, index, path);
    return verdict_of(region, path, STANDING_NAMED);
}

/* For a binder whose own place in the source is known. */
static struct verdict name_from_place(struct region *region, const struct debug_facts *facts,
                                      const struct binder *binder)
{
    const char *enclosing;
    char path[NAME_CHARS];
    uint32_t width = facts->location.span.end_column - facts->location.span.column + 1;
    size_t length = MAX(binder_length_without_number(binder->name), MIN(width, strlen(binder->name)));
    if (facts->location.span.column == 1 ||
        definitions_name_at(region, facts->location.span.line, &enclosing) != LINE_WITHIN ||
        path_same_name(enclosing, binder->name))
        return verdict_of_binding(region, binder->name, length, STANDING_NAMED);
    name_copy(path, enclosing, SIZE_MAX);
    path_add_local(path, binder->name, length);
    return verdict_of(region, path, STANDING_NAMED);
}

/* referrer_local: a local function that the unfolding of an export mentions. */
static struct verdict name_local_of(struct region *region, const char *referrer, size_t length, const char *local)
{
    char binding[NAME_CHARS], path[NAME_CHARS];
    name_copy(binding, referrer, length);
    struct binder outer, inner;
    binder_parse(binding, &outer);
    binder_parse(local, &inner);
    path_of_binding(outer.name, path);
    if (binder_is_invented(inner.name) || binder_is_dictionary(inner.name) || outer.prefixed)
        return verdict_of(region, path, STANDING_GUESSED);
    path_add_local(path, inner.name, binder_length_without_number(inner.name));
    return verdict_of(region, path, binder_is_dictionary(outer.name) ? STANDING_GUESSED : STANDING_NAMED);
}

static struct verdict name_after_referrer(struct region *region, const struct binder *binder)
{
    /* A specialisation of one of the module's own functions is that function. */
    for (size_t length = strlen(binder->name); length >= MAX(binder_length_without_number(binder->name), 1); length--)
        if (definitions_exports(region, binder->name, length))
            return verdict_of_binding(region, binder->name, length, STANDING_NAMED);
    if (binder_is_dictionary(binder->name))
        return verdict_of_binding(region, binder->name, binder_length_without_number(binder->name), STANDING_NAMED);
    struct verdict verdict = name_local_of(region, binder->referrer, SIZE_MAX, binder->name);
    if (!binder_is_generic(binder->name)) /* an imported or private function, which others may use too */
        verdict.standing = STANDING_GUESSED;
    return verdict;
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
static struct verdict name_numbered(struct region *region, uint32_t procedure, const struct binder *binder)
{
    const char *name = binder->name;
    size_t length = binder_length_without_number(name);
    if (name[length] == '0' || !definitions_exports(region, name, length) || binder->prefixed ||
        worker_of(region, name, SIZE_MAX) != NO_PROCEDURE)
        return verdict_of_binding(region, name, SIZE_MAX, STANDING_NAMED);
    uint32_t base = definitions_export_procedure(region, name, length), alias = only_alias(region, procedure);
    if (alias != NO_PROCEDURE && own_verdict(region, alias).path)
        return own_verdict(region, alias);
    if (base == NO_PROCEDURE || refers(region, procedure, worker_of(region, name, length)) ||
        reaches(region, base, procedure))
        return verdict_of_binding(region, name, length, STANDING_GUESSED);
    /* Programmers count no further than zipWith7, except in bits, and their longer series do not start at 1. */
    unsigned long number = strtoul(name + length, NULL, 10);
    SCOPED_FREE char *previous = xasprintf("%.*s%lu", (int)length, name, number - 1);
    SCOPED_FREE char *first = xasprintf("%.*s1", (int)length, name);
    bool counted_by_ghc =
        number > 7 ? (number & (number - 1)) || exports(region, previous) : number > 3 && exports(region, first);
    return counted_by_ghc || binder_is_dictionary(name) || reaches(region, worker_of(region, name, length), procedure)
               ? verdict_of_binding(region, name, length, STANDING_GUESSED)
               : verdict_of(region, name, STANDING_NAMED);
}

static struct verdict name_export(struct region *region, uint32_t procedure, const struct binder *binder)
{
    const char *name = binder->name;
    struct binder outer;
    binder_parse(binder->referrer, &outer);
    /* $sgo8, and its own specialisation $sgo8_$s$sgo8, are loops that came with an imported function. */
    bool has_named_referrer = *binder->referrer && !(outer.prefixed && binder_is_generic(outer.name));
    if (!has_named_referrer && binder->prefixed && binder_is_generic(name) && !exports(region, name))
        return (struct verdict){NULL, STANDING_FLOATED};
    if (*binder->referrer)
        return name_after_referrer(region, binder);
    if (binder->specialised && !exports(region, name))
        return verdict_of_binding(region, name, binder_length_without_number(name), STANDING_GUESSED);
    if (is_plain(binder))
        return verdict_of_binding(region, name, SIZE_MAX, STANDING_NAMED);
    if (!binder->prefixed && worker_of(region, name, SIZE_MAX) == NO_PROCEDURE)
        for (size_t length = strlen(name) - 1; --length < NAME_CHARS && length;)
            if (name[length] == '_' && definitions_exports(region, name, length))
                return name_local_of(region, name, length, name + length + 1);
    if (name[binder_length_without_number(name)])
        return name_numbered(region, procedure, binder);
    return verdict_of_binding(region, name, SIZE_MAX, STANDING_NAMED);
}

/* A private procedure without a label. */
static struct verdict name_private(struct region *region, uint32_t procedure, const struct debug_facts *facts,
                                   const struct binder *binder)
{
    char label[NAME_CHARS];
    struct location location;
    if (*facts->binder && debug_facts_inner_label(region, procedure, label, &location) &&
        path_same_name(label, binder->name))
        return verdict_of(region, binder->name, STANDING_NAMED);
    if (*facts->binder && (binder_is_generic(binder->name) || binder->specialised || binder->lifted))
        return (struct verdict){NULL, STANDING_FLOATED};
    if (*facts->binder)
        return verdict_of_binding(region, binder->name, SIZE_MAX, is_plain(binder) ? STANDING_NAMED : STANDING_GUESSED);
    if (facts->evidence != EVIDENCE_DWARF)
        return (struct verdict){NULL, STANDING_OPAQUE};
    const char *name;
    if (!facts->location.own || facts->location.span.column != 1)
        return (struct verdict){NULL, STANDING_FLOATED};
    return definitions_name_at(region, facts->location.span.line, &name) == LINE_WITHIN
               ? verdict_of(region, name, STANDING_NAMED)
               : (struct verdict){NULL, STANDING_OPAQUE};
}

static struct verdict read_verdict(struct region *region, uint32_t procedure)
{
    struct debug_facts facts;
    struct binder binder;
    debug_facts_of_procedure(region, procedure, &facts);
    binder_parse(facts.binder, &binder);
    if (closure_is_constructor(region->procedures.items[procedure].type))
        return *facts.binder ? verdict_of(region, facts.binder, STANDING_NAMED)
                             : (struct verdict){NULL, STANDING_OPAQUE};
    if (binder.method)
        return name_method(region, procedure, &binder);
    if (*facts.label)
        return name_from_label(region, procedure, &facts, &binder);
    if (facts.located_by_binder && (!facts.exported || is_plain(&binder) || facts.location.span.column == 1) &&
        !*binder.referrer)
        return name_from_place(region, &facts, &binder);
    struct verdict verdict =
        facts.exported ? name_export(region, procedure, &binder) : name_private(region, procedure, &facts, &binder);
    /* IPE has a place for every binding that the programmer wrote, so its users may know better than its number. */
    if (verdict.standing == STANDING_GUESSED && facts.evidence == EVIDENCE_IPE && !facts.location.own &&
        !facts.exported)
        return (struct verdict){NULL, STANDING_FLOATED};
    return verdict;
}

/* A procedure that is asked about while its own verdict is being read counts as opaque. */
static struct verdict own_verdict(struct region *region, uint32_t procedure)
{
    struct naming *naming = region->naming;
    struct memo *memo = &naming->memos[procedure];
    if (memo->standing == STANDING_UNREAD && naming->depth < MAX_DEPTH) {
        memo->standing = STANDING_OPAQUE;
        naming->depth++;
        struct verdict verdict = read_verdict(region, procedure);
        naming->depth--;
        memo->standing = verdict.standing;
        memo->own_path = strings_intern(&region->strings, verdict.path);
    }
    return (struct verdict){memo->own_path ? strings_text(&region->strings, memo->own_path) : NULL,
                            memo->standing ?: STANDING_OPAQUE};
}

/* The named functions that reach a procedure without passing through another. */
struct users {
    const char *path; /* of the only one, or NULL */
    uint32_t procedure;
    bool any, guessed, through_opaque;
};

static struct users find_users(struct region *region, uint32_t procedure)
{
    struct users users = {0};
    bool several = references_from_data(region, procedure);
    users.any = several;
    struct search search;
    for (search_start(&search, region, procedure); search.next < search.count && !several;) {
        uint32_t referrer = search.queue[search.next++];
        struct verdict verdict = own_verdict(region, referrer);
        if (!verdict.path) {
            users.through_opaque |= verdict.standing == STANDING_OPAQUE;
            several = references_from_data(region, referrer);
            users.any |= several;
            search_expand(&search, referrer);
            continue;
        }
        size_t length = path_top_length(verdict.path);
        several =
            users.path && (length != path_top_length(users.path) || strncmp(users.path, verdict.path, length) != 0);
        if (!users.path || verdict.standing == STANDING_NAMED) {
            users.guessed = verdict.standing == STANDING_GUESSED;
            users.procedure = referrer;
        }
        users.any = true;
        users.path =
            !users.path || users.path == verdict.path
                ? verdict.path
                : strings_text(&region->strings, strings_intern_length(&region->strings, verdict.path, length));
    }
    if (several || search.overflowed)
        users.path = NULL;
    return users;
}

/* How the lines of an unlabelled procedure bear on the name of its only user, which may be NULL. */
static struct verdict verdict_of_lines(struct region *region, uint32_t procedure, const char *user)
{
    size_t count;
    const struct dwarf_row *rows = debug_facts_rows(region, procedure, &count);
    struct verdict verdict = {user, STANDING_NAMED};
    const char *within = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *name;
        if (!region_owns_file(region, rows[i].file, strlen(rows[i].file)))
            continue;
        enum line_certainty certainty = definitions_name_at(region, rows[i].line, &name);
        if (certainty != LINE_UNKNOWN && user && path_same_name(name, user))
            return (struct verdict){user, STANDING_NAMED};
        if (certainty == LINE_WITHIN && !within)
            within = name;
        verdict.standing = STANDING_GUESSED;
    }
    return within ? (struct verdict){within, STANDING_NAMED} : verdict;
}

static struct verdict name_floated(struct region *region, uint32_t procedure, const struct users *users)
{
    const char *user = users->through_opaque ? NULL : users->path;
    struct verdict verdict = verdict_of_lines(region, procedure, user);
    if (verdict.path == user && users->guessed)
        verdict.standing = STANDING_GUESSED;
    char label[NAME_CHARS];
    struct location location;
    if ((!verdict.path || verdict.standing == STANDING_GUESSED) &&
        debug_facts_inner_label(region, procedure, label, &location)) {
        label[path_name_length(label)] = 0;
        return verdict_of(region, label, STANDING_NAMED);
    }
    return verdict;
}

static void finish(struct region *region, struct memo *memo, struct verdict verdict, uint32_t giver)
{
    memo->finished = true;
    memo->path = strings_intern(&region->strings, verdict.path);
    memo->guess = verdict.path && verdict.standing == STANDING_GUESSED;
    memo->reached |= verdict.path != NULL;
    memo->giver = giver;
}

static void finish_top_level(struct region *region, uint32_t procedure, struct memo *memo)
{
    struct verdict verdict = own_verdict(region, procedure);
    if (verdict.path) {
        finish(region, memo, verdict, procedure);
        return;
    }
    struct users users = find_users(region, procedure);
    if (verdict.standing == STANDING_FLOATED)
        verdict = name_floated(region, procedure, &users);
    memo->reached = users.any;
    if (users.path && !verdict.path)
        memo->under = strings_intern_length(&region->strings, users.path, path_top_length(users.path));
    finish(region, memo, verdict, verdict.path && verdict.path == users.path ? users.procedure : procedure);
}

static struct source_name recall(const struct region *region, const struct memo *memo)
{
    return (struct source_name){.path = memo->path ? strings_text(&region->strings, memo->path) : NULL,
                                .under = memo->under ? strings_text(&region->strings, memo->under) : NULL,
                                .guess = memo->guess,
                                .reached = memo->reached,
                                .procedure = memo->giver};
}

static const struct memo *top_level_memo(struct region *region, uint32_t procedure)
{
    struct memo *memo = &region->naming->memos[procedure];
    if (!memo->finished)
        finish_top_level(region, procedure, memo);
    return memo;
}

/* A local closure has its own label's name, with its owner's instance. False if it has no label. */
static bool finish_labelled_local(struct region *region, uint32_t index, struct memo *memo)
{
    const struct procedure *procedure = &region->procedures.items[index];
    struct debug_facts facts, owner_facts;
    debug_facts_of_procedure(region, index, &facts);
    if (!*facts.label)
        return false;
    char path[NAME_CHARS];
    name_copy(path, facts.label, SIZE_MAX);
    struct binder binder;
    binder_parse(facts.binder, &binder);
    if (procedure->owner != NO_PROCEDURE) {
        debug_facts_of_procedure(region, procedure->owner, &owner_facts);
        /* A closure without a source note of its own has that of the expression around it. */
        if (memcmp(&facts.location.span, &owner_facts.location.span, sizeof(facts.location.span)) != 0)
            add_local_binder(procedure, &facts, &binder, path);
        const char *owner = recall(region, top_level_memo(region, procedure->owner)).path;
        size_t length = owner ? path_name_length(owner) : 0;
        if (owner && path_same_name(owner, path) && owner[length] == '{')
            path_set_instance(path, owner + length + 1, path_top_length(owner) - length - 2);
    }
    finish(region, memo, verdict_of(region, path, STANDING_NAMED), index);
    return true;
}

struct source_name source_name_of(struct region *region, uint32_t index)
{
    if (!region->naming) {
        region->naming = xcalloc(1, sizeof(*region->naming));
        region->naming->memos = xcalloc(region->procedures.count, sizeof(struct memo));
    }
    const struct procedure *procedure = &region->procedures.items[index];
    if (!procedure->table_bytes && procedure->owner != NO_PROCEDURE) /* a slow entry */
        procedure = &region->procedures.items[index = procedure->owner];
    struct memo *memo = &region->naming->memos[index];
    if (memo->finished ||
        (procedure->owner != index && region->source != EVIDENCE_SYMBOL && finish_labelled_local(region, index, memo)))
        return recall(region, memo);
    if (procedure->owner == NO_PROCEDURE)
        return (struct source_name){.procedure = index};
    return recall(region, top_level_memo(region, procedure->owner));
}
