#include "userspace/sources/bpf/lifecycle.h"

#include "bpf/alloc_protocol.h"

#include <bpf/libbpf.h>
#include <sampler.skel.h>

static bool keep(struct lifecycle *lifecycle, struct bpf_link *link)
{
    if (link)
        VEC_PUSH(&lifecycle->links, link);
    return link;
}

void lifecycle_attach(const struct sampler_bpf *bpf, struct lifecycle *lifecycle)
{
    const struct bpf_program *tracepoint = bpf->progs.on_ending_tracepoint, *function = bpf->progs.on_ending_function;
    keep(lifecycle, bpf_program__attach_raw_tracepoint(bpf->progs.on_fork, "sched_process_fork"));
    if (bpf_program__autoload(bpf->progs.on_switch))
        keep(lifecycle, bpf_program__attach_raw_tracepoint(bpf->progs.on_switch, "sched_switch"));
    /* Without this source of events, libbpf would define a probe in tracefs, which outlives a killed ghcprof. */
    bool has_kprobes = !access("/sys/bus/event_source/devices/kprobe/type", R_OK);
    /* This tracepoint came with Linux 6.10. */
    if (!keep(lifecycle, bpf_program__attach_raw_tracepoint(tracepoint, "sched_prepare_exec")) && has_kprobes)
        keep(lifecycle, bpf_program__attach_kprobe(function, false, "begin_new_exec"));
    /* Before Linux 6.16 this tracepoint comes after the memory has gone, so it is only the second choice. */
    if (!has_kprobes || !keep(lifecycle, bpf_program__attach_kprobe(function, false, "do_exit")))
        keep(lifecycle, bpf_program__attach_raw_tracepoint(tracepoint, "sched_process_exit"));
}

void lifecycle_deinit(struct lifecycle *lifecycle)
{
    VEC_FOR_EACH (link, &lifecycle->links)
        bpf_link__destroy(*link);
    VEC_DEINIT(&lifecycle->links);
}
