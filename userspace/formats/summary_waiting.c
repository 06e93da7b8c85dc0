#include "userspace/formats/summary_waiting.h"

#include "userspace/formats/json.h"

enum {
    PLACES_NAMED = 2,
    /* One look can catch a thread in the middle of a change. */
    LEAST_SAMPLES = 10,
};

static void describe_places(const struct summary *summary, enum symptom symptom, const char *lead, struct buffer *line)
{
    SCOPED_VEC culprit_list list = {0};
    symptoms_list_culprits(&summary->symptoms, NULL, symptom, &list);
    uint64_t total_ns = symptoms_total(&summary->symptoms, symptom).ns;
    for (size_t i = 0; i < MIN(list.count, (size_t)PLACES_NAMED) && list.items[i].ns >= total_ns / 10; i++) {
        culprit_print(line, i ? " and " : lead, list.items[i]);
        buffer_printf(line, " (%.0f%%)", 100.0 * (double)list.items[i].ns / (double)total_ns);
    }
}

void summary_describe_locks(const struct summary *summary, struct buffer *line)
{
    struct symptom_sum waited = symptoms_total(&summary->symptoms, SYMPTOM_LOCK_WAIT);
    if (waited.samples < LEAST_SAMPLES)
        return;
    buffer_printf(line, "%s of waiting", units_duration(waited.ns).text);
    describe_places(summary, SYMPTOM_LOCK_WAIT, ", in ", line);
    describe_places(summary, SYMPTOM_LOCK_HELD, "; held meanwhile in ", line);
}

void summary_describe_reruns(const struct summary *summary, struct buffer *line)
{
    struct symptom_sum reruns = symptoms_total(&summary->symptoms, SYMPTOM_RERUN);
    if (reruns.samples < LEAST_SAMPLES)
        return;
    buffer_printf(line, "at least %s in transactions that ran again", units_duration(reruns.ns).text);
    describe_places(summary, SYMPTOM_RERUN, ", in ", line);
}

static json_t *part_json(const struct summary *summary, enum symptom symptom)
{
    SCOPED_VEC culprit_list list = {0};
    symptoms_list_culprits(&summary->symptoms, NULL, symptom, &list);
    json_t *owners = json_array();
    VEC_FOR_EACH (culprit, &list)
        json_array_append_new(owners,
                              json_pack("{ss so}", "name", culprit->name, "seconds", json_seconds(culprit->ns)));
    return json_pack("{so so}", "seconds", json_seconds(symptoms_total(&summary->symptoms, symptom).ns), "owners",
                     owners);
}

json_t *summary_waiting_json(const struct summary *summary)
{
    const struct profile *profile = summary->view->profile;
    if (!profile->period[EVENT_WALL] || profile->folded)
        return json_null();
    return json_pack("{so so so}", "lock_wait", part_json(summary, SYMPTOM_LOCK_WAIT), "lock_held",
                     part_json(summary, SYMPTOM_LOCK_HELD), "ran_again", part_json(summary, SYMPTOM_RERUN));
}
