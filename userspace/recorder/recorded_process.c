#include "userspace/recorder/recorded_process.h"

#include "userspace/compiler/work.h"

struct recorded_process *recorded_process_of(struct process *process)
{
    if (!process->recorded)
        process->recorded = xcalloc(1, sizeof(*process->recorded));
    return process->recorded;
}

void recorded_process_destroy(struct recorded_process *recorded, const struct recorder *recorder)
{
    for (size_t i = 0; i < PREVIOUS_STACKS; i++) {
        free(recorded->previous[i].addresses.items);
        free(recorded->previous[i].locations.items);
    }
    for (size_t i = 0; i < recorder->sources.count; i++) {
        if (recorded->source_states[i] && recorder->sources.items[i]->deinit_state)
            recorder->sources.items[i]->deinit_state(recorded->source_states[i]);
        free(recorded->source_states[i]);
    }
    if (recorded->compiler)
        compiler_run_deinit(recorded->compiler);
    free(recorded->compiler);
    free(recorded->gc_caller.items);
    allocated_deinit(&recorded->allocated);
    free(recorded);
}

void *recorder_source_state(const struct event_source *source, struct process *process)
{
    void **state = &recorded_process_of(process)->source_states[source->index];
    if (!*state)
        *state = xcalloc(1, source->state_bytes);
    return *state;
}
