/* Findings about how the code was compiled. */
#include "userspace/profile/finding_rules.h"
#include "userspace/profile/naming_advice.h"

enum {
    LEAST_LOOKUPS = 3,
    FUNCTIONS_NAMED = 3,
    CLASSES_NAMED = 2,
};

/* Of a function's own time. Lookups are so short that they only show the cause; the cost is in the overhead. */
#define LEAST_LOOKUP_SHARE 0.001
#define LEAST_OVERHEAD_SHARE 0.3
#define MOST_LIBRARY_SHARE 0.25
/* Of the process's. */
#define LEAST_FUNCTION_SHARE 0.03
#define LEAST_UNSPECIALISED_SHARE 0.25
/* Of the time outside the collector. */
#define LEAST_BYTECODE_SHARE 0.3

static double owner_share(const struct owner_symptoms *owner, enum symptom symptom)
{
    return finding_ratio((double)owner->sums[symptom].ns, (double)owner->sums[SYMPTOM_CPU].ns);
}

static const char *unmarked(const char *name)
{
    return name + (*name == '~');
}

/* main has no constraints. A method without a line is a library's, which GHC copied into the user's module. */
static bool may_be_overloaded(const struct view_frame *frame)
{
    return !strstr(frame->name, "<0x") && strcmp(unmarked(frame->name), "Main.main") != 0 &&
           (frame->line || !strchr(frame->name, '{'));
}

static bool is_unspecialised(const struct examined_process *examined, const struct owner_symptoms *owner)
{
    const struct view_frame *frame = &examined->summary->owners_view->frames.items[owner->frame];
    double lookups = owner_share(owner, SYMPTOM_LOOKUP);
    return may_be_overloaded(frame) &&
           (double)owner->sums[SYMPTOM_CPU].ns >= LEAST_FUNCTION_SHARE * examined_ns(examined, SYMPTOM_CPU) &&
           lookups >= LEAST_LOOKUP_SHARE && lookups > owner_share(owner, SYMPTOM_LIBRARY_LOOKUP) &&
           lookups + owner_share(owner, SYMPTOM_OVERHEAD) >= LEAST_OVERHEAD_SHARE &&
           owner_share(owner, SYMPTOM_LIBRARY) <= MIN(MOST_LIBRARY_SHARE, owner_share(owner, SYMPTOM_OWN_CODE));
}

static void add_to_name(culprit_list *list, struct culprit added)
{
    added.guessed_ns = *added.name == '~' ? added.ns : added.guessed_ns;
    added.name = unmarked(added.name);
    VEC_FOR_EACH (each, list) {
        if (!strcmp(each->name, added.name)) {
            each->ns += added.ns;
            each->guessed_ns += added.guessed_ns;
            return;
        }
    }
    VEC_PUSH(list, added);
}

/* "a, b and c", or "a, b, c and others". */
static void print_names(struct buffer *text, culprit_list *list, size_t most)
{
    symptoms_sort_culprits(list);
    size_t count = MIN(list->count, most);
    for (size_t i = 0; i < count; i++)
        culprit_print(text, !i ? "" : i + 1 == list->count ? " and " : ", ", list->items[i]);
    buffer_printf(text, "%s", count < list->count ? " and others" : "");
}

bool finding_of_dictionaries(const struct examined_process *examined, struct finding *finding)
{
    SCOPED_VEC culprit_list functions = {0};
    SCOPED_VEC culprit_list classes = {0};
    uint64_t ns = 0, lookups = 0;
    VEC_FOR_EACH (owner, &examined->symptoms->owners) {
        if (!is_unspecialised(examined, owner))
            continue;
        ns += owner->sums[SYMPTOM_CPU].ns;
        lookups += owner->sums[SYMPTOM_LOOKUP].samples;
        add_to_name(&functions, (struct culprit){examined->summary->owners_view->frames.items[owner->frame].name,
                                                 owner->sums[SYMPTOM_CPU].ns, owner->sums[SYMPTOM_CPU].guessed_ns});
        VEC_FOR_EACH (each, &owner->classes)
            add_to_name(&classes, (struct culprit){each->name, each->samples, 0});
    }
    finding->share = finding_ratio((double)ns, examined_ns(examined, SYMPTOM_CPU));
    if (!examined_has_worked(examined) || lookups < LEAST_LOOKUPS || finding->share < LEAST_UNSPECIALISED_SHARE)
        return false;
    bool one = functions.count == 1;
    struct buffer text = {0};
    buffer_printf(&text, "%.0f%% of the CPU time goes to code that is not specialised: ", 100 * finding->share);
    print_names(&text, &functions, FUNCTIONS_NAMED);
    buffer_printf(&text, " look%s up the methods of ", one ? "s" : "");
    print_names(&text, &classes, CLASSES_NAMED);
    buffer_printf(&text, " at run time.");
    finding->text = finding_take_text(&text);
    finding->function = xstrdup(functions.items[0].name);
    finding->advice = xasprintf("Mark %s, and the overloaded functions that call %s, INLINABLE, and compile with -O.",
                                one ? "it" : "them", one ? "it" : "them");
    return true;
}

bool finding_of_bytecode(const struct examined_process *examined, struct finding *finding)
{
    double mutator_ns = examined_ns(examined, SYMPTOM_CPU) - examined_ns(examined, SYMPTOM_GC);
    if (!examined_has_worked(examined) ||
        finding_ratio(examined_ns(examined, SYMPTOM_BYTECODE), mutator_ns) < LEAST_BYTECODE_SHARE)
        return false;
    const char *version = examined->summary->view->profile->processes.items[examined->symptoms->process].ghc_version;
    const char *names = naming_has_ipe(version) ? "-finfo-table-map" : "-g";
    finding->share = examined_share(examined, SYMPTOM_BYTECODE, SYMPTOM_CPU);
    finding->text = xasprintf("%.0f%% of the CPU time goes to interpreting bytecode, which is slow and has no names.",
                              100 * finding->share);
    finding->advice =
        xasprintf("Give ghci the flags -fobject-code -O %s, or compile the program with ghc -O %s.", names, names);
    return true;
}
