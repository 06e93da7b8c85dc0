#include "symbolize/cfi/dwarf_rule.h"

#include "base/memory.h"
#include "base/scope.h"

#include <dwarf.h>

enum {
    DWARF_RBP = 6,
    DWARF_RSP = 7,
    DWARF_RIP = 16,
    PLT_ENTRY_BYTES = 16,
    MAX_ROWS_RECHECKED = 64,
};

static const uint8_t from_dwarf[DWARF_RIP] = {
    UNWIND_RAX, UNWIND_RDX, UNWIND_RCX, UNWIND_RBX, UNWIND_RSI, UNWIND_RDI, UNWIND_RBP, UNWIND_RSP,
    UNWIND_R8,  UNWIND_R9,  UNWIND_R10, UNWIND_R11, UNWIND_R12, UNWIND_R13, UNWIND_R14, UNWIND_R15,
};
static const uint8_t to_dwarf[UNWIND_SAVED_COUNT] = {3, DWARF_RBP, 12, 13, 14, 15, DWARF_RIP};

static bool narrow(uint64_t wide, int32_t *result)
{
    *result = (int32_t)wide;
    return *result == (int64_t)wide;
}

static bool read_register_plus_offset(const Dwarf_Op *op, uint64_t *number, int32_t *offset)
{
    if (op->atom == DW_OP_bregx) {
        *number = op->number;
        return narrow(op->number2, offset);
    }
    *number = op->atom - DW_OP_breg0;
    return op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31 && narrow(op->number, offset);
}

/* rsp + 8, and 8 more once the entry has pushed its number: ((rip & 15) >= threshold) << 3. */
static bool read_plt_expression(const Dwarf_Op *ops, size_t count, uint64_t address, struct unwind_rule *rule)
{
    static const uint8_t shape[] = {DW_OP_breg7, DW_OP_breg16, DW_OP_lit15, DW_OP_and, 0,
                                    DW_OP_ge,    DW_OP_lit3,   DW_OP_shl,   DW_OP_plus};
    if (count != ARRAY_LENGTH(shape) || ops[0].number != 8 || ops[4].atom < DW_OP_lit0 || ops[4].atom > DW_OP_lit15)
        return false;
    for (size_t i = 0; i < count; i++)
        if (shape[i] && ops[i].atom != shape[i])
            return false;
    uint64_t entry = address - address % PLT_ENTRY_BYTES, pushed = entry + (ops[4].atom - DW_OP_lit0);
    rule->cfa_offset = address < pushed ? 8 : 16;
    rule->start_address = MAX(rule->start_address, address < pushed ? entry : pushed);
    rule->end_address = MIN(rule->end_address, address < pushed ? pushed : entry + PLT_ENTRY_BYTES);
    return true;
}

static bool read_frame_address(Dwarf_Frame *frame, uint64_t address, struct unwind_rule *rule)
{
    Dwarf_Op *ops;
    size_t count;
    uint64_t number;
    if (dwarf_frame_cfa(frame, &ops, &count) || !count || !read_register_plus_offset(ops, &number, &rule->cfa_offset) ||
        number >= ARRAY_LENGTH(from_dwarf))
        return false;
    rule->cfa_register = from_dwarf[number];
    if (count == 1 || read_plt_expression(ops, count, address, rule))
        return true;
    rule->cfa_indirect = true;
    return ops[1].atom == DW_OP_deref &&
           (count == 2 || (count == 3 && ops[2].atom == DW_OP_plus_uconst && narrow(ops[2].number, &rule->cfa_addend)));
}

/* Sets `undefined` if the row says that the register has no value in the caller. */
static enum unwind_place read_place(Dwarf_Frame *frame, int number, int32_t *offset, bool *undefined)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    *undefined = false;
    if (dwarf_frame_register(frame, number, storage, &ops, &count))
        return PLACE_UNKNOWN;
    if (!count) {
        /* libdw's defaults leave rbx undefined too, though every function must preserve it. */
        *undefined = ops != NULL;
        return PLACE_UNCHANGED;
    }
    if (count == 1 && ops->atom == DW_OP_regx && ops->number < ARRAY_LENGTH(from_dwarf)) {
        *offset = from_dwarf[ops->number];
        return PLACE_IN_REGISTER;
    }
    if (ops[0].atom == DW_OP_call_frame_cfa) {
        if (count == 1)
            return PLACE_AT_CFA;
        ops++;
        count--;
        if (count == 1 && ops->atom == DW_OP_plus_uconst)
            return narrow(ops->number, offset) ? PLACE_AT_CFA : PLACE_UNKNOWN;
    }
    uint64_t base;
    return count == 1 && read_register_plus_offset(ops, &base, offset) && base == DWARF_RBP ? PLACE_AT_RBP
                                                                                            : PLACE_UNKNOWN;
}

static enum unwind_kind read_row(Dwarf_Frame *frame, uint64_t address, struct unwind_rule *rule)
{
    bool undefined = false;
    for (size_t i = 0; i < UNWIND_SAVED_COUNT; i++)
        rule->saved_place[i] = read_place(frame, to_dwarf[i], &rule->saved_offset[i], &undefined);
    _Static_assert(UNWIND_RIP == UNWIND_SAVED_COUNT - 1, "the return address is read last");
    if (undefined)
        return UNWIND_OUTERMOST;
    /* A call pushes the return address just below the frame address. GHC's own rows, about Sp, say otherwise. */
    bool ordinary = rule->saved_place[UNWIND_RIP] == PLACE_IN_REGISTER ||
                    (rule->saved_place[UNWIND_RIP] == PLACE_AT_CFA && rule->saved_offset[UNWIND_RIP] == -8);
    return ordinary && read_frame_address(frame, address, rule) ? UNWIND_STEP : UNWIND_NONE;
}

/* After DW_CFA_restore_state, libdw gives the start of the remembered row. The ends are right, so follow those. */
static uint64_t true_row_start(Dwarf_CFI *cfi, uint64_t start, uint64_t address)
{
    for (int i = 0; i < MAX_ROWS_RECHECKED && start < address; i++) {
        SCOPED_FREE Dwarf_Frame *frame = NULL;
        Dwarf_Addr end;
        if (dwarf_cfi_addrframe(cfi, start, &frame) || dwarf_frame_info(frame, NULL, &end, NULL) < 0)
            break;
        if (end > address)
            return start;
        start = end;
    }
    return address;
}

bool dwarf_rule_find(Dwarf_CFI *cfi, uint64_t address, struct unwind_rule *rule)
{
    SCOPED_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Addr start, end;
    bool signal_frame;
    if (!cfi || dwarf_cfi_addrframe(cfi, address, &frame) || dwarf_frame_info(frame, &start, &end, &signal_frame) < 0 ||
        address < start || address >= end)
        return false;
    *rule = (struct unwind_rule){.start_address = true_row_start(cfi, start, address), .end_address = end};
    rule->kind = signal_frame ? UNWIND_SIGNAL : read_row(frame, address, rule);
    return true;
}
