/* The closure reader, on heaps that are built word by word, in the plain and the profiling way. */
#include "tests/unit/built_heap.h"

#include "userspace/heap/pointers.h"

/* Pointers are told by their values. Nothing follows them, except to a function for its bitmap. */
enum {
    A = 0x1001,
    B = 0x2002,
    C = 0x3000,
    NUMBER = 7,
    MAX_EXPECTED = 8,
};

typedef VEC(uint64_t) pointer_list;

static void collect(void *list, uint64_t pointer)
{
    VEC_PUSH((pointer_list *)list, pointer);
}

static bool read_pointers(struct remote *remote, uint64_t object, struct closure *closure, pointer_list *found)
{
    remote_forget(remote);
    return closure_read(remote, object, closure) &&
           pointers_each(remote, closure, (struct pointer_visitor){.visit = collect, .context = found});
}

/* `object` is the last thing that was put, so the heap's end is the truth about its size. */
static void assert_object(struct remote *remote, uint64_t object, const uint64_t expected[MAX_EXPECTED])
{
    struct closure closure;
    SCOPED_VEC pointer_list found = {0};
    assert_true(read_pointers(remote, object + 1, &closure, &found));
    assert_int_equal(closure.address, object);
    assert_int_equal(closure.bytes, next_address() - object);
    assert_true(found.count < MAX_EXPECTED);
    for (size_t i = 0; i < MAX_EXPECTED; i++)
        assert_int_equal(i < found.count ? found.items[i] : 0, expected[i]);
}

#define ASSERT_OBJECT(object, ...) assert_object(&remote, object, (uint64_t[MAX_EXPECTED]){__VA_ARGS__})

static uint64_t counts(uint64_t low, uint64_t high)
{
    return low | high << 32;
}

static uint64_t function(uint32_t pattern, uint64_t bitmap)
{
    PUT(0, bitmap, counts(pattern, 3));
    return put_header(put_table(CLOSURE_FUN_STATIC, 0));
}

UNIT_TEST(objects_of_a_fixed_size)
{
    for (unsigned way = 0; way < RTS_LAYOUT_COUNT; way++) {
        SCOPED(remote_deinit) struct remote remote = new_heap(rts_known_layout(way));
        ASSERT_OBJECT(OBJECT(table(CLOSURE_CONSTR_FIRST, counts(2, 1), "p:M.C"), A, B, NUMBER), A, B);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_FUN_FIRST, counts(1, 2), ""), A, NUMBER, NUMBER), A);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_THUNK_FIRST, counts(1, 1), ""), C, A, NUMBER), A);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_THUNK_SELECTOR, 5, ""), C, B), B);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_BLACKHOLE, 1, ""), A), A);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_TVAR, counts(2, 1), ""), A, B, NUMBER), A, B);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_WEAK, counts(1, 4), ""), C, A, B, C, NUMBER), C, A, B, C);
    }
}

UNIT_TEST(objects_that_hold_their_size)
{
    for (unsigned way = 0; way < RTS_LAYOUT_COUNT; way++) {
        SCOPED(remote_deinit) struct remote remote = new_heap(rts_known_layout(way));
        ASSERT_OBJECT(OBJECT(table(CLOSURE_ARR_WORDS, 0, ""), 9, A, B), 0);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_ARRAY_LAST, 0, ""), 2, 3, A, B, NUMBER), A, B);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_SMALL_ARRAY_FIRST, 0, ""), 3, A, B, C), A, B, C);
        uint64_t words = remote.layout.header_bytes / 8 + 6;
        ASSERT_OBJECT(OBJECT(table(CLOSURE_BCO, 3, ""), A, B, C, counts(1, words), 1, 0), A, B, C);
    }
}

UNIT_TEST(an_application_follows_its_functions_bitmap)
{
    enum {
        NUMBER_POINTER_NUMBER = 18
    };
    for (unsigned way = 0; way < RTS_LAYOUT_COUNT; way++) {
        SCOPED(remote_deinit) struct remote remote = new_heap(rts_known_layout(way));
        uint64_t fixed = function(NUMBER_POINTER_NUMBER, 0), small = function(RTS_ARGUMENTS_SMALL_BITMAP, 3 | 2 << 6);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_PAP, 0, ""), counts(1, 2), fixed, NUMBER, A), fixed, A);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_AP, 0, ""), C, counts(0, 3), small, A, NUMBER, B), small, A, B);
    }
}

UNIT_TEST(frames_follow_their_bitmaps)
{
    for (unsigned way = 0; way < RTS_LAYOUT_COUNT; way++) {
        SCOPED(remote_deinit) struct remote remote = new_heap(rts_known_layout(way));
        uint64_t small = table(CLOSURE_RET_SMALL, 2 | 1 << 6, ""), call = table(CLOSURE_RET_FUN, 0, "");
        uint64_t callee = function(RTS_ARGUMENTS_SMALL_BITMAP, 2 | 2 << 6), resume = table(CLOSURE_RET_BCO, 0, "");
        uint64_t bytecode =
            OBJECT(table(CLOSURE_BCO, 3, ""), A, A, A, counts(0, remote.layout.header_bytes / 8 + 6), 2, 1);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_AP_STACK, 0, ""), B, 3, C, small, NUMBER, A), C, A);
        ASSERT_OBJECT(OBJECT(table(CLOSURE_CONTINUATION, 0, ""), 0, 0, 4, resume, bytecode, NUMBER, B), bytecode, B);

        /* 66 words, of which the first and the last are pointers. The word below Sp is stale. */
        uint64_t bitmap = PUT(66, ~1ULL, 1), big = table(CLOSURE_RET_BIG, 0, ""), info = table(CLOSURE_STACK, 0, "");
        *word_at(big + RTS_INFO_LAYOUT) = (uint32_t)(bitmap - big);
        uint64_t sp = next_address() + remote.layout.header_bytes + 24;
        uint64_t stack = OBJECT(info, 1 + 5 + 67, sp, A, call, 2, callee, B, NUMBER, big, C);
        for (int i = 0; i < 64; i++)
            PUT(NUMBER);
        PUT(A);
        ASSERT_OBJECT(stack, callee, B, C, A);
    }
}

UNIT_TEST(damage_and_failed_reads_are_no_object)
{
    SCOPED(remote_deinit) struct remote remote = new_heap(rts_known_layout(0));
    uint64_t pair = table(CLOSURE_CONSTR_FIRST, 2, "p:M.C"), frame = table(CLOSURE_RET_SMALL, 9, "");
    const uint64_t damaged[] = {
        0,
        OBJECT(OBJECT(pair, A, B) + 1, A, B),                        /* moved by the collector */
        OBJECT(frame, A),                                            /* no object's table */
        OBJECT(table(CLOSURE_ANN_FRAME + 1, 0, ""), A),              /* no table */
        OBJECT(table(CLOSURE_ARR_WORDS, 0, ""), UINT64_MAX),         /* larger than any heap */
        OBJECT(table(CLOSURE_ARRAY_FIRST, 0, ""), 5, 2, A, B),       /* more elements than words */
        OBJECT(table(CLOSURE_AP_STACK, 0, ""), 0, 2, A, frame, B),   /* a frame that runs past the end */
        OBJECT(table(CLOSURE_PAP, 0, ""), counts(1, 1), A, B),       /* no function */
        OBJECT(table(CLOSURE_SMALL_ARRAY_FIRST, 0, ""), HEAP_WORDS), /* runs out of the memory */
    };
    struct closure closure;
    SCOPED_VEC pointer_list found = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(damaged); i++)
        assert_false(read_pointers(&remote, damaged[i], &closure, &found));
    uint64_t whole = OBJECT(pair, A, B);
    heap.reads_left = 1;
    assert_false(read_pointers(&remote, whole, &closure, &found));
    assert_true(read_pointers(&remote, whole, &closure, &found));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(objects_of_a_fixed_size),
        cmocka_unit_test(objects_that_hold_their_size),
        cmocka_unit_test(an_application_follows_its_functions_bitmap),
        cmocka_unit_test(frames_follow_their_bitmaps),
        cmocka_unit_test(damage_and_failed_reads_are_no_object),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
