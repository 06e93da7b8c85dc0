/* The process table, told of built changes. Where it asks /proc, the processes are children of this test. */
#include "userspace/process/processes.h"

#include "tests/unit/unit.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Above the highest PID that Linux gives, so /proc has none of them. */
enum {
    SHELL = 5000000,
    CHILD
};

struct fixture {
    struct processes table;
    pid_list retired, children;
    struct warnings warnings;
    struct symbolizer *symbolizer;
};

static void count_retired(void *context, struct process *process)
{
    VEC_PUSH(&((struct fixture *)context)->retired, process->pid);
}

static int set_up(void **state)
{
    struct fixture *fixture = *state = xcalloc(1, sizeof(*fixture));
    assert_ok(symbolizer_create(&(struct symbolizer_options){0}, &fixture->symbolizer));
    fixture->table = (struct processes){.files = file_table_create(fixture->symbolizer, &fixture->warnings),
                                        .retire = count_retired,
                                        .context = fixture};
    return 0;
}

static int tear_down(void **state)
{
    struct fixture *fixture = *state;
    VEC_FOR_EACH (pid, &fixture->children) {
        kill(*pid, SIGKILL);
        waitpid(*pid, NULL, 0);
    }
    processes_deinit(&fixture->table);
    file_table_destroy(fixture->table.files);
    symbolizer_destroy(fixture->symbolizer);
    free(fixture->retired.items);
    free(fixture->children.items);
    free(fixture);
    return 0;
}

/* Gives the process that has the change's PID afterwards. */
static struct process *apply(struct fixture *fixture, struct change change)
{
    pid_t pid = change.pid;
    change.time_ns = change.time_ns ?: monotonic_ns();
    change.tid = change.tid ?: pid;
    processes_apply(&fixture->table, &change);
    return processes_find(&fixture->table, pid);
}

static void map_code(struct fixture *fixture, pid_t pid, uint64_t start)
{
    apply(fixture,
          (struct change){.kind = CHANGE_MAP, .pid = pid, .mapping = {start, start + 4096, .anonymous = true}});
}

static struct process *start_shell(struct fixture *fixture, pid_t pid)
{
    apply(fixture, (struct change){.kind = CHANGE_FORK, .pid = pid});
    struct process *shell = apply(fixture, (struct change){.kind = CHANGE_EXEC, .pid = pid, .name = "shell"});
    map_code(fixture, pid, 0x1000);
    return shell;
}

static void sweep_after(struct fixture *fixture, uint64_t seconds)
{
    processes_sweep(&fixture->table, monotonic_ns() + seconds * NS_PER_SECOND);
}

static void *wait_for_ever(void *unused)
{
    while (pause())
        continue;
    return unused;
}

static void await_zombie(pid_t pid)
{
    for (struct proc_status status; proc_read_status(pid, &status) && status.state != 'Z';)
        usleep(1000);
}

static pid_t start_child(struct fixture *fixture, bool ends_main_thread)
{
    pid_t pid = fork();
    assert_true(pid >= 0);
    if (!pid) {
        pthread_t thread;
        if (ends_main_thread && !pthread_create(&thread, NULL, wait_for_ever, NULL))
            syscall(SYS_exit, 0);
        wait_for_ever(NULL);
    }
    VEC_PUSH(&fixture->children, pid);
    if (ends_main_thread)
        await_zombie(pid);
    return pid;
}

static void end_child(pid_t pid)
{
    siginfo_t report;
    kill(pid, SIGKILL);
    waitid(P_PID, (id_t)pid, &report, WEXITED | WNOWAIT);
}

static struct process *found_and_examined(struct fixture *fixture, pid_t pid)
{
    struct process *process = processes_get(&fixture->table, pid);
    process_examine(process, false);
    return process;
}

UNIT_TEST(a_fork_inherits_and_a_thread_is_no_process)
{
    struct fixture *fixture = *state;
    struct process *shell = start_shell(fixture, SHELL);
    assert_ptr_equal(
        apply(fixture, (struct change){.kind = CHANGE_FORK, .pid = SHELL, .tid = CHILD + 1, .parent_pid = SHELL}),
        shell);
    struct process *child = apply(fixture, (struct change){.kind = CHANGE_FORK, .pid = CHILD, .parent_pid = SHELL});
    assert_int_equal(fixture->table.by_pid.count, 2);
    assert_string_equal(child->name, "shell");
    assert_int_equal(child->parent_pid, SHELL);
    assert_false(child->from_exec);
    map_code(fixture, CHILD, 0x5000);
    assert_int_equal(child->space.mappings.count, 2);
    assert_int_equal(shell->space.mappings.count, 1);
}

UNIT_TEST(an_exec_starts_afresh_and_takes_only_its_own_details)
{
    struct fixture *fixture = *state;
    uint64_t first_exec_ns = start_shell(fixture, SHELL)->start_ns;
    fixture->retired.count = 0;
    struct process *program = apply(fixture, (struct change){.kind = CHANGE_EXEC, .pid = SHELL, .name = "program"});
    assert_int_equal(fixture->retired.count, 1);
    assert_string_equal(program->name, "program");
    assert_true(program->from_exec);
    assert_int_equal(program->space.mappings.count, 0);

    struct change details = {.kind = CHANGE_DETAILS, .pid = SHELL, .time_ns = first_exec_ns + 1};
    details.details = process_details_read(getpid());
    assert_null(apply(fixture, details)->details);
    details.time_ns = program->start_ns + 1;
    details.details = process_details_read(getpid());
    assert_non_null(strstr(process_describe(apply(fixture, details)).command_line, "processes_test"));
}

UNIT_TEST(a_process_is_kept_for_its_last_samples_and_then_forgotten)
{
    struct fixture *fixture = *state;
    start_shell(fixture, SHELL);
    fixture->retired.count = 0;
    assert_int_equal(apply(fixture, (struct change){.kind = CHANGE_EXIT, .pid = SHELL, .tid = CHILD})->exit_ns, 0);
    uint64_t exit_ns = monotonic_ns();
    assert_int_equal(apply(fixture, (struct change){exit_ns, CHANGE_EXIT, .pid = SHELL})->exit_ns, exit_ns);
    processes_sweep(&fixture->table, exit_ns + NS_PER_SECOND);
    assert_non_null(processes_find(&fixture->table, SHELL));
    processes_sweep(&fixture->table, exit_ns + 2 * NS_PER_SECOND);
    assert_null(processes_find(&fixture->table, SHELL));
    assert_int_equal(fixture->retired.count, 1);
}

UNIT_TEST(a_reused_pid_is_another_process)
{
    struct fixture *fixture = *state;
    start_shell(fixture, SHELL);
    start_shell(fixture, CHILD);
    map_code(fixture, CHILD, 0x5000);
    apply(fixture, (struct change){.kind = CHANGE_EXIT, .pid = CHILD});
    struct process *second = apply(fixture, (struct change){.kind = CHANGE_FORK, .pid = CHILD, .parent_pid = SHELL});
    sweep_after(fixture, 10);
    assert_ptr_equal(processes_find(&fixture->table, CHILD), second);
    assert_int_equal(second->space.mappings.count, 1);

    /* The exit of a process from long ago counts, though /proc has a later one under its PID. */
    pid_t pid = start_child(fixture, false);
    apply(fixture, (struct change){monotonic_ns() - 5 * NS_PER_SECOND, CHANGE_FORK, .pid = pid, .parent_pid = SHELL});
    assert_int_not_equal(apply(fixture, (struct change){.kind = CHANGE_EXIT, .pid = pid})->exit_ns, 0);
}

UNIT_TEST(a_new_key_replaces_the_process_unless_its_sample_is_from_before_the_exec)
{
    struct fixture *fixture = *state;
    pid_t pid = start_child(fixture, false);
    uint64_t exec_ns = start_shell(fixture, pid)->start_ns;
    struct record_header sample = {.pid = (uint32_t)pid, .key = {1, 2, 3}, .time_ns = exec_ns + 1};
    assert_string_equal(processes_get_sampled(&fixture->table, &sample)->name, "shell");
    sample = (struct record_header){.pid = (uint32_t)pid, .key = {1, 1, 3}, .time_ns = exec_ns - 1};
    assert_string_equal(processes_get_sampled(&fixture->table, &sample)->name, "shell");
    sample = (struct record_header){.pid = (uint32_t)pid, .key = {1, 3, 3}, .time_ns = exec_ns + 2};
    assert_string_equal(processes_get_sampled(&fixture->table, &sample)->name, "processes_test");
}

UNIT_TEST(after_a_loss_only_those_that_are_gone_have_ended)
{
    struct fixture *fixture = *state;
    pid_t staying = start_child(fixture, false), leaving = start_child(fixture, false);
    struct process *process = found_and_examined(fixture, staying);
    found_and_examined(fixture, leaving);
    end_child(leaving);
    apply(fixture, (struct change){.kind = CHANGE_LOST});
    assert_true(fixture->table.may_lack_some);
    assert_int_equal(process->exit_ns, 0);
    sweep_after(fixture, 0);
    sweep_after(fixture, 100);
    assert_ptr_equal(processes_find(&fixture->table, staying), process);
    assert_int_equal(process->exit_ns, 0);
    assert_int_equal(fixture->retired.count, 1);
    assert_int_equal(fixture->retired.items[0], leaving);
}

UNIT_TEST(after_a_loss_mappings_are_read_again)
{
    struct fixture *fixture = *state;
    struct process *process = found_and_examined(fixture, getpid());
    uint64_t added = (uint64_t)mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), address;
    struct mapped_file *file;
    process_examine(process, false);
    assert_int_equal(space_locate(&process->space, added, &file, &address), CODE_UNKNOWN);
    apply(fixture, (struct change){.kind = CHANGE_LOST});
    process_examine(process, false);
    assert_int_equal(space_locate(&process->space, added, &file, &address), CODE_ANONYMOUS);
}

UNIT_TEST(a_lost_exec_is_found_by_a_sample_or_by_the_sweep)
{
    struct fixture *fixture = *state;
    pid_t sampled = start_child(fixture, false), idle = start_child(fixture, false);
    start_shell(fixture, sampled);
    struct process *shell = start_shell(fixture, idle);
    apply(fixture, (struct change){.kind = CHANGE_LOST});
    struct record_header sample = {.pid = (uint32_t)sampled, .key = {1, 2, 3}, .time_ns = monotonic_ns()};
    assert_string_equal(processes_get_sampled(&fixture->table, &sample)->name, "processes_test");
    process_examine(shell, false);
    sweep_after(fixture, 0);
    assert_string_equal(processes_find(&fixture->table, idle)->name, "processes_test");
}

UNIT_TEST(a_process_outlives_its_main_thread)
{
    static const int known = 1234;
    struct fixture *fixture = *state;
    pid_t pid = start_child(fixture, true);
    struct process *process = found_and_examined(fixture, pid);
    struct mapped_file *file;
    uint64_t address;
    int copy = 0;
    assert_int_equal(space_locate(&process->space, (uint64_t)wait_for_ever, &file, &address), CODE_IN_FILE);
    assert_non_null(strstr(process_describe(process).command_line, "processes_test"));
    assert_true(proc_read_memory(pid, (uint64_t)&known, sizeof(copy), &copy) && copy == known);
    apply(fixture, (struct change){.kind = CHANGE_EXIT, .pid = pid});
    sweep_after(fixture, 100);
    assert_int_equal(process->exit_ns, 0);
    end_child(pid);
    assert_int_not_equal(apply(fixture, (struct change){.kind = CHANGE_EXIT, .pid = pid, .tid = pid + 1})->exit_ns, 0);
}

int main(void)
{
#define WITH_TABLE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        WITH_TABLE(a_fork_inherits_and_a_thread_is_no_process),
        WITH_TABLE(an_exec_starts_afresh_and_takes_only_its_own_details),
        WITH_TABLE(a_process_is_kept_for_its_last_samples_and_then_forgotten),
        WITH_TABLE(a_reused_pid_is_another_process),
        WITH_TABLE(a_new_key_replaces_the_process_unless_its_sample_is_from_before_the_exec),
        WITH_TABLE(after_a_loss_only_those_that_are_gone_have_ended),
        WITH_TABLE(after_a_loss_mappings_are_read_again),
        WITH_TABLE(a_lost_exec_is_found_by_a_sample_or_by_the_sweep),
        WITH_TABLE(a_process_outlives_its_main_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
