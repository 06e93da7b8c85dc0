#include "userspace/tools/top/window.h"

const char *const grouping_names[GROUP_COUNT] = {"function", "module", "package", "label", "owner"};

void window_init(struct window *window, enum event event, uint64_t length_ns)
{
    const struct query queries[GROUP_COUNT] = {
        [GROUP_FUNCTION] = {.has_event = true, .event = event},
        [GROUP_MODULE] = {.has_event = true, .event = event, .by = UNIT_MODULE},
        [GROUP_PACKAGE] = {.has_event = true, .event = event, .by = UNIT_PACKAGE},
        [GROUP_LABEL] = {.has_event = true, .event = event, .by = UNIT_PACKAGE, .split = {{TAG_LABEL}, 1}},
        [GROUP_OWNER] = {.has_event = true, .event = event, .by = UNIT_KEY, .by_key = "owner"},
    };
    *window = (struct window){.profile = profile_create(), .event = event, .length_ns = length_ns};
    for (int grouping = 0; grouping < GROUP_COUNT; grouping++)
        window->views[grouping] = view_create(window->profile, &queries[grouping]);
}

static void step_deinit(struct window_step *step)
{
    VEC_DEINIT(&step->samples);
    VEC_DEINIT(&step->frames);
    VEC_DEINIT(&step->runtimes);
    VEC_FOR_EACH (vitals, &step->vitals)
        free((void *)vitals->busy_ns);
    VEC_DEINIT(&step->vitals);
    VEC_DEINIT(&step->pauses);
}

void window_deinit(struct window *window)
{
    VEC_FOR_EACH (step, &window->steps)
        step_deinit(step);
    VEC_DEINIT(&window->steps);
    for (int grouping = 0; grouping < GROUP_COUNT; grouping++)
        view_destroy(window->views[grouping]);
    profile_destroy(window->profile);
}

static void add_sample(struct window *window, struct window_step *step, const struct profile_sample *sample)
{
    struct window_sample kept = {.weight = sample->weight,
                                 .process = sample->process,
                                 .event = sample->event,
                                 .activity = sample->activity,
                                 .complete = sample->walk_end == WALK_COMPLETE};
    for (int grouping = 0; grouping < GROUP_COUNT && sample->event == window->event; grouping++) {
        struct view *view = window->views[grouping];
        struct view_stack stack = view_stack(view, sample);
        if (grouping == GROUP_LABEL) {
            bool labelled = stack.depth > 1 && view->frames.items[stack.frames[1]].role == FRAME_SPLIT;
            stack = (struct view_stack){.frames = stack.frames + labelled, .depth = labelled};
        }
        VEC_RESERVE(&step->frames, step->frames.count + stack.depth);
        memcpy(step->frames.items + step->frames.count, stack.frames, stack.depth * sizeof(*stack.frames));
        step->frames.count += stack.depth;
        kept.depth[grouping] = stack.depth;
        kept.inferred |= stack.inferred;
    }
    VEC_PUSH(&step->samples, kept);
}

static void forget_old_steps(struct window *window)
{
    uint64_t duration_ns = 0;
    size_t frames = 0, kept = 0;
    for (; kept < window->steps.count; kept++) {
        const struct window_step *step = &window->steps.items[window->steps.count - 1 - kept];
        frames += step->frames.count;
        /* A step stays while most of it is inside, so that jitter does not change their number. */
        if (kept && (duration_ns + step->duration_ns / 2 > window->length_ns || frames > WINDOW_MAX_FRAMES))
            break;
        duration_ns += step->duration_ns;
    }
    size_t old = window->steps.count - kept;
    for (size_t i = 0; i < old; i++)
        step_deinit(&window->steps.items[i]);
    memmove(window->steps.items, window->steps.items + old, kept * sizeof(*window->steps.items));
    window->steps.count = kept;
}

void window_advance(struct window *window, uint64_t duration_ns)
{
    struct window_step step = {.duration_ns = duration_ns};
    for (int grouping = 0; grouping < GROUP_COUNT; grouping++)
        view_refresh(window->views[grouping]);
    const struct view *view = window->views[GROUP_FUNCTION];
    for (size_t i = 0; i < view->samples.count; i++)
        add_sample(window, &step, view_sample(view, i));
    VEC_FOR_EACH (sample, &window->profile->samples)
        if (sample->event == EVENT_CPU && window->event != EVENT_CPU)
            add_sample(window, &step, sample);
    VEC_FOR_EACH (counters, &window->profile->counters)
        for (int cause = 0; cause < LOSS_COUNT; cause++)
            step.lost += counters->lost[cause];
    VEC_FOR_EACH (runtime, &window->profile->runtimes)
        VEC_PUSH(&step.runtimes, *runtime);
    VEC_FOR_EACH (vitals, &window->profile->vitals) {
        VEC_PUSH(&step.vitals, *vitals);
        vitals->busy_ns = NULL;
    }
    VEC_FOR_EACH (pause, &window->profile->pauses)
        VEC_PUSH(&step.pauses, *pause);
    profile_drop_samples(window->profile);
    VEC_PUSH(&window->steps, step);
    forget_old_steps(window);
}

uint64_t window_duration_ns(const struct window *window)
{
    uint64_t duration_ns = 0;
    VEC_FOR_EACH (step, &window->steps)
        duration_ns += step->duration_ns;
    return duration_ns;
}

uint64_t window_lost(const struct window *window)
{
    uint64_t lost = 0;
    VEC_FOR_EACH (step, &window->steps)
        lost += step->lost;
    return lost;
}

static void count_sample(const struct window *window, struct window_totals *totals, const struct window_sample *sample)
{
    totals->shown_weight += sample->event == window->event ? sample->weight : 0;
    if (sample->event != EVENT_CPU)
        return;
    totals->weight += sample->weight;
    totals->by_activity[sample->activity] += sample->weight;
    totals->samples++;
    totals->incomplete += !sample->complete;
}

static void count_runtime(struct window_totals *totals, const struct recording_runtime *runtime)
{
    totals->allocated_bytes += runtime->allocated_bytes;
    totals->has_allocation = true;
}

struct window_totals window_totals(const struct window *window, uint32_t process)
{
    struct window_totals totals = {0};
    VEC_FOR_EACH (step, &window->steps) {
        VEC_FOR_EACH (sample, &step->samples)
            if (process == RECORDING_NONE || sample->process == process)
                count_sample(window, &totals, sample);
        VEC_FOR_EACH (runtime, &step->runtimes)
            if (process == RECORDING_NONE || runtime->process == process)
                count_runtime(&totals, runtime);
    }
    return totals;
}

void window_vital_signs(const struct window *window, uint32_t process, struct vital_signs *signs)
{
    VEC_FOR_EACH (step, &window->steps) {
        VEC_FOR_EACH (vitals, &step->vitals)
            if (process == RECORDING_NONE || vitals->process == process)
                vital_signs_add(signs, vitals);
        VEC_FOR_EACH (pause, &step->pauses)
            if (process == RECORDING_NONE || pause->process == process)
                vital_signs_add_pause(signs, pause);
    }
}

void window_totals_by_process(const struct window *window, window_process_totals *totals)
{
    VEC_RESIZE(totals, window->profile->processes.count);
    VEC_FOR_EACH (step, &window->steps) {
        VEC_FOR_EACH (sample, &step->samples)
            count_sample(window, &totals->items[sample->process], sample);
        VEC_FOR_EACH (runtime, &step->runtimes)
            count_runtime(&totals->items[runtime->process], runtime);
    }
}

void window_add_to_table(const struct window *window, enum grouping grouping, uint32_t process,
                         struct function_table *table)
{
    VEC_FOR_EACH (step, &window->steps) {
        const uint32_t *frames = step->frames.items;
        VEC_FOR_EACH (sample, &step->samples) {
            for (enum grouping each = 0; each < GROUP_COUNT; frames += sample->depth[each++]) {
                uint32_t depth = sample->depth[each];
                if (each == grouping && depth && (process == RECORDING_NONE || sample->process == process))
                    function_table_add_stack(
                        table, window->views[grouping],
                        &(struct view_stack){
                            .frames = frames, .depth = depth, .leaf = depth - 1, .inferred = sample->inferred},
                        sample->weight, 1);
            }
        }
    }
}
