/* Reading a built heap: annotations, which no compiler here emits, and stacks of any shape. */
#include "tests/unit/built_heap.h"

#include "userspace/heap/annotation.h"
#include "userspace/heap/thread_copy.h"

static struct remote new_remote(void)
{
    return new_heap((struct rts_layout){.header_bytes = 8,
                                        .tso_stackobj = 8,
                                        .tso_what_next = 16,
                                        .tso_why_blocked = 24,
                                        .tso_block_info = 32,
                                        .tso_id = 40,
                                        .tso_cap = 48,
                                        .tso_alloc_limit = 56});
}

static uint64_t string(const uint32_t *codes, uint64_t tail)
{
    if (!*codes)
        return tail;
    uint64_t rest = string(codes + 1, tail), character = PUT(table(3, 0, "ghc-prim:GHC.Types.C#"), *codes);
    return PUT(table(4, 2, "ghc-prim:GHC.Types.:"), character + 1, rest) + 2;
}

static void assert_annotation(struct remote *remote, const char *kind, uint64_t text, const char *expected)
{
    uint64_t value = PUT(table(4, 2, kind), 0, text);
    uint64_t wrapped = PUT(table(1, 3, "ghc-experimental:GHC.Stack.Annotation.Experimental.SomeStackAnnotation"), 0, 0,
                           PUT(table(CLOSURE_BLACKHOLE, 1, ""), value + 1));
    remote_forget(remote);
    SCOPED_FREE char *found = annotation_text(remote, wrapped + 1);
    assert_string_equal(found ?: "(none)", expected);
}

UNIT_TEST(an_annotation_shows_as_far_as_it_is_evaluated)
{
    static const char kind[] = "ghc-experimental:GHC.Stack.Annotation.Experimental.StringAnnotation";
    SCOPED(remote_deinit) struct remote remote = new_remote();
    uint64_t end = PUT(table(7, 0, "ghc-prim:GHC.Types.[]")) + 1, thunk = PUT(table(CLOSURE_THUNK_FIRST, 0, ""), 0);
    assert_annotation(&remote, kind, string(U"caf\u00e9 \u2603\033", end), "caf\u00e9 \u2603?");
    assert_annotation(&remote, kind, string(U"part", thunk), "part...");
    assert_annotation(&remote, kind, thunk, "(none)");
    assert_annotation(&remote, "ghc-experimental:GHC.Stack.Annotation.Experimental.ShowAnnotation", string(U"x", end),
                      "(none)");
    uint64_t cycle = string(U"a", end);
    word_at(cycle - 2)[2] = cycle;
    char endless[ANNOTATION_MAX_CHARS + 4] = {0};
    memset(memset(endless, '.', ANNOTATION_MAX_CHARS + 3), 'a', ANNOTATION_MAX_CHARS);
    assert_annotation(&remote, kind, cycle, endless);
}

static frame_shape load_shape(void *remote, uint64_t info)
{
    struct info_fields found = closure_table_at(remote, info);
    return stg_frame_shape(found.type, found.bitmap, 0);
}

/* A thread that waits on an MVar, whose frames are all annotations. Gives their number too. */
static uint64_t waiting_thread(uint64_t *seed, size_t *frame_count)
{
    uint64_t frame = table(CLOSURE_ANN_FRAME, 1, ""), stack = table(CLOSURE_STACK, 0, ""), chunk = 0;
    uint64_t stop = table(CLOSURE_STOP_FRAME, 0, ""), underflow = table(CLOSURE_UNDERFLOW_FRAME, 1, "");
    *frame_count = 1;
    for (uint64_t chunks = 1 + unit_random(seed) % 12; chunks--;) {
        uint64_t frames = 40 + unit_random(seed) % 200, older = chunk;
        uint64_t sp = BASE + (heap.used + 3) * 8;
        chunk = PUT(stack, 2 * frames + 1 + (older != 0), sp);
        for (*frame_count += frames; frames--;)
            PUT(frame, 1);
        older ? PUT(underflow, older) : PUT(stop);
    }
    return PUT(table(CLOSURE_TSO, 0, ""), chunk, 1, 1, 0x77, 9, BASE + sizeof(heap.words) / 2, (uint64_t)-500);
}

UNIT_TEST(a_stack_is_copied_whole_or_by_its_ends_and_a_failed_read_shows)
{
    uint64_t seed = 2;
    for (int round = 0; round < 1000; round++) {
        SCOPED(remote_deinit) struct remote remote = new_remote();
        size_t count, budget = 2048 + unit_random(&seed) % 30000;
        uint64_t thread = waiting_thread(&seed, &count);
        bool failing = round % 2;
        heap.reads_left = failing ? 1 + (int)(unit_random(&seed) % 8) : 0;
        SCOPED(thread_copy_deinit) struct thread_copy copy;
        if (!thread_copy_init(&copy, &remote, thread, budget)) {
            assert_true(failing);
            continue;
        }
        heap.reads_left = 0;
        assert_true(copy.id == 9 && copy.allocated_bytes == 500 && copy.waiting.state == STATE_MVAR);
        SCOPED_VEC address_list frames = {0};
        enum walk_end end =
            thread_copy_walk(&copy, &(struct code_lookup){&(struct map){0}, load_shape, NULL, &remote}, &frames);
        size_t gaps = 0;
        VEC_FOR_EACH (address, &frames)
            gaps += *address == MARKER_ELIDED;
        assert_true(end == WALK_COMPLETE || (failing && frames.items[frames.count - 1] == MARKER_INCOMPLETE));
        assert_true(end != WALK_COMPLETE || (gaps ? gaps == 1 && count * 17 > budget : frames.count == count));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_annotation_shows_as_far_as_it_is_evaluated),
        cmocka_unit_test(a_stack_is_copied_whole_or_by_its_ends_and_a_failed_read_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
