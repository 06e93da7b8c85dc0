#include "userspace/sources/alloc/budget.h"

#include "base/memory.h"
#include "userspace/system/units.h"

enum {
    SAMPLES_PER_SECOND = 300,
    SHORTEST_DEFAULT_BYTES = 128 << 10,
    /* All of the target's CPU time. */
    PERIOD_MS = 50,
    SAVED_MS = 100, /* no more than this earns is saved up for a burst */
    SAVED_TICKS = 200,
    WITHDRAWN_MS = 5000,
};

static double share_of(const struct budget *budget, enum budget_part part)
{
    static const double shares[] = {[BUDGET_LARGE_OBJECTS] = 0.3,
                                    [BUDGET_COLLECTION_TIMES] = 0.1,
                                    [BUDGET_HEAP_CHECKS] = 0.1,
                                    [BUDGET_STRINGS] = 0.2,
                                    [BUDGET_SMALL_OBJECTS] = 0.3};
    return shares[part] * alloc_budget_share(budget->terms.options);
}

static double cost_ns(const struct budget *budget, uint64_t cost)
{
    return (double)(cost * budget->terms.trap_ns) / COST_TRAP;
}

static double most_saved_ns(const struct budget *budget, enum budget_part part)
{
    /* Strings are charged a whole tick at a time, so chance alone would empty a small store. */
    uint64_t saved_ns = part == BUDGET_STRINGS ? SAVED_TICKS * budget->terms.tick_ns : 0;
    return share_of(budget, part) * (double)MAX(saved_ns, SAVED_MS * NS_PER_MS);
}

void budget_init(struct budget *budget, struct budget_terms terms, uint64_t cpu_ns)
{
    uint64_t interval = alloc_interval_bytes(terms.options);
    *budget = (struct budget){.terms = terms,
                              .cpu_ns = cpu_ns,
                              .interval_bytes = interval,
                              .default_bytes = interval,
                              .period.start_ns = cpu_ns};
    for (enum budget_part part = 0; part < BUDGET_PROBE_PARTS; part++)
        budget->left_ns[part] = most_saved_ns(budget, part);
    budget->strings_left_ns = most_saved_ns(budget, BUDGET_STRINGS);
}

void budget_spend(struct budget *budget, enum budget_part part, uint64_t cost)
{
    if (alloc_is_unbudgeted(budget->terms.options))
        return;
    if (part == BUDGET_SMALL_OBJECTS)
        budget->period.spent_ns += cost_ns(budget, cost);
    else
        budget->left_ns[part] -= cost_ns(budget, cost);
}

void budget_spend_on_strings(struct budget *budget, uint64_t ns)
{
    if (!alloc_is_unbudgeted(budget->terms.options))
        budget->strings_left_ns -= (double)ns;
}

uint64_t budget_earning_ns(const struct budget *budget, enum budget_part part, uint64_t cost)
{
    return (uint64_t)(cost_ns(budget, cost) / share_of(budget, part));
}

/* A period ends early once its share is spent, so a sudden rise in allocation costs a few shares at most. */
static void choose_interval(struct budget *budget)
{
    const struct budget_period *period = &budget->period;
    double share = share_of(budget, BUDGET_SMALL_OBJECTS), elapsed_ns = (double)(budget->cpu_ns - period->start_ns);
    if (elapsed_ns < PERIOD_MS * NS_PER_MS && period->spent_ns < share * PERIOD_MS * NS_PER_MS)
        return;
    if (period->bytes && elapsed_ns) {
        double wanted = (double)period->bytes / elapsed_ns * NS_PER_SECOND / SAMPLES_PER_SECOND;
        budget->default_bytes = MAX((budget->default_bytes + (uint64_t)wanted) / 2, (uint64_t)SHORTEST_DEFAULT_BYTES);
    }
    double excess = period->spent_ns / (share * MAX(elapsed_ns, 1.0));
    uint64_t affordable = (uint64_t)((double)budget->interval_bytes * MIN(MAX(excess, 0.5), 8.0));
    uint64_t asked = budget->terms.options->every_bytes ?: budget->default_bytes;
    budget->interval_bytes = MIN(MAX(asked, affordable), (uint64_t)ALLOC_MAX_INTERVAL_BYTES);
    budget->period = (struct budget_period){.start_ns = budget->cpu_ns};
}

void budget_advance(struct budget *budget, uint64_t cpu_ns, uint64_t new_bytes)
{
    double used_ns = (double)(cpu_ns - MIN(cpu_ns, budget->cpu_ns));
    budget->cpu_ns = MAX(budget->cpu_ns, cpu_ns);
    budget->period.bytes += new_bytes;
    budget->strings_left_ns = MIN(budget->strings_left_ns + used_ns * share_of(budget, BUDGET_STRINGS),
                                  most_saved_ns(budget, BUDGET_STRINGS));
    for (enum budget_part part = 0; part < BUDGET_PROBE_PARTS; part++) {
        double *left_ns = &budget->left_ns[part];
        uint64_t *until_ns = &budget->withdrawn_until_ns[part];
        *left_ns = MIN(*left_ns + used_ns * share_of(budget, part), most_saved_ns(budget, part));
        if (!*until_ns && *left_ns < 0) {
            *until_ns = budget->cpu_ns + WITHDRAWN_MS * NS_PER_MS;
            *left_ns = 0;
        } else if (budget->cpu_ns >= *until_ns && *left_ns >= 0) {
            *until_ns = 0;
        }
    }
    choose_interval(budget);
}
