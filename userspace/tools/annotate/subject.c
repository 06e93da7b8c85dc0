#include "userspace/tools/annotate/subject.h"

#include "base/buffer.h"
#include "userspace/profile/function_table.h"

enum {
    MAX_CANDIDATES_LISTED = 20
};

enum match {
    MATCH_NONE,
    MATCH_PART_IN_ANY_CASE,
    MATCH_PART,
    MATCH_LAST_WORDS, /* "insert" or "Internal.insert", of "Data.Map.Internal.insert" */
    MATCH_WHOLE,
};

static const char *unmarked(const char *name)
{
    return name + (*name == '~');
}

static bool is_within(const char *function, const char *outer)
{
    size_t length = strlen(unmarked(outer));
    function = unmarked(function);
    return !strncmp(function, unmarked(outer), length) && (!function[length] || function[length] == '.');
}

bool subject_covers(const struct subject *subject, const char *function)
{
    return is_within(function, subject->name);
}

/* A function that has samples only in its local bindings is a candidate too: `length` then ends before theirs. */
static enum match match_of(const struct view_frame *frame, const char *wanted, size_t *length)
{
    const char *name = unmarked(frame->name);
    size_t wanted_length = strlen(wanted), module_length = strlen(unmarked(frame->module));
    *length = strlen(name);
    for (const char *at = name; (at = strstr(at, wanted)); at++) {
        size_t end = (size_t)(at - name) + wanted_length;
        if ((at == name || at[-1] == '.') && (!name[end] || name[end] == '.') && end > module_length) {
            *length = end;
            return at == name ? MATCH_WHOLE : MATCH_LAST_WORDS;
        }
    }
    return strstr(name, wanted) ? MATCH_PART : strcasestr(name, wanted) ? MATCH_PART_IN_ANY_CASE : MATCH_NONE;
}

struct candidate {
    const char *name;
    uint64_t total;
};

typedef VEC(struct candidate) candidate_list;

static void add_candidate(candidate_list *candidates, struct candidate candidate)
{
    VEC_FOR_EACH (known, candidates) {
        if (is_within(candidate.name, known->name))
            return;
        if (is_within(known->name, candidate.name)) {
            known->name = candidate.name;
            return;
        }
    }
    VEC_PUSH(candidates, candidate);
}

static struct error *choose(struct subject *subject, const char *wanted)
{
    struct view *view = subject->view;
    SCOPED(function_table_deinit) struct function_table table = {0};
    SCOPED_VEC function_rows rows = {0};
    SCOPED_VEC candidate_list candidates = {0};
    function_table_add(&table, view);
    function_table_list(&table, view, FUNCTION_ORDER_TOTAL, &rows);
    enum match best = MATCH_PART_IN_ANY_CASE;
    VEC_FOR_EACH (row, &rows) {
        const struct view_frame *frame = &view->frames.items[row->frame];
        size_t length = 0;
        enum match match = frame->kind == NAME_MARKER ? MATCH_NONE : match_of(frame, unmarked(wanted), &length);
        if (match > best)
            candidates.count = 0;
        best = MAX(best, match);
        if (match == best && candidates.count <= MAX_CANDIDATES_LISTED)
            add_candidate(
                &candidates,
                (struct candidate){strings_text(&subject->names,
                                                strings_intern_length(&subject->names, unmarked(frame->name), length)),
                                   row->total});
    }
    if (!candidates.count)
        return error_create(ERROR_FAILURE,
                            "no sampled function has '%s' in its name; 'ghcprof report -f top' lists them", wanted);
    subject->name = candidates.items[0].name;
    if (candidates.count == 1)
        return NULL;
    SCOPED_BUFFER struct buffer list = {0};
    for (size_t i = 0; i < MIN(candidates.count, MAX_CANDIDATES_LISTED); i++)
        buffer_printf(&list, "\n  %5.1f%%  %s", 100 * (double)candidates.items[i].total / (double)view->weight,
                      candidates.items[i].name);
    return error_create(ERROR_FAILURE, "'%s' is part of several names; give more of one:%s%s", wanted, list.bytes,
                        candidates.count > MAX_CANDIDATES_LISTED ? "\n  and more" : "");
}

static struct hot_spot *spot_at(struct subject *subject, struct map *indices, uint32_t location, uint32_t process)
{
    bool added;
    uint64_t *index = map_upsert(indices, location, &added);
    if (added) {
        *index = subject->spots.count;
        VEC_PUSH(&subject->spots,
                 (struct hot_spot){.location = &subject->view->profile->locations.items[location], .process = process});
    }
    return &subject->spots.items[*index];
}

/* Each stack counts at its innermost frame in the subject, which may be an inferred owner. */
static void gather(struct subject *subject)
{
    struct view *view = subject->view;
    const struct profile *profile = view->profile;
    SCOPED_FREE bool *covered = xcalloc(profile->locations.count, sizeof(*covered));
    for (size_t i = 0; i < profile->locations.count; i++)
        covered[i] = subject_covers(subject, profile->locations.items[i].name.function) ||
                     subject_covers(subject, profile->locations.items[i].name.inlined);
    SCOPED_MAP struct map indices = {0};
    for (size_t i = 0; i < view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(view, i);
        uint32_t whole_depth;
        const uint32_t *stack = view_locations(view, sample, &whole_depth);
        uint32_t first = view->query.gc_caller ? 0 : sample->caller_depth, depth = whole_depth;
        while (depth > first && !covered[stack[depth - 1]])
            depth--;
        if (depth == first)
            continue;
        struct hot_spot *spot = spot_at(subject, &indices, stack[depth - 1], sample->process);
        bool own = depth == whole_depth;
        *(own ? &spot->heat.self : &spot->heat.calls) += sample->weight;
        *(own ? &subject->heat.self : &subject->heat.calls) += sample->weight;
        subject->self_samples += own;
    }
}

struct error *subject_init(struct subject *subject, const struct profile *profile, const struct query *query,
                           const char *wanted)
{
    *subject = (struct subject){.view = view_create(profile, query)};
    if (profile->folded)
        return error_create(ERROR_FAILURE, "folded stacks have no addresses or lines; annotate needs a recording");
    TRY(choose(subject, wanted));
    gather(subject);
    return NULL;
}

void subject_deinit(struct subject *subject)
{
    if (subject->view)
        view_destroy(subject->view);
    VEC_DEINIT(&subject->spots);
    strings_deinit(&subject->names);
}
