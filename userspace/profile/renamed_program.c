#include "userspace/profile/renamed_program.h"

/* The programs of one side, and all that could be a program's name there. */
struct program_names {
    struct map weights; /* by the id of the name */
    struct map known;
};

static void program_names_deinit(struct program_names *names)
{
    map_deinit(&names->weights);
    map_deinit(&names->known);
}

/* A folded file does not say that its first frame is a process, but one without callees is none. */
static const char *program_of(const struct profile *profile, const struct profile_sample *sample)
{
    if (!profile->folded)
        return profile->processes.items[sample->process].name;
    if (sample->depth < 2)
        return NULL;
    SCOPED_FREE uint32_t *locations = xcalloc(sample->depth, sizeof(*locations));
    profile_stack(profile, sample, locations);
    return profile->locations.items[locations[0]].name.function;
}

static void gather(const struct view *view, struct strings *texts, struct program_names *names)
{
    const struct profile *profile = view->profile;
    for (size_t i = 0; i < view->samples.count; i++) {
        const char *name = program_of(profile, view_sample(view, i));
        if (name)
            *map_upsert(&names->weights, strings_intern(texts, name), NULL) += view_sample(view, i)->weight;
    }
    MAP_FOR_EACH (slot, &names->weights)
        map_upsert(&names->known, slot->key, NULL);
    for (size_t i = 0; profile->folded && i < profile->locations.count; i++)
        map_upsert(&names->known, strings_intern(texts, profile->locations.items[i].name.function), NULL);
}

/*
 * The program that only this side has: the one that holds most of its weight or, in a recording, the only one. A
 * folded file's lesser roots are as likely to be functions that came and went.
 */
static const char *own_program(const struct view *view, const struct strings *texts, const struct program_names *names,
                               const struct program_names *others)
{
    const struct map_slot *heaviest = NULL;
    size_t count = 0;
    MAP_FOR_EACH (slot, &names->weights) {
        if (map_find(&others->known, slot->key))
            continue;
        count++;
        if (!heaviest || slot->value > heaviest->value)
            heaviest = slot;
    }
    if (!heaviest || (heaviest->value <= view->weight / 2 && (count > 1 || view->profile->folded)))
        return NULL;
    return strings_text(texts, (uint32_t)heaviest->key);
}

bool renamed_program_find(const struct view *before, const struct view *after, struct strings *texts,
                          const char **old_name, const char **new_name)
{
    SCOPED(program_names_deinit) struct program_names olds = {0};
    SCOPED(program_names_deinit) struct program_names news = {0};
    gather(before, texts, &olds);
    gather(after, texts, &news);
    *old_name = own_program(before, texts, &olds, &news);
    *new_name = own_program(after, texts, &news, &olds);
    return *old_name && *new_name;
}
