#include "userspace/tools/heap/class_names.h"

#include "base/text.h"

#include <ctype.h>

/* The length of "Data.Map" in "Data.Map.Bin". A constructor such as ":." may have dots of its own. */
static size_t module_length(const char *qualified)
{
    size_t length = 0;
    for (const char *at = qualified, *dot; isupper((unsigned char)*at) && (dot = strchr(at, '.')); at = dot + 1)
        length = (size_t)(dot - qualified);
    return length;
}

static size_t package_length(const char *description)
{
    size_t length = 0;
    while (description[length] != ':' &&
           !(description[length] == '-' && isdigit((unsigned char)description[length + 1])))
        length++;
    return length;
}

/* Its description is exact in any build. What the symbolizer adds is the place of this use of it. */
static void name_constructor(struct strings *strings, const char *description, struct name *name)
{
    SCOPED_FREE char *text = text_clean(xstrdup(description));
    const char *colon = strchr(text, ':'), *qualified = colon ? colon + 1 : text;
    name->function = name->raw = strings_keep(strings, qualified);
    name->module = strings_text(strings, strings_intern_length(strings, qualified, module_length(qualified)));
    name->package = colon ? strings_text(strings, strings_intern_length(strings, text, package_length(text))) : "rts";
    name->function_file = "";
    name->function_line = 0;
    name->kind = NAME_HASKELL;
    name->evidence = EVIDENCE_CONSTRUCTOR;
    /* A library's constructor has a table in the user's module if that uses -fdistinct-constructor-tables. */
    const char *last = strrchr(name->module, '.') ? strrchr(name->module, '.') + 1 : name->module;
    bool declared_there = !name->line || !strncmp(basename(name->source_file), last, strlen(last));
    name->flags = !strcmp(name->package, "main") ? NAME_OWN
                  : declared_there               ? name->flags & (NAME_OWN | NAME_PLUGIN)
                                                 : 0;
}

static void rename_location(void *context, uint32_t location, struct name *name)
{
    struct class_names *names = context;
    /* Naming adds locations of its own, for the functions that use these. */
    if (location >= names->location_classes.count)
        return;
    const struct heap_class *class = &names->analysis->classes[names->location_classes.items[location]];
    if (closure_is_constructor(class->type) && *class->name)
        name_constructor(&names->strings, class->name, name);
    name->flags &= ~NAME_PLUMBING;
    name->closure_type = class->type;
    struct name kept = NAME_EMPTY;
    kept.function = strings_keep(&names->strings, name->function);
    kept.type = strings_keep(&names->strings, name->type);
    kept.source_file = strings_keep(&names->strings, name->line ? name->source_file : name->function_file);
    kept.line = name->line ?: name->function_line;
    kept.kind = name->kind;
    VEC_PUSH(&names->names, kept);
}

static void mention(struct class_names *names, struct space *space, uint32_t index)
{
    const struct heap_class *class = &names->analysis->classes[index];
    uint32_t *location = &names->class_locations.items[index];
    if (*location != RECORDING_NONE)
        return;
    struct mapped_file *file;
    uint64_t address;
    SCOPED_FREE char *name = text_clean(xstrdup(*class->name ? class->name : "[unknown]"));
    bool has_code = class->info && (!*class->name || closure_is_constructor(class->type));
    *location = has_code && space_locate(space, class->info, &file, &address) == CODE_IN_FILE
                    ? locations_in_file(&names->locations, file, address)
                    : locations_of_marker(&names->locations, name);
    if (*location == names->location_classes.count)
        VEC_PUSH(&names->location_classes, index);
}

void class_names_init(struct class_names *names, const struct heap_analysis *analysis, struct space *space,
                      struct recording_writer *writer)
{
    *names = (struct class_names){.analysis = analysis,
                                  .locations = {.files = space->files, .rename = rename_location, .context = names}};
    for (uint32_t i = 0; i < analysis->class_count; i++)
        VEC_PUSH(&names->class_locations, RECORDING_NONE);
    for (uint32_t i = 1; i < analysis->path_count; i++)
        mention(names, space, analysis->paths[i].class);
    for (uint32_t i = 0; i < analysis->suspect_count; i++) {
        mention(names, space, analysis->suspects[i].class);
        mention(names, space, analysis->suspects[i].holder);
        mention(names, space, analysis->suspects[i].applied);
    }
    locations_write(&names->locations, writer);
}

void class_names_deinit(struct class_names *names)
{
    locations_deinit(&names->locations);
    strings_deinit(&names->strings);
    VEC_DEINIT(&names->class_locations);
    VEC_DEINIT(&names->location_classes);
    VEC_DEINIT(&names->names);
}

uint32_t class_names_stack(const struct class_names *names, uint32_t path, uint32_t locations[HEAP_MAX_DEPTH])
{
    const struct heap_path *paths = names->analysis->paths;
    uint32_t depth = 0;
    for (uint32_t at = path; at; at = paths[at].parent)
        depth++;
    for (uint32_t at = path, i = depth; at; at = paths[at].parent)
        locations[--i] = names->class_locations.items[paths[at].class];
    return depth;
}
