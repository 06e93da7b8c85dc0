#include "symbolize/names/source_name.h"

#include "symbolize/names/definitions.h"
#include "symbolize/names/inlined.h"
#include "symbolize/names/methods.h"
#include "symbolize/names/own_name.h"
#include "symbolize/names/references.h"
#include "symbolize/names/referrer_search.h"
#include "symbolize/x86_64/scan.h"

/* A source_name, small enough to keep for every procedure. */
struct final_name {
    uint32_t path, under, copy; /* in the region's strings */
    uint32_t giver;
    bool finished, guess, reached;
};

/* The named functions that reach a procedure without passing through another. */
struct users {
    const char *path; /* of the only one, or NULL */
    uint32_t procedure;
    bool any, guessed, through_opaque;
    bool several; /* or perhaps any code, through a static constructor */
    bool shared;  /* by several that are known */
};

static void add_user(struct region *region, struct users *users, uint32_t procedure, struct name_candidate user)
{
    size_t length = path_top_length(user.path);
    if (users->path && (length != path_top_length(users->path) || strncmp(users->path, user.path, length) != 0))
        users->several = users->shared = true;
    if (!users->path || user.standing == STANDING_NAMED) {
        users->guessed = user.standing == STANDING_GUESSED;
        users->procedure = procedure;
    }
    users->any = true;
    users->path = !users->path || users->path == user.path
                      ? user.path
                      : strings_text(&region->strings, strings_intern_length(&region->strings, user.path, length));
}

/* The path of a note in a procedure. A method whose line shows no instance has that of the same method around it. */
static const char *with_owners_instance(struct region *region, uint32_t index, const char *note)
{
    char path[NAME_CHARS];
    name_copy(path, note, SIZE_MAX);
    uint32_t top_level = region->procedures.items[index].owner;
    const char *owner = top_level == NO_PROCEDURE ? NULL : own_name_of(region, top_level).path;
    size_t length = owner ? path_name_length(owner) : 0;
    if (owner && path_same_name(owner, path) && owner[length] == '{' && path[length] != '{')
        path_set_instance(path, owner + length + 1, path_top_length(owner) - length - 2);
    return strings_keep(&region->strings, path);
}

/* The name that a local closure's own note or code gives it, or NULL. */
static const char *name_local(struct region *region, uint32_t index)
{
    const struct procedure *procedure = &region->procedures.items[index];
    struct debug_facts facts, owner_facts;
    debug_facts_of_procedure(region, index, &facts);
    char path[NAME_CHARS];
    name_copy(path, *facts.label ? facts.label : inlined_contents(region, index).only ?: "", SIZE_MAX);
    if (!*path)
        return NULL;
    if (*facts.label && procedure->owner != NO_PROCEDURE) {
        struct binder binder;
        binder_parse(facts.binder, &binder);
        debug_facts_of_procedure(region, procedure->owner, &owner_facts);
        /* A closure without a source note of its own has that of the expression around it. */
        if (memcmp(&facts.location.span, &owner_facts.location.span, sizeof(facts.location.span)) != 0)
            own_name_add_local(region, index, &facts, &binder, path);
    }
    if (*facts.label)
        methods_add_instance_at(region, facts.location.span.line, path);
    return with_owners_instance(region, index, path);
}

/* Adds the functions whose code, inlined in `referrer`, refers to `procedure`. False if any other code there does. */
static bool add_inlined_users(struct region *region, uint32_t referrer, uint32_t procedure, struct users *users)
{
    const struct procedure *host = &region->procedures.items[referrer];
    size_t count;
    const struct reference *references = references_within(region, region_start_with_locals(region, referrer),
                                                           host->start_address + host->bytes, &count);
    bool all = count;
    for (const struct reference *reference = references; count--; reference++) {
        if (reference->target != procedure)
            continue;
        uint32_t holder = reference->procedure;
        const char *path = inlined_at_call(region, holder, reference->address);
        if (path)
            path = with_owners_instance(region, holder, path);
        else if (holder != referrer)
            path = name_local(region, holder);
        if (path)
            add_user(region, users, holder, (struct name_candidate){path, STANDING_NAMED});
        all &= path != NULL;
    }
    return all;
}

/* With `inlined`, a function counts as a user where it was inlined. Otherwise its host does. */
static struct users find_users(struct region *region, uint32_t procedure, bool inlined)
{
    struct users users = {0};
    /* Its queue holds the procedures without a name, each of which stands for its own users. */
    struct referrer_search search = {.region = region, .start = procedure};
    for (uint32_t used = procedure; !users.several; used = search.queue[search.next++]) {
        users.several = references_from_data(region, used);
        users.any |= users.several;
        size_t count;
        const uint32_t *referrers = references_to(region, used, &count);
        for (size_t i = 0; i < count && !users.several; i++) {
            if (referrers[i] == procedure || (inlined && add_inlined_users(region, referrers[i], used, &users)))
                continue;
            struct name_candidate user = own_name_of(region, referrers[i]);
            if (inlined && user.standing == STANDING_FLOATED && inlined_contents(region, referrers[i]).only)
                user = (struct name_candidate){inlined_contents(region, referrers[i]).only, STANDING_NAMED};
            users.through_opaque |= user.standing == STANDING_OPAQUE;
            if (user.path)
                add_user(region, &users, referrers[i], user);
            else
                referrer_search_add(&search, referrers[i]);
        }
        if (search.next == search.count)
            break;
    }
    if (users.several || search.overflowed)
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

/* A loop that has several users, and the code of just one, is that one's. The others have inlined it. */
static const char *user_with_code_in(struct region *region, uint32_t procedure)
{
    enum {
        MAX_ASKED = 256
    };
    size_t count;
    const uint32_t *referrers = references_to(region, procedure, &count);
    const char *found = NULL;
    for (size_t i = 0; i < count && count <= MAX_ASKED; i++) {
        struct name_candidate user = own_name_of(region, referrers[i]);
        if (user.standing != STANDING_NAMED || (found && path_same_name(found, user.path)) ||
            !inlined_holds(region, procedure, user.path))
            continue;
        if (found)
            return NULL;
        found = strings_text(&region->strings,
                             strings_intern_length(&region->strings, user.path, path_top_length(user.path)));
    }
    return found;
}

static struct name_candidate name_floated(struct region *region, uint32_t procedure, const struct users *users)
{
    const char *user = users->through_opaque ? NULL : users->path;
    struct contents contents = inlined_contents(region, procedure);
    if (contents.only)
        return (struct name_candidate){user && !strncmp(user, contents.only, strlen(contents.only)) &&
                                               path_same_name(user, contents.only)
                                           ? user
                                           : contents.only,
                                       STANDING_NAMED};
    const char *author = contents.first && !user ? user_with_code_in(region, procedure) : NULL;
    if (author)
        return (struct name_candidate){author, STANDING_NAMED};
    struct name_candidate candidate = name_from_lines(region, procedure, user);
    if (candidate.path == user && users->guessed)
        candidate.standing = STANDING_GUESSED;
    if (candidate.path)
        return candidate;
    /* GHC names a loop that several functions share after the first of them, which would take the others' time. */
    return contents.first || users->shared ? (struct name_candidate){contents.first, STANDING_GUESSED}
                                           : own_name_guess(region, procedure);
}

/* "insert" for $sinsert_$sgo4, which is the loop of a specialisation; "continue" for content_continue. */
static uint32_t find_original(struct region *region, uint32_t procedure)
{
    struct debug_facts facts;
    struct binder binder, outer;
    debug_facts_of_procedure(region, procedure, &facts);
    binder_parse(facts.binder, &binder);
    binder_parse(binder.referrer, &outer);
    const char *name = binder_is_generic(binder.name) && outer.specialised ? outer.name : binder.name;
    if (!strstr(facts.binder, "$s")) {
        /* Only IPE shows that a binder has no place in the module's source. */
        if (facts.evidence != EVIDENCE_IPE || facts.location.own)
            return 0;
        if (facts.exported && !binder.prefixed)
            name = strchr(name, '_') ? strrchr(name, '_') + 1 : "";
    }
    if (binder_is_generic(name) || binder_is_dictionary(name))
        return 0;
    return strings_intern_length(&region->strings, name, binder_method_length(name));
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
    struct users users = find_users(region, procedure, region->source != EVIDENCE_SYMBOL);
    if (!users.path && region->source != EVIDENCE_SYMBOL)
        users = find_users(region, procedure, false);
    if (candidate.standing == STANDING_FLOATED)
        candidate = name_floated(region, procedure, &users);
    final->reached = users.any;
    if (users.path && !candidate.path)
        final->under = strings_intern_length(&region->strings, users.path, path_top_length(users.path));
    else if (!candidate.path)
        final->copy = find_original(region, procedure);
    finish(region, final, candidate, candidate.path && candidate.path == users.path ? users.procedure : procedure);
}

static struct source_name source_name_from(const struct region *region, const struct final_name *final)
{
    return (struct source_name){.path = final->path ? strings_text(&region->strings, final->path) : NULL,
                                .under = final->under ? strings_text(&region->strings, final->under) : NULL,
                                .copy = final->copy ? strings_text(&region->strings, final->copy) : NULL,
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

static struct source_name name_procedure(struct region *region, uint32_t index)
{
    if (!region->final_names)
        region->final_names = xcalloc(region->procedures.count, sizeof(*region->final_names));
    uint32_t owner = region->procedures.items[index].owner;
    struct final_name *final = &region->final_names[index];
    const char *local =
        final->finished || owner == index || region->source == EVIDENCE_SYMBOL ? NULL : name_local(region, index);
    if (local)
        finish(region, final, (struct name_candidate){local, STANDING_NAMED}, index);
    if (final->finished)
        return source_name_from(region, final);
    return owner == NO_PROCEDURE ? (struct source_name){.procedure = index}
                                 : source_name_from(region, top_level_name(region, owner));
}

struct source_name source_name_at(struct region *region, uint32_t index, uint64_t address)
{
    const struct procedure *procedure = &region->procedures.items[index];
    if (!procedure->table_bytes && procedure->owner != NO_PROCEDURE) /* a slow entry */
        return name_procedure(region, procedure->owner);
    struct source_name name = name_procedure(region, index);
    uint64_t target;
    const char *inlined = region->source == EVIDENCE_SYMBOL ? NULL
                          : scan_jump_at(region->evidence->image, address, &target)
                              ? inlined_at_call(region, index, address)
                              : inlined_at(region, index, address);
    if (!inlined || (name.path && path_same_name(name.path, inlined)))
        return name;
    /* The frame is still its host's: the call that it waits for may be only an argument of the inlined function. */
    if (name.path) {
        name.inlined_path = inlined;
        return name;
    }
    return (struct source_name){.path = inlined, .reached = true, .procedure = index, .inlined = true};
}
