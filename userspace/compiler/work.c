#include "userspace/compiler/work.h"

#include "base/text.h"
#include "userspace/model/build_keys.h"
#include "userspace/system/units.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MAX_REMEMBERED_MODULES = 1 << 16,
    PARALLEL_FOR_MS = 1000,
};

#define SET(field, ...) ((void)snprintf(field, sizeof(field), __VA_ARGS__))

struct work_reading {
    struct work_reader *reader;
    struct compiler_run *run;
    struct process *process;
    const struct snapshot *snapshot;
    const struct stack *stack;
    struct phase_search phase;
};

void work_reader_init(struct work_reader *reader)
{
    *reader = (struct work_reader){0};
    invoker_init(&reader->invoker);
}

void work_reader_deinit(struct work_reader *reader)
{
    frame_meanings_deinit(&reader->meanings);
    map_deinit(&reader->taught_libraries);
    invoker_deinit(&reader->invoker);
}

void compiler_run_deinit(struct compiler_run *run)
{
    stack_meanings_deinit(&run->stack);
    compiled_files_deinit(&run->files);
    estimates_deinit(&run->estimates);
    strings_deinit(&run->names);
    map_deinit(&run->package_by_module);
}

/* Whether the clue's frame is really on the stack, which BPF cannot know, and is one that can be believed. */
static bool is_confirmed(const struct work_reading *reading, const struct snapshot_clue *clue, enum frame_trust trust)
{
    if (clue->of_waiter)
        return reading->phase.in_splice && !trust;
    for (size_t i = reading->stack->frames.count; i--;)
        if (reading->stack->frames.items[i] == clue->frame)
            return (reading->run->stack.of_frame.items[i].trust & trust) == trust;
    return false;
}

/* Gives the clue's text if it is made of letters, digits and `others`. */
static bool read_text(const struct snapshot_clue *clue, const char *others, char text[CLUE_MAX_TEXT_BYTES + 1])
{
    for (size_t i = 0; i < clue->length; i++) {
        unsigned char character = (unsigned char)clue->text[i];
        if (!isalnum(character) && character < 0x80 && (!character || !strchr(others, character)))
            return false;
    }
    memcpy(text, clue->text, clue->length);
    text[clue->length] = 0;
    return *text_clean(text);
}

/* "parsec-3.1.17.0-inplace" is "parsec". A part of a package's own name is never all digits. */
static size_t package_length(const char *unit)
{
    for (const char *dash = unit; (dash = strchr(dash, '-')); dash++) {
        size_t digits = strspn(dash + 1, "0123456789.");
        if (digits && (!dash[1 + digits] || dash[1 + digits] == '-'))
            return (size_t)(dash - unit);
    }
    return strlen(unit);
}

static void remember_module(struct compiler_run *run)
{
    if (run->package_by_module.count >= MAX_REMEMBERED_MODULES)
        return;
    uint32_t package = strings_intern(&run->names, run->latest.package);
    uint64_t *known = map_upsert(&run->package_by_module, strings_intern(&run->names, run->latest.module), NULL);
    if (!package)
        return;
    run->has_several_packages |= run->package && run->package != package;
    *known = run->package = package;
}

static void read_module(const struct work_reading *reading)
{
    struct compiled_work *work = &reading->run->latest;
    const struct snapshot_clue *clues = reading->snapshot->clues, *end = clues + reading->snapshot->clue_count;
    char text[CLUE_MAX_TEXT_BYTES + 1];
    for (const struct snapshot_clue *clue = clues; clue < end; clue++) {
        if ((clue->kind != CLUE_MODULE && clue->kind != CLUE_ANY_MODULE) ||
            !is_confirmed(reading, clue, clue->kind == CLUE_MODULE ? 0 : TRUST_MODULE) || !read_text(clue, "._'", text))
            continue;
        SET(work->module, "%s", text);
        if (clue + 1 < end && clue[1].kind == CLUE_UNIT && read_text(clue + 1, "._-+", text))
            SET(work->package, "%.*s", (int)package_length(text), text);
        remember_module(reading->run);
        return;
    }
}

/* False if the place is not in a declaration or import of the module that is being compiled. */
static bool read_place(const struct work_reading *reading, const struct snapshot_clue *clue)
{
    struct compiled_work *work = &reading->run->latest;
    const struct clue_span *span = clue->span;
    char path[CLUE_MAX_TEXT_BYTES + 1];
    /* An empty span stands for the whole of a module that has no header. */
    if ((span->line == span->end_line && span->column == span->end_column) ||
        !read_text(clue, " !#$%&'()+,-./=@[]^_{}~", path))
        return false;
    const struct declarations *declarations = compiled_files_get(
        &reading->run->files, &reading->reader->invoker, reading->process, path, reading->snapshot->header->time_ns);
    if (!declarations || strcmp(declarations->module, work->module) != 0)
        return false;
    struct declaration_name name;
    if (!declarations_name(declarations, span->line, span->column, &name)) {
        if (!declarations_is_import(declarations, span->line))
            return false;
    } else if (clue->kind == CLUE_BINDER && name.is_local) {
        /* It keeps its place when it is inlined into another declaration and floated out of that. */
        return false;
    } else if (name.is_value) {
        SET(work->declaration, "%.256s.%s", work->module, name.text);
    } else {
        SET(work->declaration, "%s (%.256s)", name.text, work->module);
    }
    SET(work->line, "%s:%" PRIu64, path + (strncmp(path, "./", 2) ? 0 : 2), (uint64_t)span->line);
    if (reading->phase.in_splice && declarations_splice(declarations, span->line, span->column, &name))
        SET(work->phase, PHASE_OF_SPLICE "%s", name.text);
    /* A name may have been cut in the middle of a character. */
    text_clean(work->declaration);
    text_clean(work->phase);
    return true;
}

static void read_clues(const struct work_reading *reading)
{
    struct compiled_work *work = &reading->run->latest;
    for (size_t i = 0; i < reading->snapshot->clue_count; i++) {
        const struct snapshot_clue *clue = &reading->snapshot->clues[i];
        char text[CLUE_MAX_TEXT_BYTES + 1];
        if (clue->kind == CLUE_FAMILY && is_confirmed(reading, clue, TRUST_FAMILY) &&
            read_text(clue, "_'!#$%&*+./<=>?@\\^|-~:", text))
            SET(work->family, "%s", text);
        if (clue->kind >= CLUE_CONSTRAINT &&
            is_confirmed(reading, clue, clue->kind == CLUE_BINDER ? TRUST_BINDER : 0) && read_place(reading, clue))
            return;
    }
}

static void estimate_declaration(struct compiler_run *run)
{
    struct compiled_work *work = &run->latest;
    if (!strcmp(work->phase, PHASE_OF_TYPE_CHECKER))
        estimates_forget(&run->estimates, work->module);
    if (!phases_work_on_code(work->phase))
        return;
    if (*work->declaration) {
        estimates_see(&run->estimates, work->module, work->declaration, work->line);
        return;
    }
    const struct seen_declaration *likely = estimates_deal(&run->estimates, work->module);
    if (likely) {
        SET(work->declaration, INFERRED_MARK "%s", likely->name);
        SET(work->line, INFERRED_MARK "%s", likely->line);
    }
}

static void clear(struct compiled_work *work)
{
    *work->package = *work->module = *work->phase = *work->declaration = *work->line = *work->family = 0;
}

static void read_phase(struct work_reading *reading, char phase[WORK_TEXT_BYTES])
{
    struct frame_meanings *meanings = &reading->reader->meanings;
    struct phase_search *search = &reading->phase;
    struct stack_meanings *stack = &reading->run->stack;
    frame_meanings_look_up(meanings, &reading->process->space, &reading->stack->frames, stack);
    for (size_t i = stack->of_frame.count; i--;)
        phases_see_frame(search, stack->of_frame.items[i]);
    if (search->plugin)
        snprintf(phase, WORK_TEXT_BYTES, PHASE_OF_PLUGIN "%s", strings_text(&meanings->plugins, search->plugin));
    else
        snprintf(phase, WORK_TEXT_BYTES, "%s", search->in_splice ? PHASE_OF_SPLICE "[unknown]" : search->phase ?: "");
}

/*
 * A long collection would make a culprit of whichever declaration was sampled last. So its samples go to the module's
 * recent ones in turn. One of another phase passes nothing on.
 */
static void share_out(struct compiler_run *run)
{
    struct compiled_work *work = &run->latest;
    for (size_t tries = 0; tries < RECENT_SAMPLES && *work->module; tries++) {
        const struct compiled_work *earlier = &run->recent[(run->sample_count - ++run->shared_out) % RECENT_SAMPLES];
        if (*earlier->module && strcmp(earlier->module, work->module) != 0)
            continue;
        bool same_phase = !strcmp(earlier->phase, work->phase);
        SET(work->declaration, "%s", same_phase ? earlier->declaration : "");
        SET(work->line, "%s", same_phase ? earlier->line : "");
        SET(work->family, "%s", same_phase ? earlier->family : "");
        break;
    }
    if (!*work->declaration)
        estimate_declaration(run);
}

/*
 * The heap cannot be read during a collection, so that goes to the work of the sample before. With one thread, the
 * stack that began the collection says whether that work has moved on to another phase since.
 */
static void continue_work(struct work_reading *reading)
{
    struct compiler_run *run = reading->run;
    const struct stack *stack = reading->stack;
    if (!stack->caller_count || stack->frames.items[stack->frames.count - 1] == MARKER_INCOMPLETE)
        return;
    char phase[WORK_TEXT_BYTES];
    read_phase(reading, phase);
    bool is_same = reading->phase.in_splice ? !strncmp(run->latest.phase, PHASE_OF_SPLICE, strlen(PHASE_OF_SPLICE))
                                            : !strcmp(run->latest.phase, phase);
    if (is_same || !*phase || reading->snapshot->header->time_ns < run->parallel_until_ns)
        return;
    if (reading->phase.outside_modules)
        clear(&run->latest);
    *run->latest.declaration = *run->latest.line = *run->latest.family = 0;
    SET(run->latest.phase, "%s", phase);
}

static void note_capability(struct compiler_run *run, const struct snapshot *snapshot)
{
    if (!snapshot->capability)
        return;
    if (run->capability && run->capability != snapshot->capability_address)
        run->parallel_until_ns = snapshot->header->time_ns + PARALLEL_FOR_MS * NS_PER_MS;
    run->capability = snapshot->capability_address;
}

const struct compiled_work *work_read(struct work_reader *reader, struct compiler_run *run, struct process *process,
                                      const struct snapshot *snapshot, const struct stack *stack)
{
    struct work_reading reading = {reader, run, process, snapshot, stack, {0}};
    if (stack->activity == ACTIVITY_GC || stack->frames.items[stack->frames.count - 1] == MARKER_RTS) {
        continue_work(&reading);
        share_out(run);
        return &run->latest;
    }
    /* Without the root, an inner phase could pass for the outermost. */
    if (!stack->thread || stack->end != WALK_COMPLETE)
        return NULL;
    note_capability(run, snapshot);
    clear(&run->latest);
    read_phase(&reading, run->latest.phase);
    if (!reading.phase.outside_modules)
        read_module(&reading);
    if (*run->latest.module) {
        read_clues(&reading);
        estimate_declaration(run);
    }
    run->recent[run->sample_count++ % RECENT_SAMPLES] = run->latest;
    run->shared_out = 0;
    return &run->latest;
}

void work_add_tags(const struct compiled_work *work, struct tags *tags)
{
    tags_add(tags, TAG_COMPILED_PACKAGE, work->package);
    tags_add(tags, TAG_COMPILED_MODULE, work->module);
    tags_add(tags, TAG_PHASE, work->phase);
    tags_add(tags, TAG_DECLARATION, work->declaration);
    tags_add(tags, TAG_COMPILED_LINE, work->line);
    tags_add(tags, TAG_FAMILY, work->family);
}
