#include "userspace/profile/thinning.h"

#include "userspace/profile/profile_store.h"
#include "userspace/recording/reader.h"

#include <inttypes.h>

/* A stack is stored as a change to the one before it in its lane, which may have been left out. */
struct thinned_lane {
    id_list frames;
    uint32_t unchanged; /* since the last stack that was kept */
};

struct thinner {
    struct recording_visitor whole;
    uint64_t factor;
    unsigned short seed[3];
    VEC(struct thinned_lane) lanes;
};

/* The visitor's context must stay the profile, for its other calls. */
static _Thread_local struct thinner *current;

static struct error *thin_sample(void *profile, const struct recording_sample *sample, struct stack_delta delta)
{
    VEC_RESIZE(&current->lanes, MAX(current->lanes.count, delta.lane + 1));
    struct thinned_lane *lane = &current->lanes.items[delta.lane];
    lane->frames.count = delta.shared;
    for (uint32_t i = delta.shared; i < sample->depth; i++)
        VEC_PUSH(&lane->frames, sample->frames[i - delta.shared]);
    lane->unchanged = MIN(lane->unchanged, delta.shared);

    uint64_t factor = sample->event == EVENT_CALLS ? 1 : current->factor;
    if ((uint64_t)nrand48(current->seed) % factor)
        return NULL;
    struct recording_sample kept = *sample;
    kept.weight *= factor;
    kept.thread_allocated *= factor;
    kept.frames = lane->frames.items + lane->unchanged;
    delta.shared = lane->unchanged;
    lane->unchanged = sample->depth;
    return current->whole.sample(profile, &kept, delta);
}

static void thinner_deinit(struct thinner *thinner)
{
    VEC_FOR_EACH (lane, &thinner->lanes)
        VEC_DEINIT(&lane->frames);
    VEC_DEINIT(&thinner->lanes);
    current = NULL;
}

struct error *thinning_load(struct profile *profile, FILE *recording, uint64_t factor)
{
    SCOPED(thinner_deinit) struct thinner thinner = {.whole = profile_visitor(profile), .factor = factor};
    current = &thinner;
    struct recording_visitor visitor = thinner.whole;
    visitor.sample = thin_sample;
    SCOPED(recording_reader_destroy_scoped) struct recording_reader *reader = recording_reader_create(&visitor);
    struct recording_extent extent;
    TRY(recording_read(reader, recording, &extent));
    SCOPED_FREE char *note = xasprintf("this shows one sample in %" PRIu64 ", scaled up; to draw them all, use "
                                       "'ghcprof report -o FILE.html'",
                                       factor);
    return visitor.note(visitor.context, strings_keep(visitor.strings, note));
}
