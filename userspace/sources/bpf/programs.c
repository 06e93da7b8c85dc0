#include "userspace/sources/bpf/programs.h"

#include "base/memory.h"
#include "userspace/recorder/sampler.h"
#include "userspace/sources/bpf/lifecycle.h"
#include "userspace/system/privileges.h"
#include "userspace/system/units.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sampler.skel.h>
#include <sys/stat.h>

enum {
    /* The ring holds about a quarter of a second of stock ghc's samples from every CPU. */
    TYPICAL_RECORD_BYTES = 8192,
    TYPICAL_BYTES_PER_SECOND = 1 << 30, /* that a core allocates */
    MIN_RING_BYTES = 2 << 20,
    MAX_RING_BYTES = 128 << 20,
};

#define ROOT_PID_NAMESPACE 0xEFFFFFFCU

struct programs {
    struct sampler_bpf *bpf;
    struct ring_buffer *ring;
    struct lifecycle lifecycle;
    int cpu_count;
    struct buffer *records; /* during programs_drain */
    size_t drained;
};

static uint32_t own_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) || status.st_ino == ROOT_PID_NAMESPACE ? 0 : (uint32_t)status.st_ino;
}

static uint32_t ring_bytes(const struct programs_options *options, uint32_t record_bytes)
{
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t per_second = NS_PER_SECOND / options->period_ns;
    if (options->alloc.bytes)
        per_second += TYPICAL_BYTES_PER_SECOND / alloc_interval_bytes(&options->alloc);
    /* Only the budget keeps deep stacks, whose records are far larger, from coming as fast. */
    if (options->alloc.bytes && alloc_is_unbudgeted(&options->alloc))
        per_second *= 4;
    uint64_t wanted = MAX(cpus * per_second / 4 * TYPICAL_RECORD_BYTES, record_bytes * 8ULL);
    uint32_t bytes = MIN_RING_BYTES;
    while (bytes < wanted && bytes < MAX_RING_BYTES)
        bytes *= 2;
    return bytes;
}

/* Turns on the probe programs that are needed, and shrinks the maps that are not. */
static void configure_probes(struct sampler_bpf *bpf, const struct alloc_options *options)
{
    bpf_program__set_autoload(bpf->progs.on_watched_write, options->bytes && !options->no_watchpoints);
    bpf_program__set_autoload(bpf->progs.on_watched_large_object, options->bytes && !options->no_watchpoints);
    bpf_program__set_autoload(bpf->progs.on_leave, options->bytes);
    bpf_program__set_autoload(bpf->progs.on_next_block, alloc_may_probe_each_block(options));
    bpf_program__set_autoload(bpf->progs.on_large_object, options->bytes);
    bpf_program__set_autoload(bpf->progs.on_collection_start, options->bytes);
    bpf_program__set_autoload(bpf->progs.on_collection_end, options->bytes);
    struct bpf_program *prompt[] = {bpf->progs.on_leave_prompt, bpf->progs.on_large_object_prompt,
                                    bpf->progs.on_collection_start_prompt, bpf->progs.on_collection_end_prompt};
    for (size_t i = 0; i < ARRAY_LENGTH(prompt); i++) {
        bpf_program__set_autoload(prompt[i], options->bytes);
        bpf_program__set_expected_attach_type(prompt[i], (enum bpf_attach_type)ALLOC_ATTACH_UPROBE_MULTI);
    }
    bpf_program__set_autoload(bpf->progs.on_counted_entry, options->counted_count > 0);
    bpf_program__set_autoload(bpf->progs.on_pause_request, options->pauses);
    bpf_program__set_autoload(bpf->progs.on_pause_collect, options->pauses);
    bpf_program__set_autoload(bpf->progs.on_pause_end, options->pauses);
    bpf_program__set_autoload(bpf->progs.on_switch, options->pauses);
    if (!options->pauses) {
        bpf_map__set_max_entries(bpf->maps.pauses_by_thread, 1);
        bpf_map__set_max_entries(bpf->maps.sleeping_threads, 1);
        bpf_map__set_max_entries(bpf->maps.pausing_processes, 1);
    }
    if (alloc_uses_probes(options))
        return;
    bpf_map__set_max_entries(bpf->maps.process_accounts, 1);
    bpf_map__set_max_entries(bpf->maps.capability_accounts, 1);
    bpf_map__set_max_entries(bpf->maps.alloc_orders, 1);
    bpf_map__set_max_entries(bpf->maps.held_capabilities, 1);
}

static void configure(struct programs *programs, const struct programs_options *options)
{
    struct sampler_settings settings = sampler_settings_for(options->stack_bytes);
    settings.period_ns = options->period_ns;
    settings.without_closures = options->without_closures;
    settings.without_build_tags = options->without_build_tags;
    settings.pid_namespace = own_pid_namespace();
    settings.slots_per_cpu = (options->alloc.bytes ? SOURCE_PROBE : SOURCE_TICK) + 1;
    settings.wake_at_fork = alloc_uses_probes(&options->alloc);
    settings.times_pauses = options->alloc.pauses;
    uint32_t ring = ring_bytes(options, settings.record_bytes);
    settings.wakeup_bytes = ring / 4;
    if (options->only_own_user) {
        settings.only_uid = getuid();
        settings.only_gid = getgid();
    }
    programs->bpf->rodata->settings = settings;
    bpf_map__set_max_entries(programs->bpf->maps.ring, ring);
    bpf_map__set_max_entries(programs->bpf->maps.slots, (uint32_t)programs->cpu_count * settings.slots_per_cpu);
    bpf_map__set_value_size(programs->bpf->maps.slots, SCRATCH_STATE_BYTES + settings.record_bytes + COPY_PIECE_BYTES);
    configure_probes(programs->bpf, &options->alloc);
}

static int take_record(void *context, void *record, size_t length)
{
    struct programs *programs = context;
    if (programs->records)
        buffer_append(programs->records, record, length);
    programs->drained++;
    return 0;
}

struct error *programs_create(const struct programs_options *options, struct programs **result)
{
    if (!getenv("GHCPROF_BPF_LOG"))
        libbpf_set_print(NULL);
    SCOPED(programs_destroy_scoped) struct programs *programs = xcalloc(1, sizeof(*programs));
    programs->cpu_count = libbpf_num_possible_cpus();
    if (programs->cpu_count <= 0)
        return error_from_errno(-programs->cpu_count, "cannot count the CPUs; is /sys mounted?");
    programs->bpf = sampler_bpf__open();
    if (!programs->bpf)
        return error_from_errno(errno, "cannot open the BPF sampler");
    configure(programs, options);
    privileges_raise();
    int refused = sampler_bpf__load(programs->bpf);
    if (!refused)
        lifecycle_attach(programs->bpf, &programs->lifecycle);
    privileges_lower();
    if (refused)
        return error_create(ERROR_FAILURE, "the kernel refused the BPF sampler: %s; %s", strerror(errno),
                            errno == EPERM ? "a container, lockdown or security policy may forbid BPF, even to root"
                                           : "set GHCPROF_BPF_LOG=1 to see the verifier's reason");
    programs->ring = ring_buffer__new(bpf_map__fd(programs->bpf->maps.ring), take_record, programs, NULL);
    if (!programs->ring)
        return error_from_errno(errno, "cannot map the sample ring");
    *result = TAKE_POINTER(programs);
    return NULL;
}

void programs_destroy(struct programs *programs)
{
    if (!programs)
        return;
    lifecycle_deinit(&programs->lifecycle);
    ring_buffer__free(programs->ring);
    sampler_bpf__destroy(programs->bpf);
    free(programs);
}

struct sampler_bpf *programs_bpf(const struct programs *programs)
{
    return programs->bpf;
}

int programs_tick_program(const struct programs *programs)
{
    return bpf_program__fd(programs->bpf->progs.on_tick);
}

int programs_ring_fd(const struct programs *programs)
{
    return bpf_map__fd(programs->bpf->maps.ring);
}

size_t programs_drain(struct programs *programs, struct buffer *records)
{
    programs->records = records;
    programs->drained = 0;
    ring_buffer__consume(programs->ring);
    return programs->drained;
}

void programs_set_hint(struct programs *programs, const struct process_key *key, const struct process_hint *hint)
{
    /* A hint only saves BPF work, so one that is refused or evicted does no harm. */
    bpf_map_update_elem(bpf_map__fd(programs->bpf->maps.hints), key, hint, BPF_ANY);
}

void programs_teach(struct programs *programs, const uint64_t *constructors, size_t count)
{
    sampler_add_constructors(programs->bpf->bss->taught_constructors, constructors, count);
    __atomic_add_fetch(&programs->bpf->bss->lessons, 1, __ATOMIC_RELEASE);
}

struct counters programs_counters(const struct programs *programs)
{
    SCOPED_FREE struct counters *per_cpu = xcalloc((size_t)programs->cpu_count, sizeof(*per_cpu));
    struct counters total = {0};
    uint32_t zero = 0;
    bpf_map_lookup_elem(bpf_map__fd(programs->bpf->maps.counters), &zero, per_cpu);
    for (int cpu = 0; cpu < programs->cpu_count; cpu++)
        for (int i = 0; i < COUNTER_COUNT; i++)
            total.values[i] += per_cpu[cpu].values[i];
    return total;
}

const char *programs_kernel_name(struct programs *programs, uint64_t address)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
    if (bpf_prog_test_run_opts(bpf_program__fd(programs->bpf->progs.name_kernel_address), &run))
        return NULL;
    const char *name = programs->bpf->bss->kernel_name;
    return *name && strncmp(name, "0x", 2) != 0 ? name : NULL;
}
