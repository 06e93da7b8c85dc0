/* The walkers, on built stacks. An info pointer here spells out its own frame: its type and its size in words. */
#include "tests/unit/unit.h"

#include "userspace/sources/bpf/preflight.h"
#include "userspace/unwind/stack.h"

#define INFO(type, words, tag) (0x70000000ULL + ((uint64_t)(type) << 20) + ((words) << 12) + (tag)*8ULL)
#define SMALL(words, tag) INFO(CLOSURE_RET_SMALL, words, tag)
#define STOP INFO(CLOSURE_STOP_FRAME, 1, 0)
#define UNDERFLOW INFO(CLOSURE_UNDERFLOW_FRAME, 2, 0)

enum {
    SP = 0x100000,
    HEAP = 0x42000001,
    MISSING_FILE = 0x60000000,
    C_CODE = 0x50000000, /* each 256 bytes are a function of that role, which pushes rbp */
    HASKELL_CODE = 0x40000000,
};

static frame_shape load_shape(__attribute__((unused)) void *context, uint64_t info)
{
    if (info == MISSING_FILE)
        return SHAPE_UNREADABLE;
    uint64_t payload = (info >> 12 & 0xff) - 1;
    return info >> 28 == 7 ? stg_frame_shape(info >> 20 & 0xff, payload, payload) : SHAPE_NOT_A_FRAME;
}

static enum code_place find_rule(__attribute__((unused)) void *context, uint64_t address, struct unwind_rule *rule)
{
    *rule = (struct unwind_rule){.kind = UNWIND_HASKELL};
    if (address >> 28 == 5)
        *rule = (struct unwind_rule){.kind = UNWIND_STEP,
                                     .role = address >> 8 & 0xff,
                                     .cfa_register = UNWIND_RSP,
                                     .cfa_offset = 16,
                                     .saved_place = {[UNWIND_RBP] = PLACE_AT_CFA, [UNWIND_RIP] = PLACE_AT_CFA},
                                     .saved_offset = {[UNWIND_RBP] = -16, [UNWIND_RIP] = -8}};
    return address >> 28 == 4 || address >> 28 == 5 ? CODE_IN_FILE : CODE_UNKNOWN;
}

static const struct map no_shapes;
static const struct code_lookup lookup = {&no_shapes, load_shape, find_rule, NULL};

#define WORDS(...) .words = (const uint64_t[]){__VA_ARGS__}, .count = sizeof((uint64_t[]){__VA_ARGS__}) / 8
#define SLICE(...) ((struct stg_slice){.address = SP, .saved_sp = SP, WORDS(__VA_ARGS__)})

static void assert_frames(const address_list *frames, struct stg_slice expected)
{
    assert_int_equal(frames->count, expected.count);
    assert_memory_equal(frames->items, expected.words, expected.count * 8);
}

static enum walk_end walk(struct stg_slice slice, size_t max_skip, address_list *frames)
{
    frames->count = 0;
    return stg_walk(&slice, 1, SP, max_skip, &lookup, frames);
}

UNIT_TEST(every_frame_type_is_stepped_over)
{
    static const uint32_t types[] = {CLOSURE_RET_SMALL,       CLOSURE_RET_BIG,          CLOSURE_UPDATE_FRAME,
                                     CLOSURE_CATCH_FRAME,     CLOSURE_ATOMICALLY_FRAME, CLOSURE_CATCH_RETRY_FRAME,
                                     CLOSURE_CATCH_STM_FRAME, CLOSURE_ANN_FRAME,        CLOSURE_RET_FUN,
                                     CLOSURE_RET_BCO};
    uint64_t seed = 1;
    for (int round = 0; round < 2000; round++) {
        SCOPED_VEC address_list words = {0}, expected = {0}, frames = {0};
        for (uint64_t skip = unit_random(&seed) % 6; skip--;)
            VEC_PUSH(&words, HEAP);
        for (uint64_t count = unit_random(&seed) % 40; count--;) {
            uint32_t type = types[unit_random(&seed) % ARRAY_LENGTH(types)];
            uint64_t size = 3 + unit_random(&seed) % (type == CLOSURE_RET_BIG ? 200 : 9);
            VEC_PUSH(&expected, INFO(type, size, count));
            VEC_PUSH(&words, INFO(type, size, count));
            for (uint64_t i = 1; i < size; i++)
                VEC_PUSH(&words, type == CLOSURE_RET_FUN && i == 1 ? size - 3 : HEAP);
        }
        VEC_PUSH(&words, STOP);
        VEC_PUSH(&expected, STOP);
        assert_int_equal(
            walk((struct stg_slice){SP, SP, words.items, words.count, false, false}, STG_SKIP_RUNNING, &frames),
            WALK_COMPLETE);
        assert_frames(&frames, (struct stg_slice){.words = expected.items, .count = expected.count});
    }
}

UNIT_TEST(only_a_chain_that_ends_exactly_is_believed)
{
    SCOPED_VEC address_list frames = {0};
    assert_int_equal(walk(SLICE(SMALL(2, 1), SMALL(2, 2), HEAP, STOP), STG_SKIP_RUNNING, &frames), WALK_COMPLETE);
    assert_frames(&frames, SLICE(SMALL(2, 2), STOP));
    assert_int_equal(walk(SLICE(HEAP, SMALL(1, 1), STOP), STG_SKIP_STOPPED, &frames), WALK_NO_FIRST_FRAME);
    assert_int_equal(walk(SLICE(SMALL(1, 1), STOP, HEAP), STG_SKIP_RUNNING, &frames), WALK_NO_FIRST_FRAME);
    assert_int_equal(walk(SLICE(MISSING_FILE, STOP), STG_SKIP_RUNNING, &frames), WALK_NO_FILE);
    assert_int_equal(frames.count, 0);
    uint64_t far[STG_SKIP_RUNNING + 2] = {[STG_SKIP_RUNNING + 1] = STOP};
    assert_int_equal(walk((struct stg_slice){SP, SP, far, ARRAY_LENGTH(far), false, false}, STG_SKIP_RUNNING, &frames),
                     WALK_NO_FIRST_FRAME);
}

UNIT_TEST(the_values_of_a_large_frame_are_passed_but_no_header)
{
    enum {
        VALUES = 2 * STG_SKIP_RUNNING
    };
    SCOPED_VEC address_list frames = {0};
    uint64_t words[] = {[VALUES] = SMALL(2, 1), HEAP, STOP};
    const struct stg_slice slice = {SP, SP, words, ARRAY_LENGTH(words), false, false};
    assert_int_equal(walk(slice, STG_SKIP_RUNNING, &frames), WALK_COMPLETE);
    assert_frames(&frames, SLICE(SMALL(2, 1), STOP));
    assert_int_equal(walk(slice, STG_SKIP_STOPPED, &frames), WALK_NO_FIRST_FRAME);
    words[VALUES - 10] = SMALL(2, 2);
    assert_int_equal(walk(slice, STG_SKIP_RUNNING, &frames), WALK_NO_FIRST_FRAME);
}

UNIT_TEST(chunks_and_gaps_are_followed)
{
    SCOPED_VEC address_list frames = {0};
    const struct stg_slice slices[] = {SLICE(SMALL(1, 1), UNDERFLOW, HEAP),
                                       {WORDS(SMALL(1, 2), SMALL(3, 3), HEAP), .cut = true},
                                       {WORDS(HEAP, SMALL(1, 4), STOP), .after_gap = true}};
    assert_int_equal(stg_walk(slices, 3, SP, 0, &lookup, &frames), WALK_COMPLETE);
    assert_frames(&frames, SLICE(SMALL(1, 1), SMALL(1, 2), SMALL(3, 3), MARKER_ELIDED, SMALL(1, 4), STOP));
    frames.count = 0;
    assert_int_equal(stg_walk(slices, 1, SP, 0, &lookup, &frames), WALK_UNREADABLE);
    assert_frames(&frames, SLICE(SMALL(1, 1)));
}

static void build(struct stack *stack, uint64_t rip, struct stg_slice c_words, enum thread_role role, bool confirmed)
{
    struct record_header header = {.registers = {.rip = rip, .rsp = 0x9000, .rbp = 1}};
    struct c_run run = {0x9000, (const uint8_t *)c_words.words, c_words.count * 8};
    struct stg_slice slice = SLICE(SMALL(1, 1), SMALL(1, 2), STOP);
    struct snapshot snapshot = {.header = &header,
                                .threads = {{.role = role, .slice_count = 1}},
                                .thread_count = 1,
                                .slices = {&slice, 1, 1},
                                .c_runs = {&run, 1, 1}};
    stack_build(stack, &snapshot, confirmed, &lookup);
}

UNIT_TEST(c_frames_give_back_the_haskell_stack_pointer)
{
    SCOPED(stack_deinit) struct stack stack = {0};
    build(&stack, C_CODE, SLICE(2, C_CODE + 9, SP + 8, HASKELL_CODE + 1), THREAD_RUNNING, true);
    assert_frames(&stack.frames, SLICE(C_CODE, C_CODE + 8, HASKELL_CODE, SMALL(1, 2), STOP));
    assert_int_equal(stack.activity, ACTIVITY_C);
    build(&stack, C_CODE, SLICE(2, C_CODE + 9, SP + 8), THREAD_RUNNING, true);
    assert_frames(&stack.frames, SLICE(C_CODE, C_CODE + 8, MARKER_INCOMPLETE));
    assert_int_equal(stack.end, WALK_C_STACK_CUT);
    build(&stack, C_CODE, SLICE(SP, HASKELL_CODE + 1), THREAD_RUNNING, false);
    assert_int_equal(stack.end, WALK_UNKNOWN_RUNTIME);
}

UNIT_TEST(a_collection_keeps_its_cause_apart)
{
    const uint64_t collector = C_CODE + (ROLE_GC << 8), scheduler = C_CODE + (ROLE_SCHEDULER << 8);
    SCOPED(stack_deinit) struct stack stack = {0};
    build(&stack, collector, SLICE(2, scheduler + 9, 2, 0), THREAD_QUEUED, true);
    assert_frames(&stack.frames, SLICE(collector, MARKER_GC, SMALL(1, 1), SMALL(1, 2), STOP));
    assert_int_equal(stack.caller_count, 3);
    assert_int_equal(stack.activity, ACTIVITY_GC);
}

UNIT_TEST(kernels_that_can_freeze_are_refused)
{
    assert_error(preflight_judge_kernel("5.10.0-9", "", false), "too old");
    assert_error(preflight_judge_kernel("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023-05-08)", false),
                 "6.1.27 can freeze");
    assert_error(preflight_judge_kernel("6.2.0-39-generic", "Ubuntu 6.2.0-39.40 6.2.16", false), "can freeze");
    assert_error(preflight_judge_kernel("6.3.9", "", false), "can freeze");
    assert_ok(preflight_judge_kernel("6.1.0-13-amd64", "#1 SMP Debian 6.1.55-1", false));
    assert_ok(preflight_judge_kernel("5.15.0-91", "", false));
    assert_ok(preflight_judge_kernel("6.2.1", "", true));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_frame_type_is_stepped_over),
        cmocka_unit_test(only_a_chain_that_ends_exactly_is_believed),
        cmocka_unit_test(the_values_of_a_large_frame_are_passed_but_no_header),
        cmocka_unit_test(chunks_and_gaps_are_followed),
        cmocka_unit_test(c_frames_give_back_the_haskell_stack_pointer),
        cmocka_unit_test(a_collection_keeps_its_cause_apart),
        cmocka_unit_test(kernels_that_can_freeze_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
