/* The rule for each kind of finding. Private to findings.c and the files that hold them. */
#pragma once

#include "base/buffer.h"
#include "userspace/profile/findings.h"

/* One process under examination. */
struct examined_process {
    const struct summary *summary;
    const struct process_symptoms *symptoms;
    const struct process_vitals *vitals; /* zeroed if the recording has none */
};

/* Each is false if the process does not have the fault. Otherwise it fills in all but the kind. */
bool finding_of_dictionaries(const struct examined_process *examined, struct finding *finding);
bool finding_of_bytecode(const struct examined_process *examined, struct finding *finding);
bool finding_of_collector(const struct examined_process *examined, struct finding *finding);
bool finding_of_growth(const struct examined_process *examined, struct finding *finding);
bool finding_of_sync(const struct examined_process *examined, struct finding *finding);
bool finding_of_idleness(const struct examined_process *examined, struct finding *finding);
bool finding_of_contention(const struct examined_process *examined, struct finding *finding);

static inline double finding_ratio(double part, double whole)
{
    return whole > 0 ? MIN(part / whole, 1.0) : 0;
}

static inline double examined_ns(const struct examined_process *examined, enum symptom symptom)
{
    return (double)examined->symptoms->sums[symptom].ns;
}

static inline double examined_share(const struct examined_process *examined, enum symptom part, enum symptom whole)
{
    return finding_ratio(examined_ns(examined, part), examined_ns(examined, whole));
}

/* Whether it used enough CPU time for its shares to be sure, and to matter. */
bool examined_has_worked(const struct examined_process *examined);
/* The user's function that has at least half of a symptom. Its name is NULL if there is none. */
struct culprit examined_culprit(const struct examined_process *examined, enum symptom symptom);
/* Appends `lead` and the function, unless it has no name, and makes that the finding's function. */
void finding_add_place(struct finding *finding, struct buffer *text, const char *lead, struct culprit function);
/* Leaves the buffer empty. */
char *finding_take_text(struct buffer *text);
