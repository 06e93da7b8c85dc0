/* The colours of flame graphs. Packages are vivid, plugins pink, and what is not Haskell is muted. */
#pragma once

#include "userspace/model/model.h"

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

struct noise {
    double sample_weight;
    double least_change; /* as a fraction of the weight before */
};

/* From -1 (vanished) to 1 (new), and 0 for a change that noise explains. The page's colours.js has the same rule. */
double palette_change_strength(double before, double after, struct noise noise);
struct colour palette_change_colour(double strength);
