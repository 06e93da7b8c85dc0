#include "symbolize/code/heap_check.h"

enum {
    WORD = 8,
    MAX_CHECK_INSTRUCTIONS = 8,
    MAX_FAILURE_INSTRUCTIONS = 48,
    MAX_PATH_INSTRUCTIONS = 2048,
    MAX_CHECK_BYTES = 1 << 20,
};

static bool adds_to(const struct instruction *instruction, enum machine_register reg)
{
    return instruction->operation == OP_ADD && operand_is_register(&instruction->first, reg) &&
           instruction->second.kind == OPERAND_CONSTANT;
}

static bool reads_hp_lim(const struct instruction *instruction)
{
    return operand_is_memory(&instruction->first, REG_BASE, BASE_HP_LIM) ||
           operand_is_memory(&instruction->second, REG_BASE, BASE_HP_LIM);
}

/* Whether the straight code from `at` has an instruction with this field of BaseReg as its first operand. */
static bool leads_to(const struct listing *listing, const struct instruction *at, int64_t base_offset)
{
    for (int i = 0; at && at->operation != OP_BRANCH && i < MAX_FAILURE_INSTRUCTIONS; i++) {
        if (operand_is_memory(&at->first, REG_BASE, base_offset))
            return true;
        at = listing_next(listing, at);
    }
    return false;
}

bool heap_check_at(const struct listing *listing, const struct instruction *instruction, struct heap_check *check)
{
    if (!adds_to(instruction, REG_HP) || instruction->second.value <= 0 || instruction->second.value > MAX_CHECK_BYTES)
        return false;
    const struct instruction *at = instruction;
    bool compared = false;
    for (int i = 0; at && at->operation != OP_BRANCH && i < MAX_CHECK_INSTRUCTIONS; i++) {
        compared |= reads_hp_lim(at);
        at = listing_next(listing, at);
    }
    if (!at || at->operation != OP_BRANCH || !compared)
        return false;
    const struct instruction *taken = listing_target(listing, at), *passed = listing_next(listing, at);
    bool taken_fails = leads_to(listing, taken, BASE_HP_ALLOC);
    *check = (struct heap_check){(uint32_t)instruction->second.value, taken_fails ? passed : taken,
                                 taken_fails ? taken : passed};
    return check->success && taken_fails != leads_to(listing, passed, BASE_HP_ALLOC);
}

static bool is_got_slot(const struct image *image, uint64_t address)
{
    static const char *const names[] = {".got", ".got.plt"};
    for (size_t i = 0; i < ARRAY_LENGTH(names); i++) {
        const struct image_section *section = image_section_named(image, names[i]);
        if (section && address - section->header.sh_addr < section->header.sh_size)
            return true;
    }
    return false;
}

struct pointer_target instruction_reference(const struct instruction *instruction, const struct image *image,
                                            struct relocations *relocations)
{
    enum operation operation = instruction->operation;
    bool transfers = operation == OP_JUMP || operation == OP_BRANCH || operation == OP_CALL;
    const struct operand *operand =
        transfers || instruction->first.kind == OPERAND_ABSOLUTE ? &instruction->first : &instruction->second;
    uint64_t value = (uint64_t)operand->value;
    if (operand->kind == OPERAND_ABSOLUTE && operation != OP_LOAD_ADDRESS && is_got_slot(image, value))
        return relocations_target(relocations, value);
    bool is_address =
        operand->kind == OPERAND_ABSOLUTE ||
        (operand->kind == OPERAND_CONSTANT && (transfers || (operation == OP_MOVE && !image->position_independent)));
    return (struct pointer_target){.address = is_address && image_segment_at(image, value) ? value : 0};
}

static bool is_info_pointer(const struct image *image, struct pointer_target target)
{
    struct info_table table;
    if (target.address)
        return info_table_at(image, target.address, &table) && !closure_is_continuation(table.type);
    size_t length = target.symbol ? strlen(target.symbol) : 0;
    return length > 5 && !strcmp(target.symbol + length - 5, "_info");
}

size_t heap_check_closures(const struct listing *listing, const struct heap_check *check, const struct image *image,
                           struct relocations *relocations, struct built_closure closures[HEAP_CHECK_MAX_CLOSURES])
{
    struct pointer_target held[REG_COUNT] = {0};
    const struct instruction *at = check->success, *alternative = NULL;
    int64_t last_offset = 0, end_offset = WORD;
    size_t count = 0;
    for (int i = 0; i < MAX_PATH_INSTRUCTIONS && count < HEAP_CHECK_MAX_CLOSURES; i++) {
        if (!at || adds_to(at, REG_HP)) {
            /* A path that needs less than the check asked for gives the rest back. */
            if (count && at && at->second.value < 0 && at->second.value > last_offset - WORD)
                end_offset += at->second.value;
            if (count || !alternative)
                break;
            at = TAKE_POINTER(alternative);
        }
        if (at->operation == OP_BRANCH)
            alternative = listing_target(listing, at);
        struct pointer_target value = {0};
        if (at->operation == OP_MOVE || at->operation == OP_LOAD_ADDRESS)
            value = at->second.kind == OPERAND_REGISTER ? held[at->second.reg]
                                                        : instruction_reference(at, image, relocations);
        int64_t offset = at->first.value;
        if (at->first.kind == OPERAND_REGISTER && at->operation != OP_COMPARE) {
            held[at->first.reg] = value;
        } else if (at->first.kind == OPERAND_MEMORY && at->first.reg == REG_HP && offset <= 0 &&
                   offset > -(int64_t)check->bytes && (!count || offset > last_offset) &&
                   is_info_pointer(image, value)) {
            if (count)
                closures[count - 1].bytes = (uint32_t)(offset - last_offset);
            closures[count++].info = value;
            last_offset = offset;
        }
        at = listing_next(listing, at);
    }
    if (count)
        closures[count - 1].bytes = (uint32_t)(end_offset - last_offset);
    return count;
}

/* Steps over a stack check, or over the test for preemption that -fno-omit-yields leaves. NULL if `at` is neither. */
static const struct instruction *after_other_check(const struct listing *listing, const struct instruction *at)
{
    if (at->operation == OP_LOAD_ADDRESS && at->second.kind == OPERAND_MEMORY && at->second.reg == REG_SP)
        at = listing_next(listing, at);
    if (!at || at->operation != OP_COMPARE ||
        !(operand_is_register(&at->first, REG_SP_LIM) || operand_is_register(&at->second, REG_SP_LIM) ||
          reads_hp_lim(at)))
        return NULL;
    const struct instruction *branch = listing_next(listing, at);
    if (!branch || branch->operation != OP_BRANCH)
        return NULL;
    const struct instruction *taken = listing_target(listing, branch), *passed = listing_next(listing, branch);
    return leads_to(listing, taken, BASE_GC_FUNCTION)    ? passed
           : leads_to(listing, passed, BASE_GC_FUNCTION) ? taken
                                                         : NULL;
}

/* What the compiler puts between an entry and the head of its loop: arguments move, and nothing is computed. */
static bool only_moves_arguments(const struct listing *listing, const struct instruction *at)
{
    const struct operand *to = &at->first, *from = &at->second;
    if (at->operation != OP_MOVE)
        return at->operation == OP_NOP || adds_to(at, REG_SP) ||
               (at->operation == OP_JUMP && listing_next(listing, at));
    return (to->kind == OPERAND_REGISTER || (to->kind == OPERAND_MEMORY && to->reg == REG_SP)) &&
           (from->kind == OPERAND_REGISTER ||
            (from->kind == OPERAND_MEMORY && (from->reg == REG_SP || from->reg == REG_BX)));
}

struct error *heap_check_count_point(const struct listing *listing, uint64_t entry, uint64_t *address)
{
    const struct instruction *at = listing_at(listing, entry), *passed_check = NULL;
    struct heap_check check;
    for (int i = 0; at && !passed_check; i++) {
        const struct instruction *next = after_other_check(listing, at);
        if (i == MAX_PATH_INSTRUCTIONS)
            return error_create(ERROR_FAILURE, "its entry is an endless loop");
        if (next) {
            at = next;
        } else if (heap_check_at(listing, at, &check)) {
            passed_check = at;
            at = check.success;
        } else if (only_moves_arguments(listing, at)) {
            at = listing_next(listing, at);
        } else {
            break;
        }
    }
    if (!at || at->operation == OP_UNKNOWN)
        return error_create(ERROR_FAILURE, "its entry code cannot be followed");
    VEC_FOR_EACH (other, &listing->instructions) {
        bool skipped = other != passed_check && heap_check_at(listing, other, &check) &&
                       leads_to(listing, check.failure, BASE_GC_FUNCTION);
        if (skipped)
            return error_create(ERROR_FAILURE,
                                "a failed heap check at 0x%lx would enter it again, and be counted twice",
                                other->address);
    }
    if (leads_to(listing, at, BASE_GC_FUNCTION) || at->operation == OP_BRANCH ||
        operand_is_register(&at->second, REG_SP_LIM))
        return error_create(ERROR_FAILURE, "the end of its stack and heap checks was not found");
    *address = at->address;
    return NULL;
}
