#include "userspace/commands/query_options.h"

#include "userspace/commands/command.h"
#include "userspace/profile/owner.h"
#include "userspace/system/units.h"

#include <sys/stat.h>

/* query_set knows each option by its long name, so a key only has to be distinct. */
#define KEY (0x1000 + __COUNTER__)

static const struct argp_option sample_options[] = {
    {"event", 'e', "EVENT", 0, "cpu, alloc, wall, calls or pause (default: the first of these that was recorded)", 0},
    {"pid", KEY, "PID[,PID]", 0, "Only these processes", 0},
    {"process", KEY, "NAME", 0, "Only processes of this name; * is a wildcard", 0},
    {"thread", KEY, "ID[,ID]", 0, "Only these Haskell threads", 0},
    {"os-thread", KEY, "TID[,TID]", 0, "Only these OS threads", 0},
    {"capability", KEY, "N[,N]", 0, "Only these capabilities", 0},
    {"label", KEY, "LABEL", 0, "Only Haskell threads with this label; * is a wildcard", 0},
    {"idle-managers", KEY, NULL, 0, "With -e wall, also the runtime's timer and I/O managers while they wait", 0},
    {"since", KEY, "TIME", 0,
     "From this time: +2s (into the recording), -10m (ago), 03:00, '2026-03-01 03:00'. "
     "A bare 10m is ago for a folder, and otherwise into the recording",
     0},
    {"until", KEY, "TIME", 0, "Up to this time", 0},
    {0},
};

static const struct argp_option stack_options[] = {
    {"focus", KEY, "NAME", 0, "Only stacks through this function, module or package, starting there", 0},
    {"ignore", KEY, "NAME", 0, "No stack through it", 0},
    {"hide", KEY, "NAME", 0, "Leave out its frames; their own time goes to their callers", 0},
    {"callers", KEY, "NAME", 0, "Who calls it: inverted stacks that start there", 0},
    {"invert", KEY, NULL, 0, "Turn stacks over, leaf first", 0},
    {"by", KEY, "UNIT", 0, "function (default), owner, line, module, package, closure, or a key of --split", 0},
    {"split", KEY, "KEY[,KEY]", 0,
     "Keep apart each pid, thread, os-thread, label, capability, owner or role; in a build, each compiled-package, "
     "compiled-module, phase, declaration, compiled-line or family",
     0},
    {"own", KEY, "NAME", 0,
     "Your own code is this package or module, in place of what was built with the program; may repeat", 0},
    {"gc", KEY, "MODE", 0, "apart (default), or caller: under the stack that was running when it began", 0},
    {"fold-recursion", KEY, NULL, 0, "Cut cycles of mutual recursion out of stacks", 0},
    {"raw", KEY, NULL, 0, "Every frame, under its raw name", 0},
    {"show-arguments", KEY, NULL, 0,
     "Put command-line arguments, which may be secret, in a page, speedscope file or trace", 0},
    {0},
};

static const struct argp_option size_options[] = {
    {"sort", KEY, "COLUMN", 0, "Order a table by self (default) or total", 0},
    {"limit", KEY, "ROWS", 0, "Rows in a table; 0 for all", 0},
    {"sample-weight", KEY, "COUNT", 0, "What one sample adds to a count of a folded file (default: worked out)", 0},
    {"min-percent", KEY, "PERCENT", 0, "The smallest line of a tree (default: 1)", 0},
    {0},
};

static error_t parse_from(const struct argp_option *options, int key, const char *value, struct argp_state *state)
{
    for (const struct argp_option *option = options; option->name; option++) {
        if (option->key == key) {
            command_check_option(state, query_set(state->input, option->name, value));
            return 0;
        }
    }
    return ARGP_ERR_UNKNOWN;
}

static error_t parse_samples(int key, char *value, struct argp_state *state)
{
    return parse_from(sample_options, key, value, state);
}

static error_t parse_stacks(int key, char *value, struct argp_state *state)
{
    return parse_from(stack_options, key, value, state);
}

static error_t parse_sizes(int key, char *value, struct argp_state *state)
{
    return parse_from(size_options, key, value, state);
}

const struct argp query_samples_argp = {.options = sample_options, .parser = parse_samples};
const struct argp query_stacks_argp = {.options = stack_options, .parser = parse_stacks};
static const struct argp sizes_argp = {.options = size_options, .parser = parse_sizes};

static const struct argp_child children[] = {
    {&query_samples_argp, 0, "Which samples:", 1},
    {&query_stacks_argp, 0, "How stacks are shown:", 2},
    {&sizes_argp, 0, "Tables and trees:", 3},
    {0},
};

static error_t share_input(int key, char *value, struct argp_state *state)
{
    (void)value;
    for (size_t i = 0; key == ARGP_KEY_INIT && children[i].argp; i++)
        state->child_inputs[i] = state->input;
    return ARGP_ERR_UNKNOWN;
}

const struct argp query_argp = {.parser = share_input, .children = children};

struct error *query_load_profile(struct query *query, const char *const *paths, size_t path_count,
                                 struct profile **profile)
{
    for (size_t i = 0; i < path_count; i++) {
        struct stat status;
        if (!stat(paths[i], &status) && S_ISDIR(status.st_mode))
            query_count_back_from(query, realtime_ns());
    }
    struct profile_load_options options = {
        .range = query_time_range(query, NULL),
        .folded_event = query->has_event ? query->event : EVENT_CPU,
        .folded_column = query->folded_column,
        .folded_per_sample = query->folded_per_sample,
        .warnings = command_warnings,
    };
    SCOPED(profile_destroy_scoped) struct profile *loaded = profile_create();
    for (size_t i = 0; i < path_count; i++)
        TRY(profile_load(loaded, paths[i], &options));
    TRY(query_check(query, loaded));
    *profile = TAKE_POINTER(loaded);
    return NULL;
}

static bool matches_any(bool (*matches)(const char *pattern, const struct name *name), const char *pattern,
                        const struct profile *first, const struct profile *second)
{
    for (const struct profile *profile = first; profile; profile = profile == second ? NULL : second)
        VEC_FOR_EACH (location, &profile->locations)
            if (matches(pattern, &location->name))
                return true;
    return false;
}

static void warn_if_unmatched(const char *option, const char *const *patterns, size_t count,
                              const struct profile *first, const struct profile *second)
{
    for (size_t i = 0; i < count; i++)
        if (!matches_any(query_pattern_matches, patterns[i], first, second))
            warnings_add(&command_warnings,
                         "%s '%s' matches no function, module or package; for part of a name, use '*%s*'", option,
                         patterns[i], patterns[i]);
}

static void warn_of_own_code(const struct query *query, const struct profile *first, const struct profile *second)
{
    for (size_t i = 0; i < query->own.count; i++)
        if (!matches_any(owner_name_matches, query->own.items[i], first, second))
            warnings_add(&command_warnings, "--own '%s' matches no package or module; '--by package' lists them",
                         query->own.items[i]);
    SCOPED(owner_finder_deinit) struct owner_finder finder = {.profile = first, .own_names = &query->own};
    if (query_is_by_owner(query) && !query->own.count && !owner_finder_has_own_code(&finder))
        warnings_add(&command_warnings, "no code in the profile is known to be yours; name its packages with --own");
}

void query_warn_of_patterns(const struct query *query, const struct profile *profile, const struct profile *other)
{
    warn_of_own_code(query, profile, other);
    warn_if_unmatched("--focus", query->focus.items, query->focus.count, profile, other);
    warn_if_unmatched("--ignore", query->ignore.items, query->ignore.count, profile, other);
    warn_if_unmatched("--hide", query->hide.items, query->hide.count, profile, other);
    warn_if_unmatched("--callers", &query->callers, query->callers != NULL, profile, other);
}
