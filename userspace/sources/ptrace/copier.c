#include "userspace/sources/ptrace/helpers.h"

#include "bpf/sample.bpf.h"

#include "userspace/recorder/sampler.h"
#include "userspace/sources/ptrace/copier.h"

static struct {
    struct scratch *scratch;
    struct counters counters;
    struct stopped_memory memory;
    struct buffer records;

    const struct copy_request *request;
    struct task_struct task, leader;
    struct mm_struct mm;
} copier;

static const struct task_struct *bpf_get_current_task_btf(void)
{
    return &copier.task;
}

static long bpf_get_current_comm(char *into, __u32 bytes)
{
    memcpy(into, copier.request->program->name, MIN(bytes, sizeof(copier.request->program->name)));
    return 0;
}

static __u64 bpf_ktime_get_ns(void)
{
    return copier.request->time_ns;
}

static long bpf_probe_read_user(void *into, __u32 bytes, const void *address)
{
    if (code_cache_read(&copier.request->program->code, copier.request->tid, (uint64_t)address, bytes, into) ||
        stopped_memory_read(&copier.memory, (uint64_t)address, bytes, into))
        return 0;
    memset(into, 0, bytes);
    return -1;
}

static long bpf_probe_read_user_str(char *into, __u32 bytes, const void *address)
{
    /* It may end just before a page that cannot be read. */
    __u32 in_page = MIN(bytes, PAGE_BYTES - (uint64_t)address % PAGE_BYTES);
    if (bpf_probe_read_user(into, in_page, address) ||
        (!memchr(into, 0, in_page) && bpf_probe_read_user(into, bytes, address)))
        return -1;
    into[bytes - 1] = 0;
    return (long)strlen(into) + 1;
}

static void **value_of(const void *map)
{
    return map == &facts_by_thread  ? &copier.request->thread->facts
           : map == &known_runtimes ? &copier.request->program->known_runtime
                                    : NULL;
}

static void *bpf_map_lookup_elem(const void *map, const void *key)
{
    (void)key;
    if (map == &slots)
        return copier.scratch;
    if (map == &counters)
        return &copier.counters;
    if (map == &hints)
        return copier.request->program->has_hint ? &copier.request->program->hint : NULL;
    return value_of(map) ? *value_of(map) : NULL;
}

static void set_map_value(const void *map, const void *value, size_t bytes, __u64 flags)
{
    void **place = value_of(map);
    if (place && !(*place && flags == BPF_NOEXIST))
        *place = memcpy(*place ?: xmalloc(bytes), value, bytes);
}

static long bpf_ringbuf_output(const void *to, const void *record, __u64 bytes, __u64 flags)
{
    (void)to, (void)flags;
    buffer_append(&copier.records, record, bytes);
    return 0;
}

static void *bpf_ringbuf_reserve(const void *in, __u64 bytes, __u64 flags)
{
    (void)in, (void)flags;
    return buffer_reserve(&copier.records, bytes);
}

static void bpf_ringbuf_submit(const void *record, __u64 flags)
{
    (void)flags;
    copier.records.length += ((const struct record_header *)record)->bytes;
}

void copier_init(const struct sampling *sampling)
{
    settings = sampler_settings_for(sampling_stack_bytes(sampling));
    settings.without_closures = sampling->without_closures;
    settings.without_build_tags = sampling->without_build_tags;
    /* The one slot. */
    copier.scratch = xcalloc(1, SCRATCH_STATE_BYTES + settings.record_bytes + COPY_PIECE_BYTES);
}

void copier_deinit(void)
{
    free(TAKE_POINTER(copier.scratch));
    buffer_deinit(&copier.records);
}

void copier_teach(const uint64_t *constructors, size_t count)
{
    sampler_add_constructors(taught_constructors, constructors, count);
    lessons++;
}

void copier_program_deinit(struct copier_program *program)
{
    free(TAKE_POINTER(program->known_runtime));
    code_cache_deinit(&program->code);
}

void copier_thread_deinit(struct copier_thread *thread)
{
    free(TAKE_POINTER(thread->facts));
}

static void become(const struct copy_request *request)
{
    const struct copier_program *program = request->program;
    copier.request = request;
    copier.leader.start_time = program->key.start_ns;
    copier.mm = (struct mm_struct){.start_stack = program->stack_start,
                                   .start_data = program->data_start,
                                   .end_data = program->data_end,
                                   .total_vm = FEWEST_RUNTIME_PAGES};
    copier.task = (struct task_struct){.pid = request->tid,
                                       .tgid = (int)program->key.root_pid,
                                       .self_exec_id = program->key.exec_count,
                                       .group_leader = &copier.leader,
                                       .mm = &copier.mm,
                                       .thread.fsbase = request->thread_pointer};
    copier.records.length = 0;
}

void copier_prepare(const struct copier_thread *thread, pid_t tid)
{
    stopped_memory_begin(&copier.memory, tid, &thread->history);
}

uint64_t copier_read(const struct copy_request *request)
{
    become(request);
    const struct watched_allocation *allocation = request->allocation;
    enum record_source source = allocation ? SOURCE_WATCH : SOURCE_TICK;
    struct scratch *scratch = sample_begin(source, request->weight);
    scratch->header.registers = request->registers;
    scratch->header.flags = request->flags;
    if (allocation)
        copy_section(0, SECTION_ALLOCATION, allocation->kind, allocation->address, allocation->bytes);
    sample_end(source);
    return scratch->header.flags & RECORD_REGISTERS_PROVEN ? scratch->state.met_capability : 0;
}

void copier_finish(struct buffer *records)
{
    stopped_memory_remember(&copier.memory, &copier.request->thread->history);
    buffer_append(records, copier.records.bytes, copier.records.length);
}
