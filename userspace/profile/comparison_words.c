#include "userspace/profile/comparison_words.h"

#include "base/buffer.h"
#include "userspace/model/words.h"

#include <math.h>

struct units_text comparison_amount_text(const struct comparison *comparison, double amount)
{
    if (amount < 0.5)
        return (struct units_text){"0"};
    return view_weight_text(comparison->unit_view, (uint64_t)fmin(round(amount), 1e19));
}

struct units_text comparison_relative_text(const struct weight_change *change)
{
    struct units_text result;
    if (change->weights.before <= 0 || change->weights.after <= 0)
        snprintf(result.text, sizeof(result.text), "%s",
                 change->weights.after > 0    ? "new"
                 : change->weights.before > 0 ? "gone"
                                              : "");
    else
        snprintf(result.text, sizeof(result.text), "%+.1f%%",
                 100 * (change->weights.after / change->weights.before - 1));
    return result;
}

const char *comparison_verdict_text(enum verdict verdict)
{
    return verdict_is_change(verdict)     ? "significant"
           : verdict == VERDICT_NO_CHANGE ? "within noise"
                                          : verdict_name(verdict);
}

char *comparison_total_text(const struct comparison *comparison)
{
    const struct weight_change *total = &comparison->total;
    const struct view *view = comparison->unit_view;
    const char *what = view->profile->folded ? view_unit(view) : event_kinds[view->event].phrase;
    if (comparison->options.normalize)
        return xasprintf("%s: %s, with BEFORE scaled to match", what,
                         comparison_amount_text(comparison, total->weights.after).text);
    return xasprintf("%s: %s before, %s after (%s, %s)", what,
                     comparison_amount_text(comparison, total->weights.before).text,
                     comparison_amount_text(comparison, total->weights.after).text,
                     *comparison_relative_text(total).text ? comparison_relative_text(total).text : "0%",
                     comparison_verdict_text(total->verdict));
}
