#include "symbolize/names/placement.h"

#include "symbolize/elf/info_table.h"
#include "symbolize/names/main_package.h"
#include "symbolize/x86_64/scan.h"

#include <ctype.h>

enum {
    STEP_BYTES = 1 << 16,
    MAX_STRETCH_BYTES = 64 << 20,
    /* Against linker maps, about one place in thirty that no reference crosses is the end of a module. */
    MAX_BREAKS = 8,
};

#define MAIN_DESCRIPTION "main:Main.main"

/* The code between two constructors. */
struct stretch {
    uint64_t start_address, end_address;
    uint64_t earlier_package_end; /* code below this is of the package of `before` */
    uint64_t module_start;        /* code from here on is of the module of `after` */
    const char *before, *after;   /* descriptions, or NULL */
};

void placement_deinit(struct placement *placement)
{
    VEC_DEINIT(&placement->stretches);
}

bool place_of_description(const char *description, struct module_guess *place, char name[NAME_CHARS])
{
    const char *colon = description ? strchr(description, ':') : NULL;
    if (!colon || colon == description)
        return false;
    /* An operator may hold dots, but starts with no capital. */
    const char *start = colon + 1;
    for (const char *dot; isupper((unsigned char)*start) && (dot = strchr(start, '.')) && dot[1];)
        start = dot + 1;
    if (start == colon + 1)
        return false;
    name_copy(name, description, (size_t)(colon - description));
    encoding_package_of_unit(name, place->package);
    name_copy(place->module, colon + 1, (size_t)(start - colon - 2));
    name_copy(name, start, SIZE_MAX);
    return true;
}

static bool is_described(const struct info_table *table)
{
    return table->description && strchr(table->description, ':');
}

static void find_end(struct evidence *evidence, const struct image_segment *segment, uint64_t address,
                     struct stretch *stretch)
{
    stretch->end_address = MIN(segment->address + segment->file_bytes, address + MAX_STRETCH_BYTES);
    for (uint64_t from = address + 1; from < stretch->end_address; from += STEP_BYTES) {
        evidence_touch_addresses(evidence, from, from + 1);
        for (struct info_table table = {.entry_address = from - 1};
             info_table_next(evidence->image, table.entry_address + 1, from + STEP_BYTES, &table);)
            if (is_described(&table)) {
                stretch->end_address = table.entry_address;
                stretch->after = table.description;
                return;
            }
    }
}

static void find_start(struct evidence *evidence, const struct image_segment *segment, uint64_t address,
                       struct stretch *stretch)
{
    stretch->start_address = address - MIN(address - segment->address, (uint64_t)MAX_STRETCH_BYTES);
    for (uint64_t top = address, floor = address + 1; floor > stretch->start_address; top = floor - 1) {
        floor = top - MIN(top - stretch->start_address, (uint64_t)STEP_BYTES);
        evidence_touch_addresses(evidence, top, top + 1);
        for (struct info_table table = {.entry_address = top + 1};
             info_table_previous(evidence->image, floor, table.entry_address - 1, &table);)
            if (is_described(&table)) {
                stretch->start_address = table.entry_address;
                stretch->before = table.description;
                return;
            }
    }
}

struct sweep {
    struct evidence *evidence;
    struct stretch *stretch;
};

/* The table that a reference leads to, directly or through a static closure. */
static bool table_of_target(struct evidence *evidence, uint64_t target, struct info_table *table)
{
    const struct image_segment *segment = image_segment_at(evidence->image, target);
    if (segment && segment->writable) {
        evidence_touch_addresses(evidence, target, target + 1);
        target = relocations_target(evidence->relocations, target & -(uint64_t)sizeof(uint64_t)).address;
    }
    if (target % sizeof(uint64_t))
        return false;
    evidence_touch_addresses(evidence, target, target + 1);
    return info_table_at(evidence->image, target, table);
}

/* A package is linked before those that it uses, so code that refers backwards stays within its package. */
static void follow_backwards(void *context, uint64_t address, uint64_t target)
{
    struct sweep *sweep = context;
    struct info_table table;
    if (table_of_target(sweep->evidence, target, &table) && table.entry_address <= sweep->stretch->earlier_package_end)
        sweep->stretch->earlier_package_end = MAX(sweep->stretch->earlier_package_end, address);
}

/* The walk back from a module's first constructor. */
struct module_walk {
    struct evidence *evidence;
    struct module_guess module;
    uint64_t floor_address;
    struct map used;              /* the entries of the bindings that the code walked so far refers to */
    uint64_t lowest_used_address; /* of those */
    bool tied;                    /* each binding since the last use of one of the module's constructors is in `used` */
    unsigned breaks;              /* places since that use which no reference crosses */
};

static bool is_top_level(const struct info_table *table)
{
    return table->type == CLOSURE_FUN_STATIC || table->type == CLOSURE_THUNK_STATIC;
}

static void add_use(void *context, uint64_t address, uint64_t target)
{
    (void)address;
    struct module_walk *walk = context;
    struct info_table table;
    struct module_guess place;
    char name[NAME_CHARS];
    if (!table_of_target(walk->evidence, target, &table) || table.entry_address < walk->floor_address)
        return;
    if (is_top_level(&table)) {
        map_upsert(&walk->used, table.entry_address, NULL);
        walk->lowest_used_address = MIN(walk->lowest_used_address, table.entry_address);
    } else if (!walk->tied && place_of_description(table.description, &place, name) &&
               !strcmp(place.module, walk->module.module)) {
        walk->tied = true;
        walk->breaks = 0;
    }
}

/* Code of any module uses these constructors, so a use of one ties nothing to them. */
static bool is_used_everywhere(const char *module)
{
    static const char *const modules[] = {"Data.Either",
                                          "GHC.Maybe",
                                          "GHC.Stack.Types",
                                          "GHC.Tuple",
                                          "GHC.Tuple.Prim",
                                          "GHC.Types",
                                          "GHC.Internal.Data.Either",
                                          "GHC.Internal.Maybe",
                                          "GHC.Internal.Stack.Types"};
    for (size_t i = 0; i < ARRAY_LENGTH(modules); i++)
        if (!strcmp(module, modules[i]))
            return true;
    return false;
}

/*
 * GHC emits a binding straight after those that it uses, so an earlier module can end only with a binding that the
 * later code does not use. The code beyond such a binding counts only as far as it uses the module's constructors.
 * Modules that import this one use them too, so the walk ends after a few places that no reference crosses.
 */
static uint64_t find_module_start(struct evidence *evidence, const struct stretch *stretch)
{
    const struct image *image = evidence->image;
    struct module_walk walk = {.evidence = evidence,
                               .floor_address = MAX(stretch->start_address, stretch->earlier_package_end) + 1,
                               .lowest_used_address = UINT64_MAX};
    char name[NAME_CHARS];
    uint64_t start_address = stretch->end_address, end_address = stretch->end_address;
    if (!place_of_description(stretch->after, &walk.module, name) || is_used_everywhere(walk.module.module))
        return start_address;
    for (struct info_table table = {.entry_address = end_address};
         info_table_previous(image, walk.floor_address, table.entry_address - 1, &table);) {
        if (closure_is_continuation(table.type))
            continue;
        if (is_top_level(&table) && !map_find(&walk.used, table.entry_address)) {
            walk.tied = false;
            if (walk.lowest_used_address > table.entry_address && ++walk.breaks > MAX_BREAKS)
                break;
        }
        scan_relative_targets(image, table.entry_address, end_address, add_use, &walk);
        scan_absolute_targets(image, table.entry_address, end_address, walk.floor_address, add_use, &walk);
        evidence_touch_addresses(evidence, table.entry_address, end_address);
        end_address = table.entry_address;
        if (walk.tied)
            start_address = end_address;
    }
    map_deinit(&walk.used);
    return start_address;
}

static bool same_unit(const char *description, const char *other)
{
    return !strncmp(description, other, strcspn(description, ":") + 1);
}

static const struct stretch *stretch_at(struct placement *placement, struct evidence *evidence, uint64_t address)
{
    size_t rank = COUNT_AT_MOST(placement->stretches.items, placement->stretches.count, start_address, address);
    if (rank && address < placement->stretches.items[rank - 1].end_address)
        return &placement->stretches.items[rank - 1];
    const struct image_segment *segment = image_segment_at(evidence->image, address);
    if (!segment || address > INT64_MAX)
        return NULL;
    struct stretch stretch = {0};
    find_start(evidence, segment, address, &stretch);
    find_end(evidence, segment, address, &stretch);
    if (!placement->stretches.count)
        placement->main_end_address = main_package_end(evidence);
    bool holds_main = placement->main_end_address > stretch.start_address &&
                      placement->main_end_address < stretch.end_address &&
                      (!stretch.before || same_unit(MAIN_DESCRIPTION, stretch.before));
    if (holds_main)
        stretch.before = MAIN_DESCRIPTION;
    if (stretch.before && stretch.after && !same_unit(stretch.before, stretch.after)) {
        stretch.earlier_package_end = holds_main ? placement->main_end_address : stretch.start_address;
        scan_relative_targets(evidence->image, stretch.start_address, stretch.end_address, follow_backwards,
                              &(struct sweep){evidence, &stretch});
        evidence_touch_addresses(evidence, stretch.start_address, stretch.end_address);
    }
    stretch.module_start = find_module_start(evidence, &stretch);
    rank = COUNT_AT_MOST(placement->stretches.items, placement->stretches.count, start_address, stretch.start_address);
    VEC_INSERT(&placement->stretches, rank, stretch);
    return &placement->stretches.items[rank];
}

void placement_find(struct placement *placement, struct evidence *evidence, uint64_t address,
                    struct module_guess *place)
{
    const struct stretch *stretch = stretch_at(placement, evidence, address);
    char name[NAME_CHARS];
    bool earlier = stretch && (address <= stretch->earlier_package_end || !stretch->after);
    if (!stretch || !place_of_description(earlier ? stretch->before : stretch->after, place, name))
        *place->package = *place->module = 0;
    else if (earlier || address < stretch->module_start)
        *place->module = 0;
}
