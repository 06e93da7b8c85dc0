/* What the weights of a view are in. */
#include "userspace/profile/folded_counts.h"
#include "userspace/profile/view.h"

/* Whether the weights are a folded file's bare counts, whose unit is not the event's. */
static bool has_bare_counts(const struct view *view)
{
    return view->profile->folded && (event_measures_time(view->event) || view->profile->folded_decimals);
}

const char *view_unit(const struct view *view)
{
    if (has_bare_counts(view))
        return view->profile->folded_decimals || view->profile->folded_sample_weight != 1
                   ? folded_counts_fraction_name(view->profile->folded_decimals)
                   : "samples";
    static const char *const names[] = {[IN_NANOSECONDS] = "nanoseconds", [IN_BYTES] = "bytes", [IN_CALLS] = "calls"};
    return names[event_kinds[view->event].unit];
}

struct units_text view_weight_text(const struct view *view, uint64_t weight)
{
    if (has_bare_counts(view) || event_kinds[view->event].unit == IN_CALLS)
        return units_count(weight);
    return event_measures_time(view->event) ? units_duration(weight) : units_bytes(weight);
}

uint64_t view_weight_count(const struct view *view, uint64_t weight)
{
    uint64_t period = view->profile->period[view->event];
    if (!event_measures_time(view->event) || !period)
        return weight;
    return weight / period + (weight % period >= period - period / 2);
}
