#include "symbolize/names/inlined.h"

#include "symbolize/names/binder.h"
#include "symbolize/names/definitions.h"
#include "symbolize/names/methods.h"
#include "symbolize/names/references.h"
#include "symbolize/x86_64/decoder.h"

#include <ctype.h>

enum {
    WORD = 8,
    MAX_CALL_BYTES = 128, /* from the instruction that pushes a return point to the jump */
};

static uint64_t end_of(const struct procedure *procedure)
{
    return procedure->start_address + procedure->bytes;
}

static const char *with_instance_at(struct region *region, const char *name, uint32_t line)
{
    char path[NAME_CHARS];
    name_copy(path, name, SIZE_MAX);
    methods_add_instance_at(region, line, path);
    return strings_keep(&region->strings, path);
}

/* A constructor that evaluates its strict fields is no function to charge them to. */
static const char *note_of_entry(struct region *region, size_t entry)
{
    char path[NAME_CHARS];
    struct location location;
    return debug_facts_note(region, entry, path, &location) && !isupper((unsigned char)*path)
               ? with_instance_at(region, path, location.span.line)
               : NULL;
}

static const char *name_of_line(struct region *region, uint32_t line)
{
    const char *name = definitions_only_name_at(region, line);
    return name ? with_instance_at(region, name, line) : NULL;
}

static const char *name_of_row(struct region *region, const struct dwarf_row *row)
{
    return region_owns_file(region, row->file, strlen(row->file)) ? name_of_line(region, row->line) : NULL;
}

/* A return point has the note of its call. The code that follows may be another function's, unless the next agrees. */
static const char *note_at(struct region *region, const struct procedure *procedure, uint64_t address)
{
    struct ipe *ipe = region->evidence->ipe;
    size_t rank = ipe_rank(ipe, address);
    if (!rank || ipe_address(ipe, rank - 1) <= procedure_entry(procedure))
        return NULL;
    const char *before = note_of_entry(region, rank - 1);
    if (!before || ipe_address(ipe, rank - 1) == address)
        return before;
    bool followed = rank < ipe_count(ipe) && ipe_address(ipe, rank) < end_of(procedure);
    const char *after = followed ? note_of_entry(region, rank) : NULL;
    return after && path_same_name(before, after) ? before : NULL;
}

const char *inlined_at(struct region *region, uint32_t index, uint64_t address)
{
    const struct procedure *procedure = &region->procedures.items[index];
    if (region->source == EVIDENCE_IPE)
        return note_at(region, procedure, address);
    struct location location = debug_facts_location_at(region, index, address);
    /* The entry stands for the whole procedure, as in a closure's header. */
    return location.own && address > procedure_entry(procedure) ? name_of_line(region, location.span.line) : NULL;
}

/* The return point whose address is the nearest operand before `address`, as its number in the IPE data plus one. */
static size_t pushed_return_point(struct region *region, const struct procedure *procedure, uint64_t address)
{
    struct ipe *ipe = region->evidence->ipe;
    size_t rank = ipe_rank(ipe, address);
    uint64_t start = MAX(rank ? ipe_address(ipe, rank - 1) : 0, address - MIN(address, (uint64_t)MAX_CALL_BYTES));
    size_t found = 0;
    struct cursor code = image_cursor(region->evidence->image, start);
    code.length = MIN(code.length, address - start);
    for (int32_t operand; CURSOR_READ(&code, &operand); code.position -= sizeof(operand) - 1) {
        const uint64_t targets[] = {(uint32_t)operand, start + code.position + (uint64_t)(int64_t)operand};
        for (size_t i = 0; i < ARRAY_LENGTH(targets); i++) {
            if (targets[i] % WORD || targets[i] <= procedure_entry(procedure) || targets[i] >= end_of(procedure))
                continue;
            rank = ipe_rank(ipe, targets[i]);
            found = rank && ipe_address(ipe, rank - 1) == targets[i] ? rank : found;
        }
    }
    return found;
}

/* Whether the instructions from `start` run on to `address` without leaving for good. */
static bool runs_on_to(const struct image *image, uint64_t start, uint64_t address)
{
    SCOPED(decoder_deinit) struct decoder decoder = {0};
    for (const cs_insn *instruction;
         address - start <= MAX_CALL_BYTES && (instruction = decoder_at(&decoder, image, start));) {
        start += instruction->size;
        if (start > address)
            return true;
        if (instruction->id == X86_INS_JMP)
            break;
    }
    return false;
}

const char *inlined_at_call(struct region *region, uint32_t index, uint64_t address)
{
    if (region->source != EVIDENCE_IPE)
        return inlined_at(region, index, address);
    const struct procedure *procedure = &region->procedures.items[index];
    struct ipe *ipe = region->evidence->ipe;
    size_t pushed = pushed_return_point(region, procedure, address), rank = ipe_rank(ipe, address);
    const char *note = pushed ? note_of_entry(region, pushed - 1) : note_at(region, procedure, address);
    if (note || !rank || ipe_address(ipe, rank - 1) <= procedure_entry(procedure))
        return note;
    /* A call has no note if no expression has started since the call before, whose result it then works on. */
    note = note_of_entry(region, rank - 1);
    return note && runs_on_to(region->evidence->image, ipe_address(ipe, rank - 1), address) ? note : NULL;
}

struct tally {
    const char *first, *wanted;
    bool mixed, has_wanted;
};

static void count_path(struct region *region, struct tally *tally, const char *path)
{
    if (!tally->first)
        tally->first =
            strings_text(&region->strings, strings_intern_length(&region->strings, path, path_top_length(path)));
    tally->has_wanted |= tally->wanted && path_same_name(tally->wanted, path);
    size_t length = path_top_length(path);
    tally->mixed |= length != strlen(tally->first) || strncmp(tally->first, path, length) != 0;
}

static void count_code(struct region *region, uint32_t index, struct tally *tally)
{
    const struct procedure *procedure = &region->procedures.items[index];
    size_t count;
    const struct dwarf_row *rows = debug_facts_rows(region, index, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = name_of_row(region, &rows[i]);
        if (name)
            count_path(region, tally, name);
        else /* perhaps the line of a function whose name is lost */
            tally->mixed |= region_owns_file(region, rows[i].file, strlen(rows[i].file));
    }
    if (region->source != EVIDENCE_IPE)
        return;
    struct ipe *ipe = region->evidence->ipe;
    for (size_t i = ipe_rank(ipe, procedure->start_address);
         i < ipe_count(ipe) && ipe_address(ipe, i) < end_of(procedure); i++) {
        const char *path = note_of_entry(region, i);
        if (path)
            count_path(region, tally, path);
    }
}

/* An expression that GHC floated out of a function is used only by that function's code. */
static void count_floated_parts(struct region *region, uint64_t start_address, uint64_t end_address,
                                struct tally *tally)
{
    size_t count;
    const struct reference *references = references_within(region, start_address, end_address, &count);
    for (size_t i = 0; i < count; i++) {
        struct debug_facts facts;
        struct binder binder;
        debug_facts_of_procedure(region, references[i].target, &facts);
        binder_parse(facts.binder, &binder);
        if (*facts.label && facts.location.span.column != 1 && !binder.method &&
            !definitions_find(region, binder.name).file)
            count_path(region, tally, with_instance_at(region, facts.label, facts.location.span.line));
    }
}

static struct tally count_contents(struct region *region, uint32_t index, const char *wanted)
{
    const struct procedure *procedures = region->procedures.items;
    struct tally tally = {.wanted = wanted};
    uint64_t start_address = region_start_with_locals(region, index);
    for (uint32_t i = index + 1; i-- && procedures[i].start_address >= start_address;)
        count_code(region, i, &tally);
    /* A thunk that passes a constant to a function is part of neither. */
    if (!tally.first && procedures[index].type == CLOSURE_FUN_STATIC)
        count_floated_parts(region, start_address, end_of(&procedures[index]), &tally);
    return tally;
}

bool inlined_holds(struct region *region, uint32_t procedure, const char *path)
{
    return count_contents(region, procedure, path).has_wanted;
}

struct kept_contents {
    uint32_t first; /* in the region's strings */
    bool read, only;
};

struct contents inlined_contents(struct region *region, uint32_t procedure)
{
    if (region->source == EVIDENCE_SYMBOL)
        return (struct contents){0};
    if (!region->contents)
        region->contents = xcalloc(region->procedures.count, sizeof(*region->contents));
    struct kept_contents *kept = &region->contents[procedure];
    if (!kept->read) {
        struct tally tally = count_contents(region, procedure, NULL);
        *kept = (struct kept_contents){strings_intern(&region->strings, tally.first), true, !tally.mixed};
    }
    const char *first = kept->first ? strings_text(&region->strings, kept->first) : NULL;
    return (struct contents){first, kept->only ? first : NULL};
}
