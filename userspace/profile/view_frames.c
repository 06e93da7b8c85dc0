/* What the frames of a view are called. */
#include "userspace/profile/view_rules.h"

#include "symbolize/closure_type.h"

/* Two functions can share a name, such as Main.main of two programs: then neither's source may be shown. */
static void merge_frame(struct view *view, uint32_t id, const struct view_frame *other)
{
    struct view_frame *frame = &view->frames.items[id];
    frame->flags |= other->flags & NAME_PLUGIN;
    if (!*other->file || map_find(&view->rules->ambiguous_sources, id))
        return;
    if (!*frame->file) {
        frame->file = other->file;
        frame->line = other->line;
    } else if (strcmp(basename(frame->file), basename(other->file)) != 0) {
        map_upsert(&view->rules->ambiguous_sources, id, NULL);
        frame->file = "";
        frame->line = 0;
    } else if (other->line && (!frame->line || other->line < frame->line)) {
        frame->line = other->line;
    }
}

/* A program's name is that of its process, of its C code under --by package, and the start of "app:<0x...>". */
static uint32_t intern_name(struct view *view, const struct view_frame *frame)
{
    const char *program = view->query.renamed_program, *rest = NULL;
    if (view->query.shown_program && !strncmp(frame->name, program, strlen(program)))
        rest = frame->name + strlen(program);
    bool is_code = !view->profile->folded && frame->role != FRAME_PROCESS && view->query.by != UNIT_PACKAGE &&
                   view->query.by != UNIT_MODULE;
    if (!rest || (*rest ? strncmp(rest, ":<", 2) != 0 : is_code || *frame->package))
        return strings_intern(&view->rules->strings, frame->name);
    SCOPED_FREE char *name = xasprintf("%s%s", view->query.shown_program, rest);
    return strings_intern(&view->rules->strings, name);
}

static uint32_t intern_frame(struct view *view, struct view_frame frame)
{
    struct view_rules *rules = view->rules;
    uint32_t name = intern_name(view, &frame);
    bool added;
    uint64_t *id = map_upsert(&rules->frame_index, (uint64_t)frame.role << 32 | name, &added);
    if (added) {
        *id = view->frames.count;
        frame.name = strings_text(&rules->strings, name);
        VEC_PUSH(&view->frames, frame);
        VEC_PUSH(&view->counts_as, (uint32_t)*id);
    } else {
        merge_frame(view, (uint32_t)*id, &frame);
    }
    return (uint32_t)*id;
}

uint32_t view_plain_frame(struct view *view, enum frame_role role, const char *name)
{
    return intern_frame(view, (struct view_frame){name, "", "", "", .kind = NAME_MARKER, .role = role});
}

const char *view_package_name(const struct profile *profile, const struct recording_location *location)
{
    if (location->name.kind == NAME_MARKER)
        return location->name.function;
    if (location->name.kind == NAME_KERNEL)
        return "[kernel]";
    if (*location->name.package)
        return location->name.package;
    const char *file = location->file == RECORDING_NONE ? "" : basename(profile->files.items[location->file].file.path);
    return *file ? file : "[unknown]";
}

static void print_function(struct view *view, const struct recording_location *location)
{
    const struct name *name = &location->name;
    const char *text = view->query.raw && *name->raw ? name->raw : *name->function ? name->function : "[unknown]";
    const struct profile *profile = view->profile;
    bool moved = location->file != RECORDING_NONE && profile->files.items[location->file].rebuilt;
    const char *address = moved && name->flags & NAME_UNNAMED ? strstr(text, "<0x") : NULL;
    if (address)
        buffer_printf(&view->rules->text, "%.*s<unnamed%s", (int)(address - text), text,
                      address + 3 + strspn(address + 3, "0123456789abcdef"));
    else
        buffer_printf(&view->rules->text, "%s", text);
}

static struct view_frame function_frame(const struct name *name)
{
    return (struct view_frame){
        .package = name->package,
        .module = name->module,
        .file = name->function_file,
        .line = name->function_line,
        .kind = name->kind,
        .flags = name->flags,
    };
}

static uint32_t group_frame(struct view *view, const struct recording_location *location)
{
    const struct name *name = &location->name;
    bool by_module = view->query.by == UNIT_MODULE && *name->module && name->kind != NAME_MARKER;
    struct view_frame frame = {
        .name = by_module ? name->module : view_package_name(view->profile, location),
        .package = name->package,
        .module = by_module ? name->module : "",
        .file = "",
        .kind = name->kind,
    };
    frame.flags = (name->flags & NAME_PLUGIN) | (*frame.name == '~' ? NAME_GUESS : 0);
    return intern_frame(view, frame);
}

uint32_t view_code_frame(struct view *view, const struct recording_location *location)
{
    if (view->query.by == UNIT_MODULE || view->query.by == UNIT_PACKAGE)
        return group_frame(view, location);
    const struct name *name = &location->name;
    struct view_frame frame = function_frame(name);
    struct buffer *text = &view->rules->text;
    text->length = 0;
    print_function(view, location);
    const char *kind = view->event == EVENT_LIVE ? name_kind_in_heap(name) : NULL;
    if (kind)
        buffer_printf(text, " (%s)", kind);
    if (view->query.by == UNIT_LINE) {
        frame.file = name->line ? name->source_file : "";
        frame.line = name->line;
        if (name->line)
            buffer_printf(text, " (%s:%u)", basename(name->source_file), name->line);
    }
    if (name->kind == NAME_KERNEL)
        buffer_printf(text, "_[k]");
    frame.name = (const char *)text->bytes;
    return intern_frame(view, frame);
}

uint32_t view_closure_frame(struct view *view, uint32_t closure)
{
    if (closure == RECORDING_NONE)
        return view_plain_frame(view, FRAME_CLOSURE, "[unknown closure]");
    const struct recording_location *location = &view->profile->locations.items[closure];
    const struct name *name = &location->name;
    struct buffer *text = &view->rules->text;
    text->length = 0;
    print_function(view, location);
    const char *kind = name_closure_kind(name);
    if (kind && name->line)
        buffer_printf(text, " (%s at %s:%u)", kind, basename(name->source_file), name->line);
    else if (kind)
        buffer_printf(text, " (%s)", kind);
    if (*name->type)
        buffer_printf(text, " :: %s", name->type);
    struct view_frame frame = function_frame(name);
    frame.name = (const char *)text->bytes;
    frame.role = FRAME_CLOSURE;
    if (name->line) {
        frame.file = name->source_file;
        frame.line = name->line;
    }
    return intern_frame(view, frame);
}

bool view_is_guessed_function(const struct name *name)
{
    return (name->flags & (NAME_GUESS | NAME_UNNAMED)) == NAME_GUESS;
}

uint32_t view_owner_frame(struct view *view, uint32_t id, bool inferred)
{
    if (!view->rules->shown.items[id].owner_frame[inferred]) {
        struct recording_location location = view->profile->locations.items[id];
        if (inferred)
            location.name = name_as_inlined(&location.name);
        SCOPED_FREE char *function = name_top_level(&location.name);
        /* A guess joins the function that it guesses, in the inferred part of its row. */
        bool joins = view_is_guessed_function(&location.name);
        location.name.function = location.name.raw = function + (joins && *function == '~');
        location.name.flags &= joins ? ~NAME_GUESS : ~0;
        view->rules->shown.items[id].owner_frame[inferred] = 1 + view_code_frame(view, &location);
    }
    return view->rules->shown.items[id].owner_frame[inferred] - 1;
}

uint32_t view_for_frame(struct view *view, uint32_t location)
{
    if (!view->rules->shown.items[location].for_frame) {
        uint32_t owner = view_owner_frame(view, location, true);
        struct view_frame frame = view->frames.items[owner];
        SCOPED_FREE char *name = xasprintf("[for %s]", frame.name);
        frame.name = name;
        frame.role = FRAME_FOR;
        uint32_t id = intern_frame(view, frame);
        view->counts_as.items[id] = owner;
        view->rules->shown.items[location].for_frame = 1 + id;
    }
    return view->rules->shown.items[location].for_frame - 1;
}

uint32_t view_find_frame(const struct view *view, enum frame_role role, const char *name)
{
    uint32_t text = strings_intern(&view->rules->strings, name);
    const uint64_t *id = map_find(&view->rules->frame_index, (uint64_t)role << 32 | text);
    return id ? (uint32_t)*id : RECORDING_NONE;
}
