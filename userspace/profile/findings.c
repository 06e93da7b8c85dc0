#include "userspace/profile/findings.h"

enum {
    LEAST_SAMPLES = 200
};

#define GC_BOUND_SHARE 0.5

const char *const finding_keys[FINDING_KIND_COUNT] = {
    [FINDING_UNSPECIALISED] = "unspecialised", [FINDING_GC_BOUND] = "gc_bound",
    [FINDING_SLOW_SYNC] = "slow_sync",         [FINDING_IDLE_CAPABILITIES] = "idle_capabilities",
    [FINDING_CONTENTION] = "contention",       [FINDING_GROWING_HEAP] = "growing_heap",
    [FINDING_INTERPRETED] = "interpreted",
};

void findings_init(struct findings *findings, const struct summary *summary)
{
    *findings = (struct findings){0};
    const struct view *view = summary->view;
    if (view->profile->folded || view->event != EVENT_CPU || query_filters_stacks(&view->query) ||
        query_filters_threads(&view->query) || summary->all.samples < LEAST_SAMPLES)
        return;
    double share = summary_activity_share(summary, ACTIVITY_GC);
    if (share >= GC_BOUND_SHARE)
        findings->items[findings->count++] = (struct finding){
            .kind = FINDING_GC_BOUND,
            .share = share,
            .text = xasprintf("The garbage collector takes %.0f%% of the CPU time.", 100 * share),
            .advice = xasprintf("Run with +RTS -A64m, so that it collects less often."),
        };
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
