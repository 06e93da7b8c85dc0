/* The colours of flame graphs. The user's code is orange, plugins are pink, and what is not Haskell is muted. */
#pragma once

#include "userspace/model/model.h"
#include "userspace/profile/significance.h"

struct tint {
    int hue, saturation; /* degrees and percent */
};

struct colour {
    char text[8]; /* "#rrggbb" */
};

extern const struct tint palette_activities[ACTIVITY_COUNT];
extern const struct tint palette_structure, palette_gap;
/* Each goes by the name alone, so that a colour means the same in every picture. */
struct tint palette_own(const char *package);
struct tint palette_library(const char *package);
struct tint palette_plugin(const char *name);
struct tint palette_wait(const char *marker);

/* The package ghc is most of a build, so its parts have names and colours of their own. */
struct compiler_part {
    const char *module_prefix, *name;
    struct tint tint;
};

/* NULL for a module that belongs to no part. */
const struct compiler_part *palette_compiler_part(const char *module);

/* For a light background. `shade` is from -3 to 3. */
struct colour palette_colour(struct tint tint, int shade);

/* Red or blue, more deeply for a larger change; yellow within drift; grey. The page's colours.js has the same. */
struct colour palette_change_colour(enum verdict verdict, struct weight_pair weights);
