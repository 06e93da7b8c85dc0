/* Findings about threads that wait for one another, and cores that have nothing to do. */
#include "userspace/profile/finding_rules.h"
#include "userspace/system/units.h"

enum {
    LEAST_READINGS = 8,
    LEAST_WALL_SAMPLES = 20, /* of the symptom itself */
    LEAST_SYNC_MS = 100,
};

#define LEAST_SYNC_SHARE 0.1
#define LEAST_SYNC_SHARE_IF_STARVED 0.3
#define LEAST_LOCK_SHARE 0.3
#define LEAST_RERUN_SHARE 0.15
/* A lock costs nothing while every capability has other work. */
#define LEAST_IDLE_SHARE_FOR_A_LOCK 0.2
/* Of the readings. A service that waits for requests often has no work at all. */
#define LEAST_ONE_JOB_SHARE 0.7
#define MOST_NO_WORK_SHARE 0.15
/* Foreign code can keep cores busy without a capability. */
#define MOST_BUSY_CORES 1.3

static double idle_share(const struct examined_process *examined)
{
    return finding_ratio(examined->symptoms->load.idle_capability_ns, examined->symptoms->load.capability_ns);
}

/* Collections then also wait for innocent threads that have lost their CPU. */
static bool is_starved(const struct examined_process *examined)
{
    return 2 * examined_ns(examined, SYMPTOM_CPU) < examined->vitals->running_thread_ns;
}

bool finding_of_sync(const struct examined_process *examined, struct finding *finding)
{
    double ns = examined_ns(examined, SYMPTOM_HOLDS_UP);
    finding->share = finding_ratio(ns, (double)examined->vitals->covered_ns);
    if (ns < LEAST_SYNC_MS * NS_PER_MS ||
        finding->share < (is_starved(examined) ? LEAST_SYNC_SHARE_IF_STARVED : LEAST_SYNC_SHARE))
        return false;
    double in_c = examined_share(examined, SYMPTOM_HOLDS_UP_IN_C, SYMPTOM_HOLDS_UP);
    struct buffer text = {0};
    buffer_printf(&text,
                  "For %.0f%% of the time the other threads stood still, because a collection had to wait for %s",
                  100 * finding->share, in_c >= 0.5 ? "an unsafe foreign call" : "a loop that does not allocate");
    finding_add_place(finding, &text, ", mostly in ", examined_culprit(examined, SYMPTOM_HOLDS_UP));
    buffer_printf(&text, ".");
    finding->text = finding_take_text(&text);
    finding->advice =
        xstrdup(in_c >= 0.5 ? "Import the foreign function as safe. ghcprof report -e pause -f tree shows the call."
                            : "Compile its module with -fno-omit-yields, so that the loop can be stopped.");
    return true;
}

static bool finding_of_lock(const struct examined_process *examined, struct finding *finding)
{
    double ns = examined_ns(examined, SYMPTOM_LOCK_WAIT);
    finding->share = finding_ratio(ns, ns + examined_ns(examined, SYMPTOM_WORKING));
    if (examined->symptoms->sums[SYMPTOM_LOCK_WAIT].samples < LEAST_WALL_SAMPLES || finding->share < LEAST_LOCK_SHARE ||
        idle_share(examined) < LEAST_IDLE_SHARE_FOR_A_LOCK || ns < 0.2 * (double)examined->vitals->covered_ns)
        return false;
    struct buffer text = {0};
    buffer_printf(&text, "Threads that have work spend %.0f%% of their time waiting for a lock (an MVar)",
                  100 * finding->share);
    finding_add_place(finding, &text, ", mostly in ", examined_culprit(examined, SYMPTOM_LOCK_WAIT));
    finding_add_place(finding, &text, ". The thread that holds it is mostly in ",
                      examined_culprit(examined, SYMPTOM_LOCK_HELD));
    buffer_printf(&text, ".");
    finding->text = finding_take_text(&text);
    finding->advice =
        xstrdup("Do the slow work, and force its result, before taking the lock; or give each key or "
                "thread its own. ghcprof report -e wall -f tree --split role shows what the holder does.");
    return true;
}

static bool finding_of_reruns(const struct examined_process *examined, struct finding *finding)
{
    finding->share = examined_share(examined, SYMPTOM_RERUN, SYMPTOM_RUNNING);
    if (examined->symptoms->sums[SYMPTOM_RERUN].samples < LEAST_WALL_SAMPLES || finding->share < LEAST_RERUN_SHARE)
        return false;
    struct buffer text = {0};
    buffer_printf(&text, "At least %.0f%% of the running time goes to transactions that conflict and run again",
                  100 * finding->share);
    finding_add_place(finding, &text, ", mostly in ", examined_culprit(examined, SYMPTOM_RERUN));
    buffer_printf(&text, ".");
    finding->text = finding_take_text(&text);
    finding->advice = xstrdup("Do the slow work, and force its result, outside atomically; or split the TVar that the "
                              "threads share.");
    return true;
}

bool finding_of_contention(const struct examined_process *examined, struct finding *finding)
{
    return finding_of_lock(examined, finding) || finding_of_reruns(examined, finding);
}

static double busiest_thread_share(const struct examined_process *examined)
{
    uint64_t most_ns = 0;
    MAP_FOR_EACH (slot, &examined->symptoms->thread_cpu_ns)
        most_ns = MAX(most_ns, slot->value);
    return finding_ratio((double)most_ns, examined_ns(examined, SYMPTOM_CPU) - examined_ns(examined, SYMPTOM_GC));
}

static const char *idleness_advice(const struct examined_process *examined, bool one_thread)
{
    if (!one_thread && !examined->summary->view->profile->period[EVENT_WALL])
        return "Record with -e cpu,wall to see what they wait for.";
    if (!one_thread)
        return "ghcprof report -e wall -f tree --invert shows what they wait for.";
    if (examined->vitals->sparks_by_fate[SPARKS_CREATED])
        return "Make each spark compute all of its result, with rdeepseq or strict fields: rseq and par stop at the "
               "first constructor.";
    return "If it hands work to other threads, force each result there, with evaluate and force: a lazy one is "
           "computed by the thread that needs it. If it has no parallel work, run it with +RTS -N1.";
}

/* It goes by what the runtime had to run, as CPU time is also short on a machine that is busy with other things. */
bool finding_of_idleness(const struct examined_process *examined, struct finding *finding)
{
    const struct load_symptoms *load = &examined->symptoms->load;
    double ns = (double)load->ns, capabilities = ns ? load->capability_ns / ns : 0;
    double mutator_ns = examined_ns(examined, SYMPTOM_CPU) - examined_ns(examined, SYMPTOM_GC);
    if (!examined_has_worked(examined) || load->readings < LEAST_READINGS || capabilities < 1.5 ||
        examined->vitals->cpu_count == 1 || (double)load->one_job_ns < LEAST_ONE_JOB_SHARE * ns ||
        (double)load->no_work_ns > MOST_NO_WORK_SHARE * ns || mutator_ns > MOST_BUSY_CORES * ns ||
        examined_share(examined, SYMPTOM_COMPILING, SYMPTOM_CPU) > 0.1)
        return false;
    bool one_thread = busiest_thread_share(examined) >= 0.85;
    finding->share = idle_share(examined);
    struct buffer text = {0};
    buffer_printf(&text, "Its %.0f capabilities have nothing to run for %.0f%% of their time: %s", capabilities,
                  100 * finding->share, one_thread ? "one thread does nearly all the work" : "its threads take turns");
    finding_add_place(finding, &text, ", mostly in ", examined_culprit(examined, SYMPTOM_CPU));
    buffer_printf(&text, ".");
    finding->text = finding_take_text(&text);
    finding->advice = xstrdup(idleness_advice(examined, one_thread));
    return true;
}
