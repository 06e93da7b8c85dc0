#include "userspace/sources/alloc/programs.h"

#include <sampler.skel.h>

void alloc_programs_configure(struct sampler_bpf *bpf, const struct alloc_options *options)
{
    bool dense_probes = options->bytes && options->every_bytes;
    bpf_program__set_autoload(bpf->progs.on_watched_write, options->bytes && !options->no_watchpoints);
    bpf_program__set_autoload(bpf->progs.on_leave, options->bytes);
    bpf_program__set_autoload(bpf->progs.on_next_block, dense_probes);
    bpf_program__set_autoload(bpf->progs.on_large_object, options->bytes);
    bpf_program__set_autoload(bpf->progs.on_collection_start, options->bytes);
    bpf_program__set_autoload(bpf->progs.on_collection_end, options->bytes);
    bpf_program__set_autoload(bpf->progs.on_counted_entry, options->counted_count > 0);
    if (alloc_uses_probes(options))
        return;
    bpf_map__set_max_entries(bpf->maps.process_accounts, 1);
    bpf_map__set_max_entries(bpf->maps.capability_accounts, 1);
    bpf_map__set_max_entries(bpf->maps.held_capabilities, 1);
}
