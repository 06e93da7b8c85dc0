#include "symbolize/names/placement.h"

#include "symbolize/elf/info_table.h"
#include "symbolize/x86_64/scan.h"

#include <ctype.h>

enum {
    STEP_BYTES = 1 << 16,
    MAX_STRETCH_BYTES = 64 << 20,
};

/* The code between two constructors. */
struct stretch {
    uint64_t start_address, end_address;
    uint64_t earlier_package_end; /* code below this is of the package of `before` */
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

/* A package is linked before those that it uses, so code that refers backwards stays within its package. */
static void follow_backwards(void *context, uint64_t address, uint64_t target)
{
    struct sweep *sweep = context;
    const struct image_segment *segment = image_segment_at(sweep->evidence->image, target);
    if (segment && segment->writable)
        target = relocations_target(sweep->evidence->relocations, target & -(uint64_t)sizeof(uint64_t)).address;
    struct info_table table;
    if (target > sweep->stretch->earlier_package_end || !info_table_at(sweep->evidence->image, target, &table))
        return;
    evidence_touch_addresses(sweep->evidence, target, target + 1);
    sweep->stretch->earlier_package_end = address;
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
    if (stretch.before && stretch.after && !same_unit(stretch.before, stretch.after)) {
        stretch.earlier_package_end = stretch.start_address;
        scan_relative_targets(evidence->image, stretch.start_address, stretch.end_address, follow_backwards,
                              &(struct sweep){evidence, &stretch});
        evidence_touch_addresses(evidence, stretch.start_address, stretch.end_address);
    }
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
    if (earlier)
        *place->module = 0;
}
