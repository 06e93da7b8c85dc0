#include "userspace/sources/bpf/sampler.h"

#include "base/memory.h"
#include "userspace/sources/alloc/programs.h"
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
    SECTION_SLACK_BYTES = 16384, /* headers, TSOs, labels and the kernel stack */
};

#define ROOT_PID_NAMESPACE 0xEFFFFFFCU

struct sampler {
    struct sampler_bpf *bpf;
    struct ring_buffer *ring;
    int cpu_count;
    struct buffer *records; /* during sampler_drain */
    size_t drained;
};

/* What BPF tries until userspace has read the real layout from the runtime's code. A later entry is a weaker match. */
static void fill_layout_guesses(struct rts_layout *layouts)
{
    static const struct rts_layout plain[] = {
        {.tso_bound = 72, .tso_cap = 80, .tso_label = 96, .tso_total_stack_words = 128},
        {.tso_bound = 64, .tso_cap = 72, .tso_label = 88, .tso_total_stack_words = 120},
        {.tso_bound = 64, .tso_cap = 72, .tso_label = 0, .tso_total_stack_words = 112},
    };
    for (size_t i = 0; i < MAX_LAYOUTS; i++) {
        const struct rts_layout *base = &plain[i % ARRAY_LENGTH(plain)];
        uint16_t extra = i < ARRAY_LENGTH(plain) ? 0 : 16;
        layouts[i] = (struct rts_layout){.header_bytes = 8 + extra,
                                         .tso_stackobj = 24 + extra,
                                         .tso_id = base->tso_bound - 16 + extra,
                                         .tso_bound = base->tso_bound + extra,
                                         .tso_cap = base->tso_cap + extra,
                                         .tso_label = base->tso_label ? base->tso_label + extra : 0,
                                         .tso_total_stack_words = base->tso_total_stack_words + extra};
    }
}

static uint32_t own_pid_namespace(void)
{
    struct stat status;
    return stat("/proc/self/ns/pid", &status) || status.st_ino == ROOT_PID_NAMESPACE ? 0 : (uint32_t)status.st_ino;
}

static uint32_t ring_bytes(const struct sampler_options *options, uint32_t record_bytes)
{
    uint64_t cpus = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t per_second = NS_PER_SECOND / options->period_ns;
    if (options->alloc.bytes)
        per_second += TYPICAL_BYTES_PER_SECOND / alloc_interval_bytes(&options->alloc);
    uint64_t wanted = MAX(cpus * per_second / 4 * TYPICAL_RECORD_BYTES, record_bytes * 8ULL);
    uint32_t bytes = MIN_RING_BYTES;
    while (bytes < wanted && bytes < MAX_RING_BYTES)
        bytes *= 2;
    return bytes;
}

static void configure(struct sampler *sampler, const struct sampler_options *options)
{
    struct sampler_settings settings = {.period_ns = options->period_ns,
                                        .stack_bytes = options->stack_bytes & ~63U,
                                        .c_stack_bytes =
                                            MIN(2 * options->stack_bytes, (uint32_t)MAX_C_STACK_BYTES) & ~7U,
                                        .pid_namespace = own_pid_namespace(),
                                        .slots_per_cpu = options->alloc.bytes ? SOURCE_COUNT : SOURCE_TICK + 1};
    settings.record_bytes = settings.stack_bytes + 2 * USUAL_CHUNK_BYTES + settings.c_stack_bytes + SECTION_SLACK_BYTES;
    uint32_t ring = ring_bytes(options, settings.record_bytes);
    settings.wakeup_bytes = ring / 4;
    fill_layout_guesses(settings.layouts);
    sampler->bpf->rodata->settings = settings;
    bpf_map__set_max_entries(sampler->bpf->maps.ring, ring);
    bpf_map__set_max_entries(sampler->bpf->maps.slots, (uint32_t)sampler->cpu_count * settings.slots_per_cpu);
    bpf_map__set_value_size(sampler->bpf->maps.slots, SCRATCH_STATE_BYTES + settings.record_bytes + COPY_PIECE_BYTES);
    alloc_programs_configure(sampler->bpf, &options->alloc);
}

static int take_record(void *context, void *record, size_t length)
{
    struct sampler *sampler = context;
    if (sampler->records)
        buffer_append(sampler->records, record, length);
    sampler->drained++;
    return 0;
}

struct error *sampler_create(const struct sampler_options *options, struct sampler **result)
{
    if (!getenv("GHCPROF_BPF_LOG"))
        libbpf_set_print(NULL);
    SCOPED(sampler_destroy_scoped) struct sampler *sampler = xcalloc(1, sizeof(*sampler));
    sampler->cpu_count = libbpf_num_possible_cpus();
    if (sampler->cpu_count <= 0)
        return error_from_errno(-sampler->cpu_count, "cannot count the CPUs; is /sys mounted?");
    sampler->bpf = sampler_bpf__open();
    if (!sampler->bpf)
        return error_from_errno(errno, "cannot open the BPF sampler");
    configure(sampler, options);
    if (sampler_bpf__load(sampler->bpf))
        return error_create(ERROR_FAILURE, "the kernel refused the BPF sampler: %s; %s", strerror(errno),
                            errno == EPERM ? "a container, lockdown or security policy may forbid BPF, even to root"
                                           : "set GHCPROF_BPF_LOG=1 to see the verifier's reason");
    sampler->ring = ring_buffer__new(bpf_map__fd(sampler->bpf->maps.ring), take_record, sampler, NULL);
    if (!sampler->ring)
        return error_from_errno(errno, "cannot map the sample ring");
    *result = TAKE_POINTER(sampler);
    return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    ring_buffer__free(sampler->ring);
    sampler_bpf__destroy(sampler->bpf);
    free(sampler);
}

struct sampler_bpf *sampler_bpf(const struct sampler *sampler)
{
    return sampler->bpf;
}

int sampler_tick_program(const struct sampler *sampler)
{
    return bpf_program__fd(sampler->bpf->progs.on_tick);
}

int sampler_ring_fd(const struct sampler *sampler)
{
    return bpf_map__fd(sampler->bpf->maps.ring);
}

size_t sampler_drain(struct sampler *sampler, struct buffer *records)
{
    sampler->records = records;
    sampler->drained = 0;
    ring_buffer__consume(sampler->ring);
    return sampler->drained;
}

void sampler_set_verdict(struct sampler *sampler, const struct process_key *key, const struct process_verdict *verdict)
{
    /* A verdict only saves BPF work, so one that is refused or evicted does no harm. */
    bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.verdicts), key, verdict, BPF_ANY);
}

struct counters sampler_counters(const struct sampler *sampler)
{
    SCOPED_FREE struct counters *per_cpu = xcalloc((size_t)sampler->cpu_count, sizeof(*per_cpu));
    struct counters total = {0};
    uint32_t zero = 0;
    bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.counters), &zero, per_cpu);
    for (int cpu = 0; cpu < sampler->cpu_count; cpu++)
        for (int i = 0; i < COUNTER_COUNT; i++)
            total.values[i] += per_cpu[cpu].values[i];
    return total;
}

const char *sampler_kernel_name(struct sampler *sampler, uint64_t address)
{
    LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &address, .ctx_size_in = sizeof(address));
    if (bpf_prog_test_run_opts(bpf_program__fd(sampler->bpf->progs.name_kernel_address), &run))
        return NULL;
    const char *name = sampler->bpf->bss->kernel_name;
    return *name && strncmp(name, "0x", 2) != 0 ? name : NULL;
}
