/* A record from BPF, over code whose frames and unwind rules are spelt by its addresses. */
#include "userspace/unwind/stack.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

static frame_shape load_shape(__attribute__((unused)) void *context, uint64_t info)
{
    return info >> 24 & 1 ? SHAPE_UNREADABLE : stg_frame_shape(info >> 8 & 0xff, info >> 16, info >> 16);
}

static enum code_place find_rule(__attribute__((unused)) void *context, uint64_t address, struct unwind_rule *rule)
{
    *rule = (struct unwind_rule){.kind = (address >> 8 & 7) % (UNWIND_HASKELL + 1),
                                 .role = address >> 12 & 7,
                                 .cfa_register = (UNWIND_RSP + (address >> 16 & 31)) % UNWIND_REGISTER_COUNT,
                                 .cfa_indirect = address >> 21 & 1,
                                 .cfa_offset = 8 + (int8_t)(address >> 24)};
    for (int i = 0; i < UNWIND_SAVED_COUNT; i++) {
        rule->saved_place[i] = (PLACE_AT_CFA + (address >> (32 + 3 * i) & 7)) % (PLACE_IN_REGISTER + 1);
        rule->saved_offset[i] = rule->saved_place[i] == PLACE_IN_REGISTER ? i : -8;
    }
    return (address >> 22 & 3) % (CODE_UNKNOWN + 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED(snapshot_deinit) struct snapshot snapshot = {0};
    SCOPED(stack_deinit) struct stack stack = {0};
    if (!snapshot_read(&snapshot, bytes, length))
        return 0;
    stack_build(&stack, &snapshot, true, &(struct code_lookup){&(struct map){0}, load_shape, find_rule, NULL});
    if (!stack.frames.count || stack.caller_count >= stack.frames.count ||
        (stack.end != WALK_COMPLETE && stack.frames.items[stack.frames.count - 1] != MARKER_INCOMPLETE))
        abort();
    return 0;
}
