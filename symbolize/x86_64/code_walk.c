#include "symbolize/x86_64/code_walk.h"

#include "base/map.h"
#include "bpf/layout.h"
#include "symbolize/x86_64/frame_state.h"

enum {
    MAX_INSTRUCTIONS = 4096,
    MAX_WAITING_PATHS = 256,
    MAX_RANGE_INSTRUCTIONS = 64,
    /* Paths are followed in the order of their doubt. A call may never return; a computed jump may go anywhere. */
    DOUBT_OF_CALL = 1,
    DOUBT_OF_GUESS = 1 << 16,
};

struct path {
    uint64_t address;
    uint32_t doubt;
    bool returning;    /* the next step is the return, or a tail call */
    bool frame_popped; /* rsp has risen since the last branch or call */
    struct frame_state state;
};

struct walk {
    struct decoder *decoder;
    const struct image *image;
    struct address_range bounds;
    bool may_be_haskell, entered_haskell;
    uint32_t instructions;
    struct map visited;
    VEC(struct path) waiting;
};

static bool is_code(const struct image *image, uint64_t address)
{
    const struct image_segment *segment = image_segment_at(image, address);
    return segment && segment->executable;
}

static bool is_likely_callee(const struct image *image, const cs_x86_op *target)
{
    if (target->type == X86_OP_IMM)
        return is_code(image, (uint64_t)target->imm);
    if (target->type != X86_OP_MEM)
        return true;
    if (target->mem.base == X86_REG_RIP)
        return llabs(target->mem.disp) < 1 << 28;
    return llabs(target->mem.disp) < 1 << 16 && target->mem.disp % 8 == 0;
}

/* Callers' frames are looked up one byte before their return address. */
static bool is_last_byte_of_call(struct walk *walk, uint64_t address)
{
    static const uint8_t lengths[] = {5, 2, 3, 6, 4, 7};
    for (size_t i = 0; i < ARRAY_LENGTH(lengths); i++) {
        uint64_t start = address + 1 - lengths[i];
        struct cursor code = image_cursor(walk->image, start);
        uint8_t opcode;
        if (!CURSOR_READ(&code, &opcode) || opcode != (lengths[i] == 5 ? 0xe8 : 0xff))
            continue;
        const cs_insn *call = decoder_at(walk->decoder, walk->image, start);
        if (!call || call->id != X86_INS_CALL || call->size != lengths[i])
            continue;
        if (is_likely_callee(walk->image, &call->detail->x86.operands[0]))
            return true;
    }
    return false;
}

static bool is_haskell_idiom(const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    for (size_t i = 0; i < x86->op_count; i++) {
        enum cpu_register base = operand_base(&x86->operands[i]);
        if (base == CPU_NO_REGISTER)
            continue;
        int64_t offset = x86->operands[i].mem.disp;
        if (base == CPU_R13 && offset + RTS_CAP_TO_BASEREG >= RTS_CAP_HP_LIM &&
            offset + RTS_CAP_TO_BASEREG <= RTS_CAP_RET)
            return true;
        if (instruction->id == X86_INS_JMP &&
            (base == CPU_R13 ? offset < 0 : !offset && (base == CPU_RBP || base == CPU_RBX)))
            return true;
    }
    return false;
}

static void postpone(struct walk *walk, const struct path *path, uint64_t address, uint32_t doubt, bool returning)
{
    if (walk->waiting.count == MAX_WAITING_PATHS)
        return;
    VEC_PUSH(&walk->waiting, *path);
    struct path *later = &walk->waiting.items[walk->waiting.count - 1];
    later->address = address;
    later->doubt += doubt;
    later->returning = returning;
    later->frame_popped = false;
}

static void follow_jump(struct walk *walk, const struct path *path, const cs_insn *jump)
{
    const cs_x86_op *target = &jump->detail->x86.operands[0];
    if (target->type == X86_OP_IMM) {
        uint64_t address = (uint64_t)target->imm;
        bool leaves = address < walk->bounds.start || address >= walk->bounds.end;
        postpone(walk, path, address, leaves ? DOUBT_OF_GUESS : 0, leaves);
    } else if (path->frame_popped || (target->type == X86_OP_MEM && target->mem.base == X86_REG_RIP)) {
        postpone(walk, path, 0, DOUBT_OF_GUESS, true);
    } else {
        /* A switch's cases come next, with the same frame. */
        postpone(walk, path, path->address, 2 * DOUBT_OF_GUESS, false);
    }
}

static bool raises_stack(const cs_insn *instruction)
{
    return instruction->id == X86_INS_POP || instruction->id == X86_INS_LEAVE ||
           (instruction->id == X86_INS_ADD && operand_register(&instruction->detail->x86.operands[0]) == CPU_RSP);
}

/* Runs one path until it ends or must queue again. */
static void follow(struct walk *walk, struct path *path)
{
    while (path->address < walk->bounds.end && walk->instructions++ < MAX_INSTRUCTIONS) {
        bool fresh;
        map_upsert(&walk->visited, path->address, &fresh);
        const cs_insn *instruction = fresh ? decoder_at(walk->decoder, walk->image, path->address) : NULL;
        if (!instruction || instruction->id == X86_INS_HLT || instruction->id == X86_INS_UD2 ||
            instruction->id == X86_INS_INT3)
            return;
        path->address += instruction->size;
        walk->entered_haskell |= walk->may_be_haskell && is_haskell_idiom(instruction);
        if (instruction->id == X86_INS_RET) {
            postpone(walk, path, 0, 0, true);
            return;
        }
        if (instruction->id == X86_INS_CALL) {
            frame_state_call(&path->state);
            postpone(walk, path, path->address, DOUBT_OF_CALL, false);
            return;
        }
        if (decoder_in_group(walk->decoder, CS_GRP_JUMP)) {
            follow_jump(walk, path, instruction);
            if (instruction->id == X86_INS_JMP)
                return;
            path->frame_popped = false;
        } else {
            path->frame_popped |= raises_stack(instruction);
            frame_state_execute(&path->state, walk->decoder);
        }
    }
}

static enum walk_outcome search(struct walk *walk, struct unwind_rule *rule)
{
    while (walk->waiting.count && !walk->entered_haskell) {
        struct path *best = walk->waiting.items;
        VEC_FOR_EACH (path, &walk->waiting)
            if (path->doubt <= best->doubt)
                best = path;
        struct path path = *best;
        *best = walk->waiting.items[--walk->waiting.count];
        if (!path.returning)
            follow(walk, &path);
        else if (frame_state_rule(&path.state, rule))
            return path.doubt < DOUBT_OF_GUESS ? WALK_RETURNS : WALK_PROBABLY_RETURNS;
    }
    return walk->entered_haskell ? WALK_ENTERS_HASKELL : WALK_LOST;
}

/* The registers whose change would make the rule false. */
static uint32_t registers_relied_on(const struct unwind_rule *rule)
{
    uint32_t mask = 0;
    for (enum cpu_register i = 0; i < CPU_REGISTER_COUNT; i++) {
        enum unwind_register tracked = cpu_register_for_unwinding(i);
        if (i == CPU_RSP || i == CPU_RBP || tracked == rule->cfa_register ||
            (tracked < UNWIND_SAVED_COUNT && rule->saved_place[tracked] != PLACE_AT_CFA))
            mask |= 1U << i;
    }
    return mask;
}

/* The end of the straight run of instructions from `address` during which the registers in `mask` keep their values. */
static uint64_t end_of_run(struct walk *walk, uint64_t address, uint32_t mask)
{
    const cs_insn *instruction;
    for (int i = 0; i < MAX_RANGE_INSTRUCTIONS && (instruction = decoder_at(walk->decoder, walk->image, address));
         i++) {
        address += instruction->size;
        unsigned id = instruction->id;
        if (id == X86_INS_JMP || id == X86_INS_RET || id == X86_INS_CALL || id == X86_INS_HLT || id == X86_INS_UD2 ||
            (decoder_written_registers(walk->decoder) & mask))
            break;
    }
    return MIN(address, walk->bounds.end);
}

enum walk_outcome code_walk(struct decoder *decoder, const struct image *image, struct address_range bounds,
                            uint64_t address, bool may_be_haskell, struct unwind_rule *rule)
{
    struct walk walk = {.decoder = decoder, .image = image, .bounds = bounds, .may_be_haskell = may_be_haskell};
    struct path first = {0};
    frame_state_init(&first.state);
    bool in_call = is_last_byte_of_call(&walk, address);
    if (in_call)
        frame_state_call(&first.state);
    postpone(&walk, &first, address + in_call, 0, false);

    *rule = (struct unwind_rule){.start_address = address};
    enum walk_outcome outcome = search(&walk, rule);
    uint32_t mask = rule->kind == UNWIND_STEP ? registers_relied_on(rule) : 0;
    rule->end_address = MAX(address + 1, in_call ? 0 : end_of_run(&walk, address, mask));
    map_deinit(&walk.visited);
    free(walk.waiting.items);
    return outcome;
}
