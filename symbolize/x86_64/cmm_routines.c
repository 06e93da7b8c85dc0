#include "symbolize/x86_64/cmm_routines.h"

#include "symbolize/closure_type.h"

enum {
    ALIGNMENT = 8, /* of every Cmm routine */
    MAX_ROUTINE_BYTES = 4 << 10,
    MIN_ADDRESS = 1 << 16, /* a smaller constant is a number */
};

/* Goes through the instructions of a range, and steps over its info tables. */
struct cmm_sweep {
    struct decoder *decoder;
    const struct image *image;
    uint64_t address, end_address;
    struct info_table ahead;  /* the next table; its type is 0 if there is none */
    struct info_table passed; /* the table just before the current instruction, likewise */
};

static uint64_t aligned(uint64_t address)
{
    return (address + ALIGNMENT - 1) & -(uint64_t)ALIGNMENT;
}

static void look_ahead(struct cmm_sweep *sweep)
{
    for (uint64_t from = sweep->address + 1; info_table_next(sweep->image, from, sweep->end_address, &sweep->ahead);
         from = sweep->ahead.entry_address + 1)
        if (sweep->ahead.entry_address >= sweep->address + sizeof(struct info_fields))
            return;
    sweep->ahead = (struct info_table){0};
}

static struct cmm_sweep sweep_over(struct decoder *decoder, const struct image *image, struct address_range range)
{
    struct cmm_sweep sweep = {.decoder = decoder, .image = image, .address = range.start, .end_address = range.end};
    look_ahead(&sweep);
    return sweep;
}

static const cs_insn *sweep_next(struct cmm_sweep *sweep)
{
    sweep->passed = (struct info_table){0};
    while (sweep->address < sweep->end_address) {
        if (sweep->ahead.type && sweep->address >= sweep->ahead.start_address) {
            sweep->passed = sweep->ahead;
            sweep->address = sweep->passed.entry_address;
            look_ahead(sweep);
        }
        const cs_insn *instruction = decoder_at(sweep->decoder, sweep->image, sweep->address);
        sweep->address = instruction ? sweep->address + instruction->size : aligned(sweep->address + 1);
        if (instruction)
            return instruction;
    }
    return NULL;
}

static void add_references(struct cmm_sweep *sweep, const cs_insn *instruction, struct cmm_code *code)
{
    enum scan_use use = instruction->id == X86_INS_CALL                 ? SCAN_CALL
                        : instruction->id == X86_INS_JMP                ? SCAN_JUMP
                        : decoder_in_group(sweep->decoder, CS_GRP_JUMP) ? SCAN_BRANCH
                                                                        : SCAN_ADDRESS;
    for (size_t i = 0; i < instruction->detail->x86.op_count; i++) {
        const cs_x86_op *operand = &instruction->detail->x86.operands[i];
        struct cmm_reference reference = {.address = instruction->address, .use = SCAN_ADDRESS};
        if (operand->type == X86_OP_IMM && use != SCAN_ADDRESS)
            reference = (struct cmm_reference){instruction->address, (uint64_t)operand->imm, use};
        else if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP)
            reference.target = sweep->address + (uint64_t)operand->mem.disp;
        else if (operand->type != X86_OP_REG && !sweep->image->position_independent)
            reference.target = (uint64_t)(operand->type == X86_OP_IMM ? operand->imm : operand->mem.disp);
        if (reference.target >= MIN_ADDRESS && image_segment_at(sweep->image, reference.target))
            VEC_PUSH(&code->references, reference);
    }
}

static bool restores_c_stack(const cs_insn *instruction)
{
    return instruction->id == X86_INS_ADD && operand_register(&instruction->detail->x86.operands[0]) == CPU_RSP;
}

/* Whether the last call was given read-only data, as barf is given its message. */
static bool passes_text(const struct image *image, const struct cmm_code *code)
{
    if (code->references.count < 2)
        return false;
    const struct cmm_reference *argument = &code->references.items[code->references.count - 2];
    struct info_table table;
    return argument->use == SCAN_ADDRESS && !image_segment_at(image, argument->target)->writable &&
           !info_table_at(image, argument->target, &table);
}

/*
 * Starts a piece wherever a routine could start: at a table, or on the alignment where no code runs into it. No jump
 * follows a call of a function such as barf, which is known by its message or by the padding after it.
 */
static void cut_into_pieces(struct cmm_sweep *sweep, struct cmm_code *code)
{
    size_t first_piece = code->routines.count;
    bool may_start = true, after_call = false;
    for (const cs_insn *instruction; (instruction = sweep_next(sweep));) {
        uint64_t address = instruction->address;
        unsigned id = instruction->id;
        /* Zeros are the table of stg_AP_NOUPD and its like, whose type is 0. */
        bool zeros = !instruction->bytes[0] && !instruction->bytes[1];
        if (zeros)
            sweep->address = aligned(address + 1);
        if (zeros || (!sweep->passed.type && (id == X86_INS_NOP || id == X86_INS_INT3))) {
            may_start |= zeros || after_call;
            continue;
        }
        if (sweep->passed.type)
            VEC_PUSH(&code->routines, (struct cmm_routine){.table = sweep->passed});
        else if (may_start && address == aligned(address))
            VEC_PUSH(&code->routines,
                     (struct cmm_routine){.table = {.start_address = address, .entry_address = address}});
        if (code->routines.count > first_piece)
            code->routines.items[code->routines.count - 1].end_address = sweep->address;
        add_references(sweep, instruction, code);
        after_call = id == X86_INS_CALL || (after_call && restores_c_stack(instruction));
        may_start = id == X86_INS_JMP || id == X86_INS_RET || id == X86_INS_UD2 ||
                    (after_call && passes_text(sweep->image, code));
    }
}

/* A tail call goes to an aligned address, and is hardly ever conditional. Any other jump stays within its routine. */
static bool stays_inside(const struct cmm_reference *reference)
{
    uint64_t distance = MAX(reference->address, reference->target) - MIN(reference->address, reference->target);
    return distance < MAX_ROUTINE_BYTES &&
           (reference->use == SCAN_BRANCH ||
            (reference->use == SCAN_JUMP && reference->target != aligned(reference->target)));
}

/* Inside a routine, GHC pads only before the table of a return point. */
static bool may_continue(const struct cmm_routine *earlier, const struct cmm_routine *piece)
{
    return piece->table.type ? closure_is_continuation(piece->table.type)
                             : earlier->end_address == piece->table.entry_address;
}

static void join_pieces(struct cmm_code *code, size_t first_piece, size_t first_reference)
{
    struct cmm_routine *pieces = code->routines.items + first_piece;
    size_t count = code->routines.count - first_piece;
    SCOPED_FREE bool *continues = xcalloc(count + 1, sizeof(bool));
    for (size_t i = first_reference; i < code->references.count; i++) {
        const struct cmm_reference *reference = &code->references.items[i];
        if (!stays_inside(reference) || MIN(reference->address, reference->target) < pieces->table.entry_address ||
            reference->target >= pieces[count - 1].end_address)
            continue;
        size_t from = COUNT_AT_MOST(pieces, count, table.entry_address, reference->address);
        size_t to = COUNT_AT_MOST(pieces, count, table.entry_address, reference->target);
        bool possible = true;
        for (size_t piece = MIN(from, to); piece < MAX(from, to); piece++)
            possible &= may_continue(&pieces[piece - 1], &pieces[piece]);
        for (size_t piece = MIN(from, to); possible && piece < MAX(from, to); piece++)
            continues[piece] = true;
    }
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (continues[i] && kept)
            pieces[kept - 1].end_address = pieces[i].end_address;
        else
            pieces[kept++] = pieces[i];
    code->routines.count = first_piece + kept;
}

void cmm_routines_read(struct decoder *decoder, const struct image *image, struct address_range gap,
                       struct cmm_code *code)
{
    size_t first_piece = code->routines.count, first_reference = code->references.count;
    struct cmm_sweep sweep = sweep_over(decoder, image, (struct address_range){aligned(gap.start), gap.end});
    cut_into_pieces(&sweep, code);
    if (code->routines.count > first_piece)
        join_pieces(code, first_piece, first_reference);
}

static bool fits(const cs_insn *instruction, const char *pattern)
{
    size_t length = strcspn(pattern, ":");
    bool field = !strncmp(pattern, "field:", length + 1);
    const char *space = strchr(instruction->mnemonic, ' '), *mnemonic = space ? space + 1 : instruction->mnemonic;
    if (!field && (strncmp(mnemonic, pattern, length) != 0 || mnemonic[length]))
        return false;
    if (!pattern[length])
        return true;
    int32_t number = (int32_t)strtol(pattern + length + 1, NULL, 10);
    for (size_t i = 0; i < instruction->detail->x86.op_count; i++) {
        const cs_x86_op *operand = &instruction->detail->x86.operands[i];
        enum cpu_register base = operand_base(operand);
        if (field ? base != CPU_NO_REGISTER && base != CPU_RSP && base != CPU_RBP && operand->mem.disp == number
                  : operand->type == X86_OP_IMM && (int32_t)operand->imm == number)
            return true;
    }
    return false;
}

size_t cmm_routines_count(struct decoder *decoder, const struct image *image, struct address_range range,
                          const char *pattern)
{
    size_t count = 0;
    struct cmm_sweep sweep = sweep_over(decoder, image, range);
    for (const cs_insn *instruction; (instruction = sweep_next(&sweep));)
        count += fits(instruction, pattern);
    return count;
}
