#include "symbolize/names/definitions.h"

#include "base/sort.h"
#include "symbolize/names/binder.h"

/* A line that is known to belong to a top-level name; or, without a name, one on which a definition starts. */
struct landmark {
    uint64_t line;
    const char *name;
    uint32_t end_line;
    bool shared; /* the line is a data declaration's, or has several definitions */
};

struct definitions {
    bool exports_read, lines_read;
    struct map exports;     /* by the hash of a binder: its procedure */
    struct map definitions; /* by the hash of a path: its place in `locations`, plus one */
    VEC(struct location) locations;
    VEC(struct landmark) landmarks;
};

void definitions_destroy(struct definitions *definitions)
{
    if (!definitions)
        return;
    map_deinit(&definitions->exports);
    map_deinit(&definitions->definitions);
    free(definitions->locations.items);
    free(definitions->landmarks.items);
    free(definitions);
}

static struct definitions *definitions_of(struct region *region)
{
    if (!region->definitions)
        region->definitions = xcalloc(1, sizeof(*region->definitions));
    return region->definitions;
}

static uint64_t hash_of(const char *text)
{
    return strings_hash(text, strlen(text));
}

static const struct map *exports_of(struct region *region)
{
    struct definitions *definitions = definitions_of(region);
    if (definitions->exports_read)
        return &definitions->exports;
    definitions->exports_read = true;
    size_t count;
    const struct closure_symbol *closures =
        symbol_table_closures(evidence_symbols(region->evidence), region->module_key, &count);
    for (size_t i = 0; i < count; i++) {
        char binder[NAME_CHARS];
        evidence_touch(region->evidence, closures[i].name);
        const char *end = strrchr(closures[i].name, '_');
        const char *start = memrchr(closures[i].name, '_', (size_t)(end - closures[i].name));
        /* Most closures describe types ($tc, $krep), and no code is named after them. */
        if (start && strncmp(start, "_zdtc", 5) != 0 && encoding_decode(start + 1, (size_t)(end - start - 1), binder))
            *map_upsert(&definitions->exports, hash_of(binder), NULL) = NO_PROCEDURE;
    }
    for (uint32_t i = 0; i < region->procedures.count; i++) {
        struct debug_facts facts;
        if (region->procedures.items[i].owner != i)
            continue;
        debug_facts_of_procedure(region, i, &facts);
        if (facts.exported)
            *map_upsert(&definitions->exports, hash_of(facts.binder), NULL) = i;
    }
    return &definitions->exports;
}

bool definitions_exports(struct region *region, const char *name, size_t length)
{
    return map_find(exports_of(region), strings_hash(name, length));
}

uint32_t definitions_export_procedure(struct region *region, const char *name, size_t length)
{
    const uint64_t *procedure = map_find(exports_of(region), strings_hash(name, length));
    return procedure ? (uint32_t)*procedure : NO_PROCEDURE;
}

static void add_definition(struct definitions *definitions, const char *path, size_t length,
                           const struct location *location)
{
    uint64_t *number = map_upsert(&definitions->definitions, strings_hash(path, length), NULL);
    if (!*number) {
        VEC_PUSH(&definitions->locations, *location);
        *number = definitions->locations.count;
    } else if (location->span.line < definitions->locations.items[*number - 1].span.line) {
        definitions->locations.items[*number - 1] = *location;
    }
}

static void add_path(struct region *region, const char *path, const struct location *location, bool selector)
{
    struct definitions *definitions = region->definitions;
    size_t length = path_name_length(path);
    for (size_t end = length;; end += 1 + path_name_length(path + end + 1)) {
        add_definition(definitions, path, end, location);
        if (!path[end])
            break;
    }
    const char *name = strings_text(&region->strings, strings_intern_length(&region->strings, path, length));
    VEC_PUSH(&definitions->landmarks, (struct landmark){location->span.line, name, location->span.end_line, selector});
}

static void add_notes(struct region *region)
{
    if (region->source == EVIDENCE_IPE) {
        struct ipe *ipe = region->evidence->ipe;
        for (size_t i = ipe_rank(ipe, region->start_address);
             i < ipe_count(ipe) && ipe_address(ipe, i) < region->end_address; i++) {
            char path[NAME_CHARS];
            struct location location;
            if (debug_facts_note(region, i, path, &location))
                add_path(region, path, &location, false);
        }
        return;
    }
    for (uint32_t i = 0; i < region->procedures.count; i++) {
        struct debug_facts facts;
        if (closure_is_constructor(region->procedures.items[i].type))
            continue;
        debug_facts_of_procedure(region, i, &facts);
        if (*facts.label)
            add_path(region, facts.label, &facts.location,
                     facts.location.span.column != 1 && !strcmp(facts.label, facts.binder));
    }
}

/* A binder whose code starts in the first column is that of a top-level definition, unless a note names that line. */
static void add_binder(struct region *region, uint32_t procedure, struct map *named_lines)
{
    struct debug_facts facts;
    struct binder binder;
    debug_facts_of_procedure(region, procedure, &facts);
    const struct source_span *span = &facts.location.span;
    if (*facts.label || !facts.location.own || span->column != 1 || map_find(named_lines, span->line))
        return;
    binder_parse(facts.binder, &binder);
    size_t length = strlen(binder.name), bare = binder_length_without_number(binder.name);
    if (facts.located_by_binder && span->end_column == bare)
        binder.name[length = bare] = 0;
    bool fits = facts.located_by_binder
                    ? !binder_may_be_renamed(binder.name) || span->end_column == length
                    : bare == length && !binder.specialised && (facts.evidence == EVIDENCE_DWARF && facts.exported);
    if (!fits || *binder.referrer || binder_is_generic(binder.name) || binder_is_dictionary(binder.name))
        return;
    add_path(region, binder.name, &facts.location, false);
    map_upsert(named_lines, span->line, NULL);
}

static void mark_shared_lines(struct definitions *definitions)
{
    struct landmark *marks = definitions->landmarks.items;
    for (size_t first = 0, end; first < definitions->landmarks.count; first = end) {
        const char *name = NULL;
        bool shared = false;
        for (end = first; end < definitions->landmarks.count && marks[end].line == marks[first].line; end++) {
            shared |= marks[end].shared || (name && marks[end].name != name);
            name = marks[end].name;
        }
        while (first < end)
            marks[first++].shared = shared;
    }
}

static const struct definitions *lines_of(struct region *region)
{
    struct definitions *definitions = definitions_of(region);
    if (definitions->lines_read || region->source == EVIDENCE_SYMBOL)
        return definitions;
    definitions->lines_read = true;
    VEC_FOR_EACH (row, &region->rows)
        if (row->column == 1 && region_owns_file(region, row->file, strlen(row->file)))
            VEC_PUSH(&definitions->landmarks, (struct landmark){.line = row->line});
    add_notes(region);
    SCOPED_MAP struct map named_lines = {0};
    VEC_FOR_EACH (landmark, &definitions->landmarks)
        if (landmark->name)
            map_upsert(&named_lines, landmark->line, NULL);
    for (uint32_t i = 0; i < region->procedures.count; i++)
        if (!closure_is_constructor(region->procedures.items[i].type))
            add_binder(region, i, &named_lines);
    VEC_SORT_BY_KEY(&definitions->landmarks);
    mark_shared_lines(definitions);
    return definitions;
}

struct location definitions_find(struct region *region, const char *path)
{
    const struct definitions *definitions = lines_of(region);
    const uint64_t *number = map_find(&definitions->definitions, hash_of(path));
    return number ? definitions->locations.items[*number - 1] : (struct location){0};
}

enum line_certainty definitions_name_at(struct region *region, uint32_t line, const char **name)
{
    const struct definitions *definitions = lines_of(region);
    size_t rank = COUNT_AT_MOST(definitions->landmarks.items, definitions->landmarks.count, line, line);
    if (!rank)
        return LINE_UNKNOWN;
    const struct landmark *before = &definitions->landmarks.items[rank - 1];
    const struct landmark *after = rank < definitions->landmarks.count ? before + 1 : NULL;
    *name = before->name ?: after ? after->name : NULL;
    if (!*name)
        return LINE_UNKNOWN;
    if (!before->name)
        return LINE_WITHIN;
    bool covered = before->line == line || (after && after->name == *name);
    for (size_t i = rank; !covered && i && definitions->landmarks.items[i - 1].name == *name; i--)
        covered = definitions->landmarks.items[i - 1].end_line >= line;
    return covered ? LINE_WITHIN : LINE_FOLLOWS;
}

const char *definitions_only_name_at(struct region *region, uint32_t line)
{
    const char *name;
    if (definitions_name_at(region, line, &name) != LINE_WITHIN)
        return NULL;
    const struct definitions *definitions = region->definitions;
    size_t rank = COUNT_AT_MOST(definitions->landmarks.items, definitions->landmarks.count, line, line);
    const struct landmark *before = &definitions->landmarks.items[rank - 1];
    return before->shared ? NULL : before->name;
}
