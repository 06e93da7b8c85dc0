#include "userspace/profile/finding_rules.h"
#include "userspace/system/units.h"

enum {
    LEAST_SAMPLES = 200,
    LEAST_CPU_MS = 400,
};

/* Of the CPU time or the waiting of all Haskell programs. */
#define LEAST_PART_OF_A_PROCESS 0.25
/* Of the CPU time of all programs. With less, a share of the process is not a share of the profile. */
#define LEAST_PART_OF_A_LONE_PROCESS 0.95

#define BIT(kind) (1U << (kind))

const char *const finding_keys[FINDING_KIND_COUNT] = {
    [FINDING_UNSPECIALISED] = "unspecialised", [FINDING_GC_BOUND] = "gc_bound",
    [FINDING_SLOW_SYNC] = "slow_sync",         [FINDING_IDLE_CAPABILITIES] = "idle_capabilities",
    [FINDING_CONTENTION] = "contention",       [FINDING_GROWING_HEAP] = "growing_heap",
    [FINDING_INTERPRETED] = "interpreted",
};

/* A cause comes before its effects, and those that it explains are left out. */
static const struct {
    bool (*find)(const struct examined_process *examined, struct finding *finding);
    enum finding_kind kind;
    uint32_t explains;
} rules[] = {
    {finding_of_bytecode, FINDING_INTERPRETED,
     BIT(FINDING_UNSPECIALISED) | BIT(FINDING_GC_BOUND) | BIT(FINDING_IDLE_CAPABILITIES)},
    {finding_of_sync, FINDING_SLOW_SYNC, BIT(FINDING_GC_BOUND) | BIT(FINDING_IDLE_CAPABILITIES)},
    {finding_of_contention, FINDING_CONTENTION, BIT(FINDING_IDLE_CAPABILITIES)},
    {finding_of_growth, FINDING_GROWING_HEAP, BIT(FINDING_GC_BOUND)},
    {finding_of_dictionaries, FINDING_UNSPECIALISED, 0},
    {finding_of_collector, FINDING_GC_BOUND, 0},
    {finding_of_idleness, FINDING_IDLE_CAPABILITIES, 0},
};

bool examined_has_worked(const struct examined_process *examined)
{
    struct symptom_sum cpu = examined->symptoms->sums[SYMPTOM_CPU];
    return cpu.samples >= LEAST_SAMPLES && cpu.ns >= LEAST_CPU_MS * NS_PER_MS;
}

struct culprit examined_culprit(const struct examined_process *examined, enum symptom symptom)
{
    SCOPED_VEC culprit_list list = {0};
    symptoms_list_culprits(&examined->summary->symptoms, examined->symptoms, symptom, &list);
    return list.count && 2 * (double)list.items[0].ns >= examined_ns(examined, symptom) ? list.items[0]
                                                                                        : (struct culprit){0};
}

void finding_add_place(struct finding *finding, struct buffer *text, const char *lead, struct culprit function)
{
    if (!function.name)
        return;
    culprit_print(text, lead, function);
    free(finding->function);
    finding->function = xstrdup(function.name);
}

char *finding_take_text(struct buffer *text)
{
    char *taken = (char *)text->bytes;
    *text = (struct buffer){0};
    return taken;
}

static double part_of(const struct symptoms *all, const struct process_symptoms *process, const uint64_t totals[2])
{
    if (all->processes.count == 1)
        return 1;
    return MAX(finding_ratio((double)process->sums[SYMPTOM_CPU].ns, (double)totals[0]),
               finding_ratio((double)process->sums[SYMPTOM_WORKING].ns, (double)totals[1]));
}

static bool is_among_others(const struct summary *summary, const struct process_symptoms *process)
{
    return summary->symptoms.processes.count > 1 ||
           (double)process->sums[SYMPTOM_CPU].ns <
               LEAST_PART_OF_A_LONE_PROCESS * (double)summary->by_event[EVENT_CPU].weight;
}

static void examine(struct findings *findings, const struct summary *summary, const struct process_symptoms *process)
{
    struct examined_process examined = {summary, process, &(struct process_vitals){0}};
    VEC_FOR_EACH (vitals, &summary->vitals.processes)
        examined.vitals = vitals->process == process->process ? vitals : examined.vitals;
    uint32_t skipped = 0;
    for (size_t i = 0; i < findings->count; i++)
        skipped |= BIT(findings->items[i].kind);
    for (size_t i = 0; i < ARRAY_LENGTH(rules) && findings->count < FINDINGS_SHOWN; i++) {
        struct finding finding = {.kind = rules[i].kind};
        if (skipped & BIT(finding.kind) || !rules[i].find(&examined, &finding))
            continue;
        skipped |= rules[i].explains;
        if (is_among_others(summary, process)) {
            const struct recording_process *named = &summary->view->profile->processes.items[process->process];
            SCOPED_FREE char *text = finding.text;
            finding.text = xasprintf("%s (pid %u): %s", named->name, named->pid, text);
        }
        findings->items[findings->count++] = finding;
    }
}

void findings_init(struct findings *findings, const struct summary *summary)
{
    *findings = (struct findings){0};
    const struct symptoms *all = &summary->symptoms;
    if (query_filters_stacks(&summary->view->query) || query_filters_threads(&summary->view->query))
        return;
    uint64_t totals[] = {symptoms_total(all, SYMPTOM_CPU).ns, symptoms_total(all, SYMPTOM_WORKING).ns};
    VEC_FOR_EACH (process, &all->processes)
        if (part_of(all, process, totals) >= LEAST_PART_OF_A_PROCESS)
            examine(findings, summary, process);
}

void findings_deinit(struct findings *findings)
{
    for (size_t i = 0; i < findings->count; i++) {
        free(findings->items[i].text);
        free(findings->items[i].advice);
        free(findings->items[i].function);
    }
    findings->count = 0;
}
