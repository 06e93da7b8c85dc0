#include "symbolize/names/labels.h"

#include "symbolize/names/binder.h"

enum {
    MAX_REPLACED_DIGITS = 3 /* a part of word128 can be called word1 */
};

bool label_may_be_binder(const struct ipe_entry *entry)
{
    const char *label = entry->label;
    size_t length = strlen(label), width = entry->span.end_column - entry->span.column + 1;
    if (binder_has_prefix(label))
        return true;
    if (entry->span.end_line != entry->span.line || label[path_name_length(label)])
        return false;
    return binder_may_be_renamed(label) ? width <= length + MAX_REPLACED_DIGITS : width == length;
}

static bool is_own(const struct region *region, const struct ipe_entry *entry)
{
    return entry->span.line && *entry->label && region_owns_file(region, entry->file, entry->file_length);
}

static const struct map *noted_names(struct region *region)
{
    if (region->noted_names_read)
        return &region->noted_names;
    region->noted_names_read = true;
    struct ipe *ipe = region->evidence->ipe;
    for (size_t i = ipe_rank(ipe, region->start_address);
         i < ipe_count(ipe) && ipe_address(ipe, i) < region->end_address; i++) {
        struct ipe_entry entry;
        if (!ipe_read(ipe, i, &entry))
            continue;
        evidence_touch(region->evidence, entry.table_name);
        if (is_own(region, &entry) && !label_may_be_binder(&entry))
            map_upsert(&region->noted_names, strings_hash(entry.label, path_name_length(entry.label)), NULL);
    }
    return &region->noted_names;
}

bool label_is_note(struct region *region, const struct ipe_entry *entry)
{
    /* A short expression can have the width of its function's name. Another note then shows that name to be real. */
    return is_own(region, entry) && (!label_may_be_binder(entry) ||
                                     map_find(noted_names(region), strings_hash(entry->label, strlen(entry->label))));
}
