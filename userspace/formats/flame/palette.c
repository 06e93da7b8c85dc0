#include "userspace/formats/flame/palette.h"

#include "base/memory.h"

#include <math.h>
#include <stdio.h>

const struct tint palette_activities[ACTIVITY_COUNT] = {
    [ACTIVITY_HASKELL] = {32, 92},  [ACTIVITY_GC] = {258, 30},    [ACTIVITY_RTS] = {212, 20},
    [ACTIVITY_C] = {178, 34},       [ACTIVITY_KERNEL] = {22, 24}, [ACTIVITY_BLOCKED] = {90, 8},
    [ACTIVITY_UNSAMPLED] = {4, 12}, [ACTIVITY_OTHER] = {300, 8},
};
const struct tint palette_structure = {220, 6}, palette_gap = {4, 60};

struct tint palette_package(size_t rank)
{
    static const struct tint tints[] = {{32, 92}, {96, 56},  {208, 84}, {52, 84}, {150, 54},
                                        {10, 88}, {190, 72}, {236, 78}, {72, 58}, {278, 66}};
    return tints[rank % ARRAY_LENGTH(tints)];
}

struct tint palette_plugin(size_t rank)
{
    static const struct tint tints[] = {{328, 96}, {300, 80}, {346, 96}};
    return tints[rank % ARRAY_LENGTH(tints)];
}

/* CSS's hsl(), which not every SVG renderer knows. */
static struct colour from_hsl(double hue, double saturation_percent, double lightness_percent)
{
    double lightness = lightness_percent / 100, amplitude = saturation_percent / 100 * fmin(lightness, 1 - lightness);
    static const int offsets[] = {0, 8, 4};
    unsigned rgb = 0;
    for (size_t i = 0; i < ARRAY_LENGTH(offsets); i++) {
        double k = fmod(offsets[i] + (hue + 360) / 30, 12);
        rgb = rgb << 8 | (unsigned)lround(255 * (lightness - amplitude * fmax(-1, fmin(fmin(k - 3, 9 - k), 1))));
    }
    struct colour colour;
    snprintf(colour.text, sizeof(colour.text), "#%06x", rgb & 0xffffff);
    return colour;
}

struct colour palette_colour(struct tint tint, int shade)
{
    return from_hsl(tint.hue + 2 * shade, tint.saturation, 75 + 1.8 * shade);
}

struct colour palette_change_colour(enum verdict verdict, struct weight_pair weights)
{
    if (!verdict_is_change(verdict))
        return verdict == VERDICT_WITHIN_DRIFT ? from_hsl(50, 70, 80) : from_hsl(214, 12, 89);
    double depth = sqrt(fabs(weights.after - weights.before) / (weights.after + weights.before));
    return from_hsl(verdict == VERDICT_HIGHER ? 6 : 214, 88, 84 - 17 * depth);
}
