#include "userspace/sources/alloc/probe_link.h"

#include "userspace/system/privileges.h"
#include "userspace/system/threads.h"

#include <errno.h>
#include <sampler.skel.h>
#include <sys/syscall.h>

enum {
    MAX_CLOSING_THREADS = 64
};

static const struct bpf_program *program_for(const struct sampler_bpf *bpf, enum probe_kind kind)
{
    const struct bpf_program *const programs[] = {[PROBE_LEAVE] = bpf->progs.on_leave,
                                                  [PROBE_NEXT_BLOCK] = bpf->progs.on_next_block,
                                                  [PROBE_LARGE_OBJECT] = bpf->progs.on_large_object,
                                                  [PROBE_COLLECTION_START] = bpf->progs.on_collection_start,
                                                  [PROBE_COLLECTION_END] = bpf->progs.on_collection_end,
                                                  [PROBE_PAUSE_REQUEST] = bpf->progs.on_pause_request,
                                                  [PROBE_PAUSE_COLLECT] = bpf->progs.on_pause_collect,
                                                  [PROBE_PAUSE_END] = bpf->progs.on_pause_end,
                                                  [PROBE_COUNTED_ENTRY] = bpf->progs.on_counted_entry};
    return programs[kind];
}

/*
 * From Linux 6.6 there is a link whose probe is gone as soon as it is closed; a perf event's stays for tens of
 * milliseconds more. So the probes that the budget takes out use it. Gives -1 where it cannot be had.
 */
static int attach_prompt(const struct sampler_bpf *bpf, const struct planned_probe *probe, pid_t pid, const char *path)
{
    const struct bpf_program *program = probe->kind == PROBE_LEAVE              ? bpf->progs.on_leave_prompt
                                        : probe->kind == PROBE_LARGE_OBJECT     ? bpf->progs.on_large_object_prompt
                                        : probe->kind == PROBE_COLLECTION_START ? bpf->progs.on_collection_start_prompt
                                        : probe->kind == PROBE_COLLECTION_END   ? bpf->progs.on_collection_end_prompt
                                                                                : NULL;
    if (!program)
        return -1;
    /* The link_create of union bpf_attr. The oldest supported headers and libbpf lack this part. */
    struct {
        uint32_t program_fd, target_fd, attach_type, link_flags;
        uint64_t path, offsets, counter_offsets, cookies;
        uint32_t count, flags, pid, padding;
    } request = {.program_fd = (uint32_t)bpf_program__fd(program),
                 .attach_type = ALLOC_ATTACH_UPROBE_MULTI,
                 .path = (uintptr_t)path,
                 .offsets = (uintptr_t)&probe->file_offset,
                 .cookies = (uintptr_t)&probe->cookie,
                 .count = 1,
                 .pid = (uint32_t)pid};
    return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &request, sizeof(request));
}

static void destroy_link(struct probe_link *link)
{
    if (link->perf)
        bpf_link__destroy(link->perf);
    else if (link->attached)
        close(link->fd);
    *link = (struct probe_link){0};
}

/* A process that may not be sampled counts as one that has ended. It can become one while the probe goes in. */
bool probe_link_attach(struct probe_link *link, const struct sampler_bpf *bpf, const struct planned_probe *probe,
                       pid_t pid, pid_t thread, const char *path)
{
    *link = (struct probe_link){0};
    if (thread > 0 && privileges_may_sample(thread)) {
        LIBBPF_OPTS(bpf_uprobe_opts, options, .bpf_cookie = probe->cookie);
        privileges_raise();
        link->fd = thread == pid ? attach_prompt(bpf, probe, pid, path) : -1;
        if (link->fd < 0)
            link->perf = bpf_program__attach_uprobe_opts(program_for(bpf, probe->kind), thread, path,
                                                         probe->file_offset, &options);
        privileges_lower();
        link->attached = link->fd >= 0 || link->perf;
        if (!link->attached || privileges_may_sample(thread))
            return link->attached;
        destroy_link(link);
    }
    errno = ESRCH;
    return false;
}

static void *remove_link(void *context)
{
    SCOPED_FREE struct probe_link *link = context;
    destroy_link(link);
    return NULL;
}

void probe_remover_add(struct probe_remover *remover, struct probe_link *link)
{
    if (!link->attached)
        return;
    for (size_t i = remover->threads.count; i--;)
        if (!pthread_tryjoin_np(remover->threads.items[i], NULL))
            remover->threads.items[i] = remover->threads.items[--remover->threads.count];
    if (remover->threads.count == MAX_CLOSING_THREADS)
        probe_remover_deinit(remover);
    struct probe_link *taken = xmalloc(sizeof(*taken));
    *taken = *link;
    *link = (struct probe_link){0};
    pthread_t thread;
    if (thread_start(&thread, remove_link, taken))
        remove_link(taken);
    else
        VEC_PUSH(&remover->threads, thread);
}

void probe_remover_deinit(struct probe_remover *remover)
{
    VEC_FOR_EACH (thread, &remover->threads)
        pthread_join(*thread, NULL);
    VEC_DEINIT(&remover->threads);
}
