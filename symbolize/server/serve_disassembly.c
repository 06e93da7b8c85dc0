/* The child's half of code_disassemble. */
#include "symbolize/code.h"
#include "symbolize/code/heap_check.h"
#include "symbolize/code/target_name.h"
#include "symbolize/rts/rts_code.h"
#include "symbolize/server/served_file.h"
#include "symbolize/x86_64/spelling.h"

enum {
    MAX_LINES = 200000
};

struct printer {
    const struct image *image;
    struct namer *namer;
    struct relocations *relocations;
    struct strings strings;
    struct buffer *reply;
    size_t line_count;
};

static void put_line(struct printer *printer, struct code_line line)
{
    buffer_append(printer->reply, &line.address, sizeof(line.address));
    buffer_append(printer->reply, &line.bytes, sizeof(line.bytes));
    buffer_append(printer->reply, &line.kind, sizeof(line.kind));
    buffer_append(printer->reply, &line.line, sizeof(line.line));
    wire_put_text(printer->reply, line.text ? line.text : "");
    wire_put_text(printer->reply, line.comment ? line.comment : "");
    wire_put_text(printer->reply, line.source_file ? line.source_file : "");
    printer->line_count++;
}

static const char *label_of(const struct name *name)
{
    return *name->raw ? name->raw : name->function;
}

static void describe_heap_check(struct printer *printer, const struct listing *listing, const struct heap_check *check,
                                struct buffer *comment)
{
    struct built_closure closures[HEAP_CHECK_MAX_CLOSURES];
    size_t count = heap_check_closures(listing, check, printer->image, printer->relocations, closures);
    buffer_printf(comment, "heap check: %u bytes", check->bytes);
    for (size_t i = 0; i < count; i++) {
        struct name name;
        target_name(printer->namer, printer->image, closures[i].info, &printer->strings, &name);
        buffer_printf(comment, "%s%s (%u)", i ? ", " : " for ", label_of(&name), closures[i].bytes);
    }
}

static void describe_target(struct printer *printer, const struct procedure_extent *procedure,
                            const struct instruction *instruction, struct buffer *comment)
{
    struct pointer_target target = instruction_reference(instruction, printer->image, printer->relocations);
    struct info_table table;
    struct name name;
    if (target.address > procedure->entry_address && target.address < procedure->end_address) {
        bool returns = procedure->closure_type && info_table_at(printer->image, target.address, &table);
        buffer_printf(comment, "%s+0x%lx", returns ? "return point " : "", target.address - procedure->entry_address);
        return;
    }
    target_name(printer->namer, printer->image, target, &printer->strings, &name);
    buffer_printf(comment, "%s", label_of(&name));
    if (target.address && name.procedure_address && name.procedure_address < target.address)
        buffer_printf(comment, "+0x%lx", target.address - name.procedure_address);
}

static void put_instruction(struct printer *printer, const struct procedure_extent *procedure,
                            const struct listing *listing, const struct instruction *instruction, bool haskell)
{
    SCOPED_BUFFER struct buffer text = {0}, comment = {0};
    struct heap_check check;
    struct name name;
    spelling_append(&text, instruction, haskell);
    if (haskell && heap_check_at(listing, instruction, &check))
        describe_heap_check(printer, listing, &check, &comment);
    else if (haskell && instruction->operation == OP_COMPARE && operand_is_register(&instruction->second, REG_SP_LIM))
        buffer_printf(&comment, "stack check");
    else
        describe_target(printer, procedure, instruction, &comment);
    namer_name(printer->namer, instruction->address, &printer->strings, &name);
    put_line(printer,
             (struct code_line){instruction->address, instruction->bytes, CODE_LINE_INSTRUCTION,
                                (const char *)text.bytes, (const char *)comment.bytes, name.source_file, name.line});
}

static struct error *put_procedure(struct printer *printer, const struct procedure_extent *procedure, bool cmm)
{
    struct name name;
    namer_name(printer->namer, procedure->entry_address, &printer->strings, &name);
    bool haskell = cmm || procedure->closure_type || name.kind == NAME_HASKELL;
    SCOPED_LISTING struct listing listing;
    TRY(listing_init(&listing, printer->image, procedure->entry_address, procedure->end_address, haskell));
    if (printer->line_count + listing.instructions.count > MAX_LINES)
        return error_create(ERROR_LIMIT, "the function has more than %d instructions; name a part of it", MAX_LINES);
    /* Padding, and whatever belongs to the next procedure's table. */
    while (listing.instructions.count &&
           (listing.instructions.items[listing.instructions.count - 1].operation == OP_NOP ||
            listing.instructions.items[listing.instructions.count - 1].operation == OP_TABLE))
        listing.instructions.count--;
    put_line(printer, (struct code_line){.address = procedure->entry_address,
                                         .kind = CODE_LINE_PROCEDURE,
                                         .text = label_of(&name),
                                         .comment = closure_type_name(procedure->closure_type)});
    VEC_FOR_EACH (instruction, &listing.instructions) {
        if (instruction->operation == OP_TABLE)
            put_line(printer, (struct code_line){.address = instruction->address,
                                                 .bytes = instruction->bytes,
                                                 .kind = CODE_LINE_TABLE,
                                                 .text = closure_type_name(instruction->closure_type)});
        else if (!haskell || instruction->operation != OP_NOP)
            put_instruction(printer, procedure, &listing, instruction, haskell);
    }
    return NULL;
}

static int by_entry(const void *left, const void *right)
{
    return COMPARE(((const struct procedure_extent *)left)->entry_address,
                   ((const struct procedure_extent *)right)->entry_address);
}

struct error *serve_disassemble(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    const char *function;
    if (!cursor_string(request, &function))
        return cursor_error(request, "function");
    SCOPED(relocations_destroy_scoped) struct relocations *relocations = relocations_create(file->image);
    struct printer printer = {
        .image = file->image, .namer = served_file_namer(file), .relocations = relocations, .reply = reply};
    SCOPED_VEC procedure_extents procedures = {0};
    namer_procedures_of(printer.namer, function, &procedures);
    struct procedure_extent found;
    for (uint64_t address; CURSOR_READ(request, &address);)
        if (namer_procedure_at(printer.namer, address, &found))
            VEC_PUSH(&procedures, found);
    VEC_SORT(&procedures, by_entry);
    struct error *error = NULL;
    VEC_FOR_EACH (procedure, &procedures)
        if (!error && (procedure == procedures.items || by_entry(procedure - 1, procedure)))
            error =
                put_procedure(&printer, procedure, file->rts && rts_code_is_cmm(file->rts, procedure->entry_address));
    strings_deinit(&printer.strings);
    return error;
}
