#include "symbolize/names/source_name.h"

#include "symbolize/names/definitions.h"
#include "symbolize/names/own_name.h"
#include "symbolize/names/references.h"
#include "symbolize/names/referrer_search.h"

/* A source_name, small enough to keep for every procedure. */
struct final_name {
    uint32_t path, under; /* in the region's strings */
    uint32_t giver;
    bool finished, guess, reached;
};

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
    struct referrer_search search;
    for (referrer_search_start(&search, region, procedure); search.next < search.count && !several;) {
        uint32_t referrer = search.queue[search.next++];
        struct name_candidate candidate = own_name_of(region, referrer);
        if (!candidate.path) {
            users.through_opaque |= candidate.standing == STANDING_OPAQUE;
            several = references_from_data(region, referrer);
            users.any |= several;
            referrer_search_expand(&search, referrer);
            continue;
        }
        size_t length = path_top_length(candidate.path);
        several =
            users.path && (length != path_top_length(users.path) || strncmp(users.path, candidate.path, length) != 0);
        if (!users.path || candidate.standing == STANDING_NAMED) {
            users.guessed = candidate.standing == STANDING_GUESSED;
            users.procedure = referrer;
        }
        users.any = true;
        users.path =
            !users.path || users.path == candidate.path
                ? candidate.path
                : strings_text(&region->strings, strings_intern_length(&region->strings, candidate.path, length));
    }
    if (several || search.overflowed)
        users.path = NULL;
    return users;
}

/* How the lines of an unlabelled procedure bear on the name of its only user, which may be NULL. */
static struct name_candidate name_from_lines(struct region *region, uint32_t procedure, const char *user)
{
    size_t count;
    const struct dwarf_row *rows = debug_facts_rows(region, procedure, &count);
    struct name_candidate candidate = {user, STANDING_NAMED};
    const char *within = NULL;
    for (size_t i = 0; i < count; i++) {
        const char *name;
        if (!region_owns_file(region, rows[i].file, strlen(rows[i].file)))
            continue;
        enum line_certainty certainty = definitions_name_at(region, rows[i].line, &name);
        if (certainty != LINE_UNKNOWN && user && path_same_name(name, user))
            return (struct name_candidate){user, STANDING_NAMED};
        if (certainty == LINE_WITHIN && !within)
            within = name;
        candidate.standing = STANDING_GUESSED;
    }
    return within ? (struct name_candidate){within, STANDING_NAMED} : candidate;
}

static struct name_candidate name_floated(struct region *region, uint32_t procedure, const struct users *users)
{
    const char *user = users->through_opaque ? NULL : users->path;
    struct name_candidate candidate = name_from_lines(region, procedure, user);
    if (candidate.path == user && users->guessed)
        candidate.standing = STANDING_GUESSED;
    char label[NAME_CHARS];
    struct location location;
    if ((!candidate.path || candidate.standing == STANDING_GUESSED) &&
        debug_facts_inner_label(region, procedure, label, &location)) {
        label[path_name_length(label)] = 0;
        return candidate_of(region, label, STANDING_NAMED);
    }
    return candidate;
}

static void finish(struct region *region, struct final_name *final, struct name_candidate candidate, uint32_t giver)
{
    final->finished = true;
    final->path = strings_intern(&region->strings, candidate.path);
    final->guess = candidate.path && candidate.standing == STANDING_GUESSED;
    final->reached |= candidate.path != NULL;
    final->giver = giver;
}

static void finish_top_level(struct region *region, uint32_t procedure, struct final_name *final)
{
    struct name_candidate candidate = own_name_of(region, procedure);
    if (candidate.path) {
        finish(region, final, candidate, procedure);
        return;
    }
    struct users users = find_users(region, procedure);
    if (candidate.standing == STANDING_FLOATED)
        candidate = name_floated(region, procedure, &users);
    final->reached = users.any;
    if (users.path && !candidate.path)
        final->under = strings_intern_length(&region->strings, users.path, path_top_length(users.path));
    finish(region, final, candidate, candidate.path && candidate.path == users.path ? users.procedure : procedure);
}

static struct source_name source_name_from(const struct region *region, const struct final_name *final)
{
    return (struct source_name){.path = final->path ? strings_text(&region->strings, final->path) : NULL,
                                .under = final->under ? strings_text(&region->strings, final->under) : NULL,
                                .guess = final->guess,
                                .reached = final->reached,
                                .procedure = final->giver};
}

static const struct final_name *top_level_name(struct region *region, uint32_t procedure)
{
    struct final_name *final = &region->final_names[procedure];
    if (!final->finished)
        finish_top_level(region, procedure, final);
    return final;
}

/* A local closure has its own label's name, with its owner's instance. False if it has no label. */
static bool finish_labelled_local(struct region *region, uint32_t index, struct final_name *final)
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
            own_name_add_local(procedure, &facts, &binder, path);
        const char *owner = source_name_from(region, top_level_name(region, procedure->owner)).path;
        size_t length = owner ? path_name_length(owner) : 0;
        if (owner && path_same_name(owner, path) && owner[length] == '{')
            path_set_instance(path, owner + length + 1, path_top_length(owner) - length - 2);
    }
    finish(region, final, candidate_of(region, path, STANDING_NAMED), index);
    return true;
}

struct source_name source_name_of(struct region *region, uint32_t index)
{
    if (!region->final_names)
        region->final_names = xcalloc(region->procedures.count, sizeof(*region->final_names));
    const struct procedure *procedure = &region->procedures.items[index];
    if (!procedure->table_bytes && procedure->owner != NO_PROCEDURE) /* a slow entry */
        procedure = &region->procedures.items[index = procedure->owner];
    struct final_name *final = &region->final_names[index];
    if (final->finished ||
        (procedure->owner != index && region->source != EVIDENCE_SYMBOL && finish_labelled_local(region, index, final)))
        return source_name_from(region, final);
    if (procedure->owner == NO_PROCEDURE)
        return (struct source_name){.procedure = index};
    return source_name_from(region, top_level_name(region, procedure->owner));
}
