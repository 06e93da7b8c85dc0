/* The colours of flame graphs. Packages are vivid, plugins pink, and what is not Haskell is muted. */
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
/* Rank 0 is the heaviest. */
struct tint palette_package(size_t rank);
struct tint palette_plugin(size_t rank);

/* For a light background. `shade` is from -3 to 3. */
struct colour palette_colour(struct tint tint, int shade);

/* Red or blue, more deeply for a larger change; yellow within drift; grey. The page's colours.js has the same. */
struct colour palette_change_colour(enum verdict verdict, struct weight_pair weights);
