#include "symbolize/names/methods.h"

#include "base/sort.h"
#include "symbolize/names/definitions.h"
#include "symbolize/names/instances.h"
#include "symbolize/names/references.h"

#include <ctype.h>

/* The instance of the dictionary that holds a method, or of the only dictionary function that refers to it. */
static void find_instance(struct region *region, uint32_t procedure, const struct binder *binder,
                          char instance[NAME_CHARS])
{
    struct haskell_symbol parts;
    const char *dictionary = references_dictionary(region, procedure);
    if (dictionary && encoding_parse_symbol(dictionary, &parts) && binder_is_dictionary(parts.binder) &&
        !strstr(parts.binder, "_$")) {
        name_copy(instance, parts.binder + 2, SIZE_MAX);
        return;
    }
    size_t count, found = 0;
    const uint32_t *referrers = references_to(region, procedure, &count);
    for (size_t i = 0; i < count; i++) {
        struct debug_facts facts;
        debug_facts_of_procedure(region, referrers[i], &facts);
        if (!binder_is_dictionary(facts.binder) || strchr(facts.binder, '_'))
            continue;
        name_copy(instance, facts.binder + 2, SIZE_MAX);
        if (!strcmp(instance, binder->instance))
            return;
        found++;
    }
    /* GHC names a method after the first export that mentions it. A number shows that it was not the only one. */
    if (found != 1)
        name_copy(instance, binder->instance, binder->name[binder_method_length(binder->name)] ? 0 : SIZE_MAX);
}

void methods_path(struct region *region, uint32_t procedure, const struct binder *binder, char path[NAME_CHARS])
{
    char instance[NAME_CHARS];
    name_copy(path, binder->name, binder_method_length(binder->name));
    find_instance(region, procedure, binder, instance);
    size_t bare = binder_length_without_number(path);
    if (path[0] == 'p' && isdigit((unsigned char)path[1])) /* $cp1Ord finds the dictionary of a superclass */
        path[0] = 0;
    else if (!strchr(instance, '1') && word_is_among(" traverse sequence foldMap fold from to ", path, bare) &&
             !definitions_find(region, path).file)
        path[bare] = 0; /* traverse1 is a method only of Traversable1 */
    if (*instance && instances_may_have_method(instance, path))
        path_set_instance(path, instance, instances_length(region, instance));
}

static void add_place(struct region *region, uint32_t index)
{
    struct debug_facts facts;
    struct binder binder;
    debug_facts_of_procedure(region, index, &facts);
    binder_parse(facts.binder, &binder);
    if (!binder.method || !facts.location.own)
        return;
    char path[NAME_CHARS];
    methods_path(region, index, &binder, path);
    /* The first note can be that of something which was inlined here, and so can DWARF's first line without a note. */
    bool placed = *facts.label ? path_same_name(facts.label, path) : facts.located_by_binder;
    const struct source_span *span = &facts.location.span;
    if (placed && path_name_length(path) && path[path_name_length(path)])
        VEC_PUSH(&region->method_places,
                 (struct method_place){strings_hash(path, path_name_length(path)), strings_keep(&region->strings, path),
                                       span->line, MAX(span->line, span->end_line)});
}

static const char *instance_of(const struct method_place *place)
{
    return place->path + path_name_length(place->path);
}

static void read_places(struct region *region)
{
    region->method_places_read = true;
    for (uint32_t i = 0; i < region->procedures.count && region->source != EVIDENCE_SYMBOL; i++)
        if (region->procedures.items[i].owner == i)
            add_place(region, i);
    VEC_SORT_BY_KEY(&region->method_places);
    const struct method_place *places = region->method_places.items;
    for (size_t i = 0; i < region->method_places.count; i++) {
        bool added;
        uint64_t *number = map_upsert(&region->method_lines, places[i].line, &added);
        if (added)
            *number = i + 1;
        else if (*number && strcmp(instance_of(&places[*number - 1]), instance_of(&places[i])) != 0)
            *number = 0;
    }
}

static const struct method_place *find_place(struct region *region, uint32_t line, const char *path)
{
    uint64_t hash = strings_hash(path, path_name_length(path));
    const struct method_place *places = region->method_places.items, *found = NULL;
    for (size_t i = COUNT_AT_MOST(places, region->method_places.count, name_hash, hash);
         i-- && places[i].name_hash == hash;) {
        if (line < places[i].line || line > places[i].end_line)
            continue;
        if (found && found->path != places[i].path) /* one macro or splice made several instances */
            return NULL;
        found = &places[i];
    }
    /* The methods that an instance derives or leaves to their defaults are all on one line. */
    const uint64_t *number = found ? NULL : map_find(&region->method_lines, line);
    return number && *number ? &places[*number - 1] : found;
}

bool methods_add_instance_at(struct region *region, uint32_t line, char path[NAME_CHARS])
{
    if (!region->method_places_read)
        read_places(region);
    const struct method_place *found = path[path_name_length(path)] == '{' ? NULL : find_place(region, line, path);
    if (!found)
        return false;
    char method[NAME_CHARS];
    const char *instance = instance_of(found) + 1;
    name_copy(method, path, path_name_length(path));
    if (!instances_may_have_method(instance, method))
        return false;
    path_set_instance(path, instance, strcspn(instance, "}"));
    return true;
}
