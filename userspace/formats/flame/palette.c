#include "userspace/formats/flame/palette.h"

#include "base/strings.h"

#include <math.h>
#include <stdio.h>

const struct tint palette_activities[ACTIVITY_COUNT] = {
    [ACTIVITY_HASKELL] = {32, 92},  [ACTIVITY_GC] = {258, 30},    [ACTIVITY_RTS] = {212, 20},
    [ACTIVITY_C] = {178, 34},       [ACTIVITY_KERNEL] = {22, 24}, [ACTIVITY_BLOCKED] = {90, 8},
    [ACTIVITY_UNSAMPLED] = {4, 12}, [ACTIVITY_OTHER] = {300, 8},
};
const struct tint palette_structure = {220, 6}, palette_gap = {4, 60};

struct named_tint {
    const char *name;
    struct tint tint;
};

static unsigned pick(const char *name, unsigned choices)
{
    return (unsigned)(strings_hash(name, strlen(name)) % choices);
}

/* Any other name gets a hue that is neither the user's orange nor a plugin's pink. */
static struct tint look_up(const struct named_tint *known, size_t count, const char *name, int saturation)
{
    for (size_t i = 0; i < count; i++)
        if (!strcmp(name, known[i].name))
            return known[i].tint;
    return (struct tint){60 + 13 * (int)pick(name, 18), saturation};
}

struct tint palette_own(const char *package)
{
    return (struct tint){strcmp(package, "main") ? 22 + 5 * (int)pick(package, 5) : 32, 96};
}

struct tint palette_library(const char *package)
{
    /* Those that most programs use are kept apart. */
    static const struct named_tint common[] = {
        {"base", {208, 52}},       {"ghc-internal", {208, 52}}, {"ghc-prim", {222, 48}},
        {"containers", {140, 34}}, {"text", {160, 40}},         {"unordered-containers", {114, 32}},
        {"bytestring", {192, 44}}, {"aeson", {84, 38}},         {"transformers", {238, 46}},
        {"mtl", {238, 46}},        {"vector", {60, 40}},        {"warp", {284, 30}},
        {"ghc", {222, 48}},
    };
    return look_up(common, ARRAY_LENGTH(common), package + (*package == '~'), 34);
}

struct tint palette_plugin(const char *name)
{
    static const struct tint tints[] = {{328, 96}, {312, 84}, {342, 96}};
    return tints[pick(name, ARRAY_LENGTH(tints))];
}

struct tint palette_wait(const char *marker)
{
    static const struct named_tint waits[] = {
        {"[wait: MVar]", {356, 56}}, {"[wait: STM]", {288, 42}},   {"[wait: black hole]", {16, 34}},
        {"[wait: I/O]", {200, 52}},  {"[wait: delay]", {120, 26}}, {"[wait: other]", {90, 8}},
        {"[wait: lock]", {340, 70}}, {"[runnable]", {64, 52}},     {"[foreign call]", {244, 44}},
    };
    return look_up(waits, ARRAY_LENGTH(waits), marker, 36);
}

const struct compiler_part *palette_compiler_part(const char *module)
{
    /* The first that fits counts. */
    static const struct compiler_part parts[] = {
        {"GHC.Parser", "ghc: parser and renamer", {186, 56}}, {"GHC.Rename", "ghc: parser and renamer", {186, 56}},
        {"GHC.Tc", "ghc: type checker", {146, 48}},           {"GHC.HsToCore", "ghc: desugarer", {110, 44}},
        {"GHC.Core.Opt", "ghc: optimiser", {50, 62}},         {"GHC.CoreToStg", "ghc: code generator", {8, 56}},
        {"GHC.CoreToIface", "ghc: interfaces", {290, 36}},    {"GHC.Iface", "ghc: interfaces", {290, 36}},
        {"GHC.Core", "ghc: Core and types", {82, 38}},        {"GHC.Types", "ghc: Core and types", {82, 38}},
        {"GHC.Stg", "ghc: code generator", {8, 56}},          {"GHC.Cmm", "ghc: code generator", {8, 56}},
    };
    module += *module == '~';
    for (size_t i = 0; i < ARRAY_LENGTH(parts); i++)
        if (!strncmp(module, parts[i].module_prefix, strlen(parts[i].module_prefix)))
            return &parts[i];
    return NULL;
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
