#include "userspace/sources/alloc/watch_placer.h"

#include "userspace/heap/remote.h"
#include "userspace/sources/alloc/prober.h"
#include "userspace/sources/alloc/watched_capability.h"
#include "userspace/system/threads.h"
#include "userspace/system/units.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <poll.h>
#include <sampler.skel.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/resource.h>

enum {
    MAX_CAPABILITIES = 256,
    LONGEST_WAIT_MS = 32,
    TIMER_SLACK_NS = 1000,
};

struct placed_capability {
    uint64_t address;
    struct watched_capability *watched;
};

struct placed_process {
    struct watch_process shared;
    struct process_key key;
    clockid_t cpu_clock;
    uint64_t timed_collections;
    uint32_t withdrawn_kinds;
    VEC(struct placed_capability) capabilities;
};

struct watch_placer {
    struct watch_placer_options options;
    struct ring_buffer *notices;
    pthread_t thread;
    atomic_bool stopping;
    atomic_uint withdrawn_parts; /* of any process, ever */
    VEC(struct placed_process) processes;
    size_t capability_count;
    struct remote remote; /* the block descriptors read in this step */
    struct watch_tools tools;
};

/* 0 once the process has gone. */
static uint64_t cpu_ns_of(const struct placed_process *process)
{
    struct timespec time;
    return clock_gettime(process->cpu_clock, &time) ? 0
                                                    : (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static struct placed_process *process_of(struct watch_placer *placer, const struct alloc_notice *notice)
{
    VEC_FOR_EACH (known, &placer->processes)
        if (!memcmp(&known->key, &notice->capability.process, sizeof(known->key)))
            return known;
    struct placed_process process = {.shared.pid = (pid_t)notice->pid, .key = notice->capability.process};
    if (placer->capability_count == MAX_CAPABILITIES || clock_getcpuclockid(process.shared.pid, &process.cpu_clock))
        return NULL;
    budget_init(&process.shared.budget, placer->options.terms, cpu_ns_of(&process));
    VEC_PUSH(&placer->processes, process);
    return &placer->processes.items[placer->processes.count - 1];
}

static struct watched_capability *capability_of(struct watch_placer *placer, struct placed_process *process,
                                                const struct capability_key *key)
{
    VEC_FOR_EACH (known, &process->capabilities)
        if (known->address == key->address)
            return known->watched;
    if (placer->capability_count == MAX_CAPABILITIES)
        return NULL;
    struct placed_capability capability = {key->address, watched_capability_create(key)};
    VEC_PUSH(&process->capabilities, capability);
    placer->capability_count++;
    return capability.watched;
}

static int take_notice(void *context, void *bytes, size_t length)
{
    const struct alloc_notice *notice = bytes;
    struct placed_process *process = length == sizeof(*notice) && notice->tid ? process_of(context, notice) : NULL;
    struct watched_capability *capability = process ? capability_of(context, process, &notice->capability) : NULL;
    if (capability)
        watched_capability_notice(capability, &process->shared, notice);
    return 0;
}

static void charge_collections(const struct watch_placer *placer, struct placed_process *process)
{
    struct process_account account;
    if (bpf_map_lookup_elem(bpf_map__fd(placer->options.bpf->maps.process_accounts), &process->key, &account))
        return;
    if (!process->shared.budget.withdrawn_until_ns[BUDGET_COLLECTION_TIMES])
        budget_spend(&process->shared.budget, BUDGET_COLLECTION_TIMES,
                     2 * COST_PROBE * (account.collections - process->timed_collections));
    process->timed_collections = account.collections;
}

static void follow_budget(struct watch_placer *placer, struct placed_process *process)
{
    static const uint32_t kinds_of[BUDGET_PROBE_PARTS] = {[BUDGET_LARGE_OBJECTS] = 1 << PROBE_LARGE_OBJECT,
                                                          [BUDGET_COLLECTION_TIMES] =
                                                              1 << PROBE_COLLECTION_START | 1 << PROBE_COLLECTION_END,
                                                          [BUDGET_HEAP_CHECKS] = 1 << PROBE_LEAVE};
    struct watch_process *shared = &process->shared;
    charge_collections(placer, process);
    budget_advance(&shared->budget, cpu_ns_of(process), shared->new_bytes);
    shared->new_bytes = 0;
    uint32_t kinds = 0;
    for (enum budget_part part = 0; part < BUDGET_PROBE_PARTS; part++) {
        if (shared->budget.withdrawn_until_ns[part]) {
            kinds |= kinds_of[part];
            placer->withdrawn_parts |= 1 << part;
        }
    }
    if (kinds != process->withdrawn_kinds)
        prober_withdraw(placer->options.prober, shared->pid, kinds);
    process->withdrawn_kinds = kinds;
    /* The windows go on until the probe is really back. */
    shared->large_probe_out =
        (kinds & kinds_of[BUDGET_LARGE_OBJECTS]) ||
        (shared->large_probe_out && prober_lacks(placer->options.prober, shared->pid, PROBE_LARGE_OBJECT));
}

static void forget_capability(struct watch_placer *placer, struct placed_process *process, size_t index)
{
    watched_capability_destroy(process->capabilities.items[index].watched, &placer->tools);
    process->capabilities.items[index] = process->capabilities.items[--process->capabilities.count];
    placer->capability_count--;
}

/* Gives the time of its next step. Steps that are nearly due are taken now, which saves a wake. */
static uint64_t step_process(struct watch_placer *placer, struct placed_process *process, uint64_t now_ns)
{
    uint64_t next_ns = UINT64_MAX;
    bool stepped = false;
    process->shared.capability_count = process->capabilities.count;
    for (size_t i = process->capabilities.count; i--;) {
        struct watched_capability *capability = process->capabilities.items[i].watched;
        bool due = watched_capability_next_ns(capability) <= now_ns + NS_PER_MS / 2;
        stepped |= due;
        if (due && !watched_capability_step(capability, &process->shared, &placer->tools))
            forget_capability(placer, process, i);
        else
            next_ns = MIN(next_ns, watched_capability_next_ns(capability));
    }
    if (stepped)
        follow_budget(placer, process);
    return next_ns;
}

static void *run(void *context)
{
    struct watch_placer *placer = context;
    setpriority(PRIO_PROCESS, (id_t)gettid(), -20);
    prctl(PR_SET_TIMERSLACK, TIMER_SLACK_NS);
    struct pollfd notices = {bpf_map__fd(placer->options.bpf->maps.alloc_notices), POLLIN, 0};
    while (!placer->stopping) {
        ring_buffer__consume(placer->notices);
        uint64_t now_ns = monotonic_ns(), next_ns = now_ns + LONGEST_WAIT_MS * NS_PER_MS;
        for (size_t i = placer->processes.count; i--;) {
            struct placed_process *process = &placer->processes.items[i];
            uint64_t wanted_ns = step_process(placer, process, now_ns);
            next_ns = MIN(next_ns, wanted_ns);
            if (process->capabilities.count)
                continue;
            /* It may have called exec, and the next program starts with every probe. */
            if (process->withdrawn_kinds)
                prober_withdraw(placer->options.prober, process->shared.pid, 0);
            VEC_DEINIT(&process->capabilities);
            *process = placer->processes.items[--placer->processes.count];
        }
        now_ns = monotonic_ns();
        ppoll(&notices, 1, &(struct timespec){.tv_nsec = (long)(next_ns - MIN(next_ns, now_ns))}, NULL);
    }
    return NULL;
}

struct error *watch_placer_start(const struct watch_placer_options *options, struct watch_placer **result)
{
    const struct sampler_bpf *bpf = options->bpf;
    SCOPED_FREE struct watch_placer *placer = xcalloc(1, sizeof(*placer));
    placer->options = *options;
    placer->tools = (struct watch_tools){.accounts_fd = bpf_map__fd(bpf->maps.capability_accounts),
                                         .orders_fd = bpf_map__fd(bpf->maps.alloc_orders),
                                         .write_program_fd = bpf_program__fd(bpf->progs.on_watched_write),
                                         .large_program_fd = bpf_program__fd(bpf->progs.on_watched_large_object),
                                         .remote = &placer->remote};
    memcpy(placer->tools.random_state, &(uint64_t){monotonic_ns()}, sizeof(placer->tools.random_state));
    placer->notices = ring_buffer__new(bpf_map__fd(bpf->maps.alloc_notices), take_notice, placer, NULL);
    if (!placer->notices)
        return error_from_errno(errno, "cannot map the ring of allocation notices");
    int failure = thread_start(&placer->thread, run, placer);
    if (failure) {
        ring_buffer__free(placer->notices);
        return error_from_errno(failure, "cannot start the thread that aims watchpoints");
    }
    *result = TAKE_POINTER(placer);
    return NULL;
}

bool watch_placer_withdrew(const struct watch_placer *placer, enum budget_part part)
{
    return placer->withdrawn_parts >> part & 1;
}

void watch_placer_destroy(struct watch_placer *placer)
{
    if (!placer)
        return;
    placer->stopping = true;
    pthread_join(placer->thread, NULL);
    VEC_FOR_EACH (process, &placer->processes) {
        while (process->capabilities.count)
            forget_capability(placer, process, 0);
        VEC_DEINIT(&process->capabilities);
    }
    VEC_DEINIT(&placer->processes);
    remote_deinit(&placer->remote);
    ring_buffer__free(placer->notices);
    free(placer);
}
