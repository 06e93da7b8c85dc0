#include "userspace/formats/flame/caption.h"

#include "base/buffer.h"
#include "base/text.h"
#include "userspace/model/words.h"
#include "userspace/profile/comparison_words.h"

/* The process with the most weight, or NULL. */
static const struct recording_process *busiest_process(const struct view *view, size_t *process_count)
{
    const struct profile *profile = view->profile;
    *process_count = 0;
    if (profile->folded)
        return NULL;
    SCOPED_MAP struct map weights = {0};
    for (size_t i = 0; i < view->samples.count; i++)
        *map_upsert(&weights, view_sample(view, i)->process, NULL) += view_sample(view, i)->weight;
    const struct map_slot *best = NULL;
    MAP_FOR_EACH (slot, &weights)
        if (!best || slot->value > best->value)
            best = slot;
    *process_count = weights.count;
    return best ? &profile->processes.items[best->key] : NULL;
}

static char *title_of(const struct recording_process *busiest, size_t process_count, const struct query *query)
{
    if (!busiest)
        return xstrdup("Flame graph");
    const char *name =
        query->shown_program && !strcmp(busiest->name, query->renamed_program) ? query->shown_program : busiest->name;
    if (process_count == 1)
        return xstrdup(name);
    return xasprintf("%s and %s other process%s", name, units_count(process_count - 1).text,
                     process_count > 2 ? "es" : "");
}

static void warn_of_losses(struct caption *caption, const struct view *view, const char *side)
{
    struct time_range range = query_time_range(&view->query, view->profile);
    uint64_t lost = 0;
    SCOPED_BUFFER struct buffer causes = {0};
    for (int cause = 0; cause < LOSS_COUNT; cause++) {
        uint64_t count = 0;
        VEC_FOR_EACH (counters, &view->profile->counters)
            if (time_range_holds(range, counters->time_ns))
                count += counters->lost[cause];
        if (count)
            buffer_printf(&causes, "%s%s: %s", lost ? "; " : "", loss_words[cause].phrase, units_count(count).text);
        lost += count;
    }
    if (lost)
        VEC_PUSH(&caption->warnings, xasprintf("%s%s lost sample%s not drawn (%s).", side, units_count(lost).text,
                                               lost == 1 ? " is" : "s are", (char *)causes.bytes));
    VEC_FOR_EACH (note, &view->profile->notes)
        VEC_PUSH(&caption->warnings, xasprintf("%s%s", side, *note));
}

static void add_terms(struct caption *caption, const char *option, const struct query_terms *terms)
{
    for (size_t i = 0; i < terms->count; i++)
        VEC_PUSH(&caption->facts, text_clean(xasprintf("--%s %s", option, terms->items[i])));
}

/* A picture travels without its command line, and must not pass for the whole profile. */
static void add_filters(struct caption *caption, const struct query *query)
{
    add_terms(caption, "focus", &query->focus);
    add_terms(caption, "ignore", &query->ignore);
    add_terms(caption, "hide", &query->hide);
    if (query->callers)
        VEC_PUSH(&caption->facts, text_clean(xasprintf("--callers %s", query->callers)));
    if (query->pids.count || query->threads.count || query->os_threads.count || query->capabilities.count ||
        query->processes.count || query->labels.count)
        VEC_PUSH(&caption->facts, xstrdup("chosen processes or threads only"));
    if (query->since.kind != MOMENT_OPEN || query->until.kind != MOMENT_OPEN)
        VEC_PUSH(&caption->facts, xstrdup("part of the time only"));
}

static void add_figures(struct caption *caption, const struct view *view, const struct recording_process *busiest)
{
    if (busiest && *busiest->ghc_version)
        VEC_PUSH(&caption->facts, xasprintf("GHC %s", busiest->ghc_version));
    if (!view->profile->folded)
        VEC_PUSH(&caption->figures,
                 xasprintf("%s %s", view_weight_text(view, view->weight).text, event_kinds[view->event].key));
    if (view->event == EVENT_LIVE)
        return;
    VEC_PUSH(&caption->figures, view->profile->folded
                                    ? xasprintf("%s %s", units_count(view->weight).text, view_unit(view))
                                    : xasprintf("%s samples", units_count(view->sample_count).text));
    if (view->profile->folded || !view->samples.count)
        return;
    size_t complete = 0;
    for (size_t i = 0; i < view->samples.count; i++)
        complete += view_sample(view, i)->walk_end == WALK_COMPLETE;
    VEC_PUSH(&caption->figures, xasprintf("%s of stacks complete", units_share(complete, view->samples.count).text));
}

static void warn_of_suspects(struct caption *caption, const struct profile *profile)
{
    if (profile->heaps.count != 1)
        return;
    if (profile->heaps.items[0].unknown_objects)
        VEC_PUSH(&caption->warnings, xasprintf("%s objects could not be read, so whatever only they hold is not drawn.",
                                               units_count(profile->heaps.items[0].unknown_objects).text));
    VEC_FOR_EACH (suspect, &profile->suspects)
        VEC_PUSH(&caption->suspects, xasprintf("Suspect, %s: %s", units_bytes(suspect->bytes).text, suspect->text));
}

void caption_init(struct caption *caption, const struct graph *graph)
{
    const struct comparison *comparison = graph->comparison;
    const struct view *view = comparison ? comparison->after.view : graph->layers.items[0].view;
    size_t process_count;
    const struct recording_process *busiest = busiest_process(view, &process_count);
    SCOPED_FREE char *title = title_of(busiest, process_count, &view->query);
    *caption = (struct caption){.title = xasprintf("%s%s", title, comparison ? ", before and after" : "")};
    if (comparison && view->event == EVENT_LIVE) {
        VEC_PUSH(&caption->facts, comparison_total_text(comparison));
    } else if (comparison) {
        VEC_PUSH(&caption->facts,
                 xasprintf("%s samples before", units_count(comparison->before.view->sample_count).text));
        VEC_PUSH(&caption->facts, xasprintf("%s after", units_count(view->sample_count).text));
        VEC_PUSH(&caption->facts, comparison_total_text(comparison));
        warn_of_losses(caption, comparison->before.view, "Before: ");
    } else {
        add_figures(caption, view, busiest);
        warn_of_suspects(caption, view->profile);
    }
    add_filters(caption, &view->query);
    warn_of_losses(caption, view, comparison ? "After: " : "");
}

static void free_texts(caption_texts *texts)
{
    VEC_FOR_EACH (text, texts)
        free(*text);
    VEC_DEINIT(texts);
}

void caption_deinit(struct caption *caption)
{
    free(caption->title);
    free_texts(&caption->facts);
    free_texts(&caption->warnings);
    free_texts(&caption->figures);
    free_texts(&caption->suspects);
}
