#include "tests/unit/unit.h"
#include "userspace/sources/ptrace/stops.h"
#include "userspace/system/units.h"

#include <sys/mman.h>

enum {
    PAGE_BYTES = 4096,
    PERIOD_NS = 5000000
};

static const struct tick_request on_another_cpu = {.period_ns = PERIOD_NS};

UNIT_TEST(weights_are_whole_periods_and_keep_up_with_the_cpu_time)
{
    struct tick_stop stop = {0};
    uint64_t seed = 20, sum_ns = 0, placed_ns = 0, lost_ns = 0;
    for (int i = 0; i < 10000; i++) {
        stop.clock.cpu_ns += unit_random(&seed) % ((i % 100 ? 2 : 40) * PERIOD_NS);
        uint64_t weight_ns = weights_take(&on_another_cpu, &stop, &placed_ns, &lost_ns);
        sum_ns += weight_ns;
        assert_int_equal(weight_ns % PERIOD_NS, 0);
        assert_in_range(weight_ns, 0, 16 * PERIOD_NS);
        assert_in_range(sum_ns + lost_ns, stop.clock.cpu_ns, stop.clock.cpu_ns + PERIOD_NS - 1);
    }
    assert_true(lost_ns > 0);
}

UNIT_TEST(a_long_time_without_a_look_goes_to_no_stack)
{
    struct tick_stop stop = {.clock.cpu_ns = NS_PER_SECOND};
    uint64_t placed_ns = 0, lost_ns = 0;
    assert_int_equal(weights_take(&on_another_cpu, &stop, &placed_ns, &lost_ns), PERIOD_NS);
    assert_int_equal(lost_ns, NS_PER_SECOND - PERIOD_NS);
    assert_int_equal(weights_take(&on_another_cpu, &stop, &placed_ns, &lost_ns), 0);
}

UNIT_TEST(a_stop_is_left_out_only_where_it_would_give_no_sample)
{
    uint64_t seed = 21, left_out = 0;
    for (int i = 0; i < 1000; i++) {
        uint64_t cpu_ns = unit_random(&seed) % (14 * PERIOD_NS), placed_ns = 2 * PERIOD_NS, lost_ns = 0;
        struct tick_request request = {.period_ns = PERIOD_NS, .clock.cpu_ns = cpu_ns};
        struct tick_stop waited = {.clock = {.cpu_ns = cpu_ns, .runs = 1}, .after_call = i % 2};
        bool can_wait = weights_can_wait(&request, placed_ns, waited.after_call);
        assert_int_equal(can_wait, !weights_take(&request, &waited, &placed_ns, &lost_ns));
        left_out += can_wait;
    }
    assert_in_range(left_out, 300, 700);
}

/* How many periods a thread must be owed before such a stop makes a sample. */
static uint64_t periods_until_taken(struct tick_request request, struct tick_stop stop)
{
    request.period_ns = request.period_ns ?: PERIOD_NS;
    for (uint64_t placed_ns = 0, lost_ns = 0; !weights_take(&request, &stop, &placed_ns, &lost_ns);)
        stop.clock.cpu_ns += request.period_ns;
    return stop.clock.cpu_ns / request.period_ns;
}

UNIT_TEST(a_thread_that_waited_for_a_cpu_is_sampled_only_for_want_of_better)
{
    const struct tick_request prompt = {.shares_cpu = true, .woken_ns = 20000};
    struct tick_stop stop = {.time_ns = 60000, .clock = {.runs = 1, .waited_ns = 40000}, .after_call = true};
    assert_int_equal(periods_until_taken(prompt, stop), 1);
    assert_int_equal(periods_until_taken(on_another_cpu, stop), 10);
    assert_int_equal(periods_until_taken((struct tick_request){.shares_cpu = true, .woken_ns = NS_PER_MS}, stop), 10);
    stop.after_wait = true;
    assert_int_equal(periods_until_taken(prompt, stop), 10);
    stop = (struct tick_stop){.time_ns = 60000, .clock = {.runs = 1, .waited_ns = NS_PER_MS}};
    assert_int_equal(periods_until_taken(prompt, stop), 3);
}

UNIT_TEST(a_time_slice_does_not_go_to_the_call_at_which_it_ended)
{
    struct tick_stop stop = {.time_ns = 60000, .clock.runs = 1, .after_call = true};
    assert_int_equal(periods_until_taken((struct tick_request){.period_ns = NS_PER_MS / 4}, stop), 120);

    /* Nor when the next tick comes at once, and finds the thread where it was let go. */
    const struct tick_request prompt = {.period_ns = PERIOD_NS, .shares_cpu = true};
    uint64_t placed_ns = 0, lost_ns = 0;
    stop.previous_cpu_ns = PERIOD_NS;
    stop.clock.cpu_ns = PERIOD_NS + 10000;
    assert_int_equal(weights_take(&prompt, &stop, &placed_ns, &lost_ns), 0);
}

UNIT_TEST(a_yield_is_believed_as_far_as_the_system_time_allows)
{
    const struct tick_request request = {.system_ns = NS_PER_SECOND};
    uint64_t in_calls_ns = 0, believed_ns = 0;
    for (; !weights_is_made_to_spin(&request, true, &in_calls_ns); in_calls_ns += PERIOD_NS)
        believed_ns += PERIOD_NS;
    assert_int_equal(believed_ns, 50 * NS_PER_MS + PERIOD_NS);
    assert_false(weights_is_made_to_spin(&request, false, &in_calls_ns));
    assert_false(weights_is_made_to_spin(&(struct tick_request){.system_ns = in_calls_ns}, true, &in_calls_ns));

    const struct tick_stop spinning = {.after_call = true, .made_to_spin = true};
    assert_int_equal(periods_until_taken(on_another_cpu, spinning), 10);
}

UNIT_TEST(a_thread_s_name_cannot_forge_its_state)
{
    SCOPED_BUFFER struct buffer text = {0};
    buffer_printf(&text, "7 (a) S (b) R");
    for (int field = 4; field <= 52; field++)
        buffer_printf(&text, " %d", field == 9 ? 0x40 : field);
    struct thread_stat found;
    assert_true(thread_stat_parse((char *)text.bytes, &found));
    assert_string_equal(found.name, "a) S (b");
    assert_true(found.letter == 'R' && found.before_exec && !found.exiting && !found.hidden);
    assert_true(found.mapped_bytes == 23 && found.code_start == 26 && found.stack_start == 28 && found.cpu == 39 &&
                found.data_start == 45 && found.data_end == 46);
    for (size_t length = 100; length--;) {
        text.bytes[length] = 0;
        assert_false(thread_stat_parse((char *)text.bytes, &found));
    }
}

UNIT_TEST(this_thread_is_running_and_its_clock_advances)
{
    struct thread_files files = {-1, -1};
    struct thread_stat found;
    struct thread_clock before, after;
    assert_true(thread_clock_read(&files, getpid(), gettid(), &before));
    usleep(1000);
    assert_true(thread_clock_read(&files, getpid(), gettid(), &after));
    assert_true(after.runs > before.runs && after.cpu_ns > before.cpu_ns);
    assert_true(thread_stat_read(&files, getpid(), gettid(), &found));
    assert_int_equal(found.letter, 'R');
    thread_files_close(&files);
}

/* Each stop has new contents, and a page that cannot be read has moved. */
UNIT_TEST(stopped_memory_gives_what_is_there_now_or_fails)
{
    enum {
        PAGES = 8,
        BYTES = PAGES * PAGE_BYTES
    };
    uint64_t seed = 20;
    uint8_t *pages = mmap(NULL, BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), copy[2 * PAGE_BYTES];
    SCOPED_FREE struct stopped_memory *memory = xcalloc(1, sizeof(*memory));
    struct block_history history = {0};
    size_t prefetched = 0;
    for (int stop = 0; stop < 50; stop++) {
        size_t hole = unit_random(&seed) % PAGES * PAGE_BYTES;
        mprotect(pages, BYTES, PROT_READ | PROT_WRITE);
        for (size_t i = 0; i < BYTES; i++)
            pages[i] = (uint8_t)unit_random(&seed);
        mprotect(pages + hole, PAGE_BYTES, PROT_NONE);
        stopped_memory_begin(memory, getpid(), &history);
        prefetched += memory->count;
        for (int read = 0; read < 200; read++) {
            size_t length = 1 + unit_random(&seed) % (read % 10 ? 1100 : sizeof(copy));
            size_t at = unit_random(&seed) % (BYTES - length);
            bool readable = at + length <= hole || at >= hole + PAGE_BYTES;
            assert_int_equal(stopped_memory_read(memory, (uint64_t)(pages + at), length, copy), readable);
            if (readable)
                assert_memory_equal(copy, pages + at, length);
        }
        stopped_memory_remember(memory, &history);
    }
    assert_true(prefetched > 100);
    munmap(pages, BYTES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_are_whole_periods_and_keep_up_with_the_cpu_time),
        cmocka_unit_test(a_long_time_without_a_look_goes_to_no_stack),
        cmocka_unit_test(a_stop_is_left_out_only_where_it_would_give_no_sample),
        cmocka_unit_test(a_thread_that_waited_for_a_cpu_is_sampled_only_for_want_of_better),
        cmocka_unit_test(a_time_slice_does_not_go_to_the_call_at_which_it_ended),
        cmocka_unit_test(a_yield_is_believed_as_far_as_the_system_time_allows),
        cmocka_unit_test(a_thread_s_name_cannot_forge_its_state),
        cmocka_unit_test(this_thread_is_running_and_its_clock_advances),
        cmocka_unit_test(stopped_memory_gives_what_is_there_now_or_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
