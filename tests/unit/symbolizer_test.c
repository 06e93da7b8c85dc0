/* The symbolizer's process: its sandbox, and what a crash, a hang or a damaged file costs. */
#include "symbolize/client/answers.h"
#include "symbolize/client/client.h"
#include "symbolize/sandbox.h"
#include "tests/unit/unit.h"
#include "userspace/process/file_opener.h"
#include "userspace/system/proc.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define SMALL_FILE "/bin/true"

struct fixture {
    struct symbolizer *symbolizer;
    int warning_count;
    int fds[2];
    uint32_t files[2];
    uint64_t address; /* of code, in both */
};

static void count_warning(void *context, __attribute__((unused)) const char *message)
{
    ++*(int *)context;
}

static int copy_of(const struct buffer *bytes)
{
    int fd = memfd_create("copy", MFD_CLOEXEC);
    assert_int_equal(write(fd, bytes->bytes, bytes->length), bytes->length);
    return fd;
}

static void fixture_init(struct fixture *fixture, uint32_t timeout_ms)
{
    *fixture = (struct fixture){0};
    struct symbolizer_options options = {.timeout_ms = timeout_ms,
                                         .warnings = {count_warning, &fixture->warning_count}};
    assert_ok(symbolizer_create(&options, &fixture->symbolizer));
    SCOPED_BUFFER struct buffer bytes = {0};
    assert_true(proc_read_path(SMALL_FILE, 64 << 20, &bytes));
    struct file_info info;
    for (int i = 0; i < 2; i++) {
        fixture->fds[i] = copy_of(&bytes);
        assert_ok(symbolizer_open(fixture->symbolizer, fixture->fds[i], "/copy", -1, &fixture->files[i], &info));
    }
    for (uint32_t i = 0; i < info.segment_count; i++)
        if (info.segments[i].executable)
            fixture->address = info.segments[i].address + info.segments[i].file_bytes / 2;
}

static void fixture_deinit(struct fixture *fixture)
{
    symbolizer_destroy(fixture->symbolizer);
    close(fixture->fds[0]);
    close(fixture->fds[1]);
}

static struct error *ask(struct fixture *fixture, int which)
{
    struct unwind_rule rule;
    TRY(symbolizer_unwind_rule(fixture->symbolizer, fixture->files[which], fixture->address, &rule));
    SCOPED(strings_deinit) struct strings strings = {0};
    struct name name;
    TRY(symbolizer_name(fixture->symbolizer, fixture->files[which], &fixture->address, 1, &strings, &name));
    assert_string_not_equal(name.function, "");
    return NULL;
}

static void assert_only_first_is_lost(struct fixture *fixture, const char *reason)
{
    assert_error(ask(fixture, 0), reason);
    assert_ok(ask(fixture, 1));
    assert_error(ask(fixture, 0), reason);
    assert_int_equal(fixture->warning_count, 1);
    fixture_deinit(fixture);
}

UNIT_TEST(a_file_truncated_while_open_costs_only_itself)
{
    struct fixture fixture;
    fixture_init(&fixture, 0);
    assert_int_equal(ftruncate(fixture.fds[0], 0), 0);
    assert_only_first_is_lost(&fixture, "crashed");
}

UNIT_TEST(a_hang_costs_only_that_file)
{
    struct fixture fixture;
    fixture_init(&fixture, 2000);
    pid_t child = symbolizer_pid(fixture.symbolizer);
    kill(child, SIGSTOP);
    assert_only_first_is_lost(&fixture, "too long");
    assert_int_equal(waitpid(child, NULL, WNOHANG), -1);
}

UNIT_TEST(a_child_killed_between_requests_costs_nothing)
{
    struct fixture fixture;
    fixture_init(&fixture, 0);
    kill(symbolizer_pid(fixture.symbolizer), SIGKILL);
    assert_ok(ask(&fixture, 0));
    assert_ok(ask(&fixture, 1));
    assert_int_equal(fixture.warning_count, 0);
    fixture_deinit(&fixture);
}

UNIT_TEST(large_batches_keep_their_order)
{
    enum {
        COUNT = 5000
    };
    struct fixture fixture;
    fixture_init(&fixture, 0);
    SCOPED_FREE uint64_t *addresses = xcalloc(COUNT, sizeof(*addresses));
    SCOPED_FREE struct name *names = xcalloc(COUNT, sizeof(*names));
    for (size_t i = 0; i < COUNT; i++)
        addresses[i] = fixture.address + i % 3 * 0x1000000;
    SCOPED(strings_deinit) struct strings strings = {0};
    assert_ok(symbolizer_name(fixture.symbolizer, fixture.files[0], addresses, COUNT, &strings, names));
    assert_string_not_equal(names[0].function, names[1].function);
    for (size_t i = 0; i < COUNT; i++)
        assert_string_equal(names[i].function, names[i % 3].function);
    fixture_deinit(&fixture);
}

UNIT_TEST(damaged_files_never_stop_the_symbolizer)
{
    struct fixture fixture;
    fixture_init(&fixture, 0);
    uint64_t seed = 1;
    int opened = 0, refused = 0;
    for (int round = 0; round < 60; round++) {
        SCOPED_BUFFER struct buffer bytes = {0};
        assert_true(proc_read_path(SMALL_FILE, 64 << 20, &bytes));
        if (round % 4 == 0)
            bytes.length = round ? unit_random(&seed) % bytes.length + 1 : 20;
        for (int i = 0; i < 200; i++)
            bytes.bytes[unit_random(&seed) % MIN(bytes.length, (size_t)(i < 8 ? 1024 : 1 << 30))] = unit_random(&seed);
        SCOPED_FD int fd = copy_of(&bytes);
        struct file_info info;
        SCOPED_ERROR struct error *error =
            symbolizer_open(fixture.symbolizer, fd, "/damaged", -1, &fixture.files[0], &info);
        if (error) {
            refused++;
            continue;
        }
        opened++;
        error_destroy(ask(&fixture, 0));
        symbolizer_close(fixture.symbolizer, fixture.files[0]);
    }
    assert_true(opened > 20 && refused > 0);
    assert_ok(ask(&fixture, 1));
    fixture_deinit(&fixture);
}

UNIT_TEST(the_child_has_no_privileges)
{
    struct fixture fixture;
    fixture_init(&fixture, 0);
    pid_t child = symbolizer_pid(fixture.symbolizer);
    SCOPED_BUFFER struct buffer status = {0};
    assert_true(proc_read(child, "status", 1 << 16, &status));
    const char *const wanted[] = {"CapPrm:\t0000000000000000", "CapEff:\t0000000000000000", "NoNewPrivs:\t1",
                                  "Seccomp:\t2"};
    for (size_t i = 0; i < ARRAY_LENGTH(wanted); i++)
        assert_non_null(strstr((const char *)status.bytes, wanted[i]));
    assert_null(strstr((const char *)status.bytes, "Uid:\t0\t"));
    assert_int_equal(getsid(child), child);
    fixture_deinit(&fixture);
}

static bool refused(long result)
{
    return result == -1 && errno == EPERM;
}

UNIT_TEST(the_sandbox_refuses_all_but_computing)
{
    int lifeline[2];
    assert_int_equal(pipe(lifeline), 0);
    pid_t child = fork();
    if (!child) {
        dup2(lifeline[0], 0);
        if (sandbox_enter(0, 3))
            _exit(2);
        _exit(!(refused(open(SMALL_FILE, O_RDONLY)) && refused(socket(AF_UNIX, SOCK_STREAM, 0)) &&
                refused(kill(getpid(), 0)) && refused(write(1, "", 0)) && refused(syscall(SYS_fork)) &&
                refused(execl("/bin/false", "false", NULL)) &&
                refused(syscall(SYS_mmap, NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))));
    }
    int status = -1;
    waitpid(child, &status, 0);
    assert_int_equal(status, 0);
    close(lifeline[0]);
    close(lifeline[1]);
}

UNIT_TEST(even_a_stopped_child_dies_with_its_parent)
{
    int channel[2];
    assert_int_equal(pipe2(channel, O_CLOEXEC), 0);
    pid_t parent = fork(), child = 0;
    if (!parent) {
        struct fixture fixture;
        fixture_init(&fixture, 0);
        child = symbolizer_pid(fixture.symbolizer);
        kill(child, SIGSTOP);
        if (write(channel[1], &child, sizeof(child)) > 0)
            pause();
        _exit(1);
    }
    close(channel[1]);
    assert_int_equal(read(channel[0], &child, sizeof(child)), sizeof(child));
    close(channel[0]);
    SCOPED_FD int ended = (int)syscall(SYS_pidfd_open, child, 0);
    kill(parent, SIGKILL);
    waitpid(parent, NULL, 0);
    assert_int_equal(poll(&(struct pollfd){.fd = ended, .events = POLLIN}, 1, 20000), 1);
}

static void *start_fixture(void *fixture)
{
    fixture_init(fixture, 0);
    return NULL;
}

UNIT_TEST(the_child_outlives_the_thread_that_started_it)
{
    struct fixture fixture;
    pthread_t thread;
    pthread_create(&thread, NULL, start_fixture, &fixture);
    pthread_join(thread, NULL);
    pid_t child = symbolizer_pid(fixture.symbolizer);
    assert_ok(ask(&fixture, 0));
    assert_int_equal(symbolizer_pid(fixture.symbolizer), child);
    fixture_deinit(&fixture);
}

UNIT_TEST(answers_are_checked_and_cleaned)
{
    SCOPED_BUFFER struct buffer reply = {0};
    SCOPED(strings_deinit) struct strings strings = {0};
    struct name sent = NAME_EMPTY, taken;
    sent.function = "a\033[2Jb";
    sent.line = 7;
    wire_put_name(&reply, &sent);
    for (size_t length = 0; length <= reply.length; length++) {
        struct cursor cursor = cursor_over(reply.bytes, length);
        assert_int_equal(wire_take_name(&cursor, &strings, &taken), length == reply.length);
    }
    assert_string_equal(taken.function, "a?[2Jb");
    assert_int_equal(taken.line, 7);

    struct file_info info, bad[3] = {{.segment_count = FILE_MAX_SEGMENTS + 1}, {.build_id = "../x"}};
    memset(bad[2].rts.way, 'x', sizeof(bad[2].rts.way));
    for (size_t i = 0; i < ARRAY_LENGTH(bad); i++) {
        struct cursor cursor = cursor_over(&bad[i], sizeof(bad[i]));
        assert_false(answer_take_file_info(&cursor, &info));
    }
    struct unwind_rule rule, rules[] = {{.end_address = 9}, {.end_address = 8}, {.end_address = 9, .cfa_register = 99}};
    for (size_t i = 0; i < ARRAY_LENGTH(rules); i++) {
        struct cursor cursor = cursor_over(&rules[i], sizeof(rules[i]));
        assert_int_equal(answer_take_unwind_rule(&cursor, 8, &rule), i == 0);
    }
}

UNIT_TEST(the_vdso_has_rules)
{
    void *vdso = dlopen("linux-vdso.so.1", RTLD_NOW | RTLD_NOLOAD);
    assert_non_null(vdso);
    uint64_t address = (uintptr_t)dlsym(vdso, "__vdso_clock_gettime") - getauxval(AT_SYSINFO_EHDR);
    struct fixture fixture;
    fixture_init(&fixture, 0);
    SCOPED_FD int fd = file_opener_open_vdso();
    uint32_t file;
    struct file_info info;
    struct unwind_rule rule;
    assert_ok(symbolizer_open(fixture.symbolizer, fd, "[vdso]", -1, &file, &info));
    assert_ok(symbolizer_unwind_rule(fixture.symbolizer, file, address, &rule));
    assert_true(rule.kind == UNWIND_STEP && rule.cfa_register == UNWIND_RSP && rule.cfa_offset == 8);
    fixture_deinit(&fixture);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_truncated_while_open_costs_only_itself),
        cmocka_unit_test(a_hang_costs_only_that_file),
        cmocka_unit_test(a_child_killed_between_requests_costs_nothing),
        cmocka_unit_test(large_batches_keep_their_order),
        cmocka_unit_test(damaged_files_never_stop_the_symbolizer),
        cmocka_unit_test(the_child_has_no_privileges),
        cmocka_unit_test(the_sandbox_refuses_all_but_computing),
        cmocka_unit_test(even_a_stopped_child_dies_with_its_parent),
        cmocka_unit_test(the_child_outlives_the_thread_that_started_it),
        cmocka_unit_test(answers_are_checked_and_cleaned),
        cmocka_unit_test(the_vdso_has_rules),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
