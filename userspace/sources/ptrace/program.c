#include "userspace/sources/ptrace/program.h"

#include "base/text.h"
#include "userspace/system/proc.h"
#include "userspace/system/units.h"

enum {
    /* A library that takes the place of one as large changes none of the sizes that are watched. */
    SCAN_EVERY_CPU_MS = 200,
    /* Each thread's stack lengthens the list, so with many it is read less often: once in so many times its cost. */
    SCAN_PAUSE_FACTOR = 500,
};

void traced_program_init(struct traced_program *program, pid_t pid, bool before_exec)
{
    *program = (struct traced_program){.copied.key = {.root_pid = (uint32_t)pid, .start_ns = monotonic_ns()},
                                       .before_exec = before_exec};
}

void traced_program_deinit(struct traced_program *program)
{
    copier_program_deinit(&program->copied);
    map_deinit(&program->reported);
}

struct scan {
    struct traced_program *program;
    const struct program_look *look;
    struct map listed;
};

static void see_mapping(void *context, const struct mapping_report *report)
{
    struct scan *scan = context;
    struct batch_queue *queue = scan->look->queue;
    uint64_t identity[] = {report->start, report->end, report->file_offset, report->device, report->inode};
    uint64_t hash = strings_hash(identity, sizeof(identity));
    map_upsert(&scan->listed, hash, NULL);
    struct code_cache *code = &scan->program->copied.code;
    VEC_PUSH(&code->spans, (struct code_span){report->start, report->end, report->inode});
    if (map_find(&scan->program->reported, hash))
        return;
    code_cache_forget(code);
    VEC_PUSH(&queue->filling->changes, (struct change){.kind = CHANGE_MAP,
                                                       .time_ns = scan->look->time_ns,
                                                       .pid = report->pid,
                                                       .mapping = space_mapping_of(queue->files, report)});
}

static void scan_mappings(struct traced_program *program, const struct program_look *look)
{
    struct scan scan = {.program = program, .look = look};
    uint64_t start_ns = thread_cpu_ns();
    program->copied.code.spans.count = 0;
    space_list_mappings((pid_t)program->copied.key.root_pid, see_mapping, &scan);
    map_deinit(&program->reported);
    program->reported = scan.listed;
    program->next_scan_cpu_ns =
        look->cpu_ns + MAX(SCAN_EVERY_CPU_MS * NS_PER_MS, (thread_cpu_ns() - start_ns) * SCAN_PAUSE_FACTOR);
}

/* Their size is far cheaper to read than their list. */
static uint64_t read_library_kb(pid_t tid)
{
    struct proc_status status;
    return proc_read_status(tid, &status) ? status.library_kb : 0;
}

static void report_exec(struct traced_program *program, const struct program_look *look)
{
    struct process_key key = program->copied.key;
    traced_program_deinit(program);
    *program = (struct traced_program){.copied.key = {key.root_pid, key.exec_count + 1, key.start_ns}};
    struct change exec = {.kind = CHANGE_EXEC, .time_ns = look->time_ns - 1, .pid = (pid_t)key.root_pid};
    struct proc_status status;
    snprintf(exec.name, sizeof(exec.name), "%.15s",
             proc_read_status(exec.pid, &status) ? status.name : look->state->name);
    text_clean(exec.name);
    VEC_PUSH(&look->queue->filling->changes, exec);
    struct change details = {
        .kind = CHANGE_DETAILS, .time_ns = look->time_ns, .pid = exec.pid, .details = process_details_read(exec.pid)};
    if (details.details)
        VEC_PUSH(&look->queue->filling->changes, details);
}

enum program_news traced_program_follow(struct traced_program *program, const struct program_look *look)
{
    const struct thread_stat *state = look->state;
    struct copier_program *copied = &program->copied;
    if (state->exiting || state->hidden || !state->code_start || !state->stack_start)
        return PROGRAM_UNREADY;
    /* Every thread but the main one counts as forked. */
    bool moved = program->code_start != state->code_start || copied->stack_start != state->stack_start;
    bool is_new = (program->code_start && moved) ||
                  (program->before_exec && !state->before_exec && look->tid == (pid_t)copied->key.root_pid);
    if (is_new)
        report_exec(program, look);
    bool must_scan = look->must_scan || !program->code_start || look->cpu_ns >= program->next_scan_cpu_ns;
    if (!program->code_start) {
        program->code_start = state->code_start;
        copied->stack_start = state->stack_start;
        copied->data_start = state->data_start;
        copied->data_end = state->data_end;
        memcpy(copied->name, state->name, sizeof(copied->name));
    }
    if (!must_scan && state->mapped_bytes == program->mapped_bytes)
        return PROGRAM_SAME;
    uint64_t library_kb = read_library_kb(look->tid);
    if (must_scan || library_kb != program->library_kb)
        scan_mappings(program, look);
    program->mapped_bytes = state->mapped_bytes;
    program->library_kb = library_kb;
    return is_new ? PROGRAM_NEW : PROGRAM_SCANNED;
}
