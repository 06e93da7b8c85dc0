#include "userspace/profile/pause_culprits.h"

/* A pause's samples have its time. */
static uint64_t key_of(uint32_t process, uint64_t time_ns, uint32_t frame)
{
    uint64_t parts[] = {process, time_ns, frame};
    return strings_hash(parts, sizeof(parts));
}

static uint32_t culprit_frame(struct view *view, const struct profile_sample *sample)
{
    bool inferred;
    uint32_t owner = view_owner(view, sample, &inferred);
    if (view->frames.items[owner].kind != NAME_MARKER)
        return owner;
    struct view_stack stack = view_stack(view, sample);
    uint32_t leaf = stack.leaf;
    while (leaf && view->frames.items[stack.frames[leaf]].kind == NAME_KERNEL)
        leaf--;
    return stack.frames[leaf];
}

void pause_culprits_init(struct pause_culprits *culprits, const struct profile *profile, const struct query *query)
{
    struct view *view =
        view_create(profile, &(struct query){.has_event = true, .event = EVENT_PAUSE, .own = query->own});
    *culprits = (struct pause_culprits){.view = view};
    SCOPED_MAP struct map sums = {0};
    for (size_t i = 0; i < view->samples.count; i++) {
        const struct profile_sample *sample = view_sample(view, i);
        if (sample->activity == ACTIVITY_GC || sample->activity == ACTIVITY_UNSAMPLED)
            continue;
        uint32_t frame = culprit_frame(view, sample);
        uint64_t pause = key_of(sample->process, sample->time_ns, RECORDING_NONE);
        uint64_t sum = *map_upsert(&sums, key_of(sample->process, sample->time_ns, frame), NULL) += sample->weight;
        uint64_t *most = map_upsert(&culprits->weights, pause, NULL);
        if (sum > *most) {
            *most = sum;
            *map_upsert(&culprits->frames, pause, NULL) = frame;
        }
    }
}

void pause_culprits_deinit(struct pause_culprits *culprits)
{
    view_destroy(culprits->view);
    map_deinit(&culprits->frames);
    map_deinit(&culprits->weights);
}

const char *pause_culprit(const struct pause_culprits *culprits, const struct recording_pause *pause)
{
    uint64_t key = key_of(pause->process, pause->time_ns, RECORDING_NONE);
    const uint64_t *frame = map_find(&culprits->frames, key);
    if (!frame || *map_find(&culprits->weights, key) < pause->sync_ns / 2)
        return NULL;
    return culprits->view->frames.items[*frame].name;
}
