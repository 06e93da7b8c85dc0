#include "userspace/sources/alloc/probe_plan.h"

#include "symbolize/code.h"

enum {
    MAX_PROBES = 64
};

static void add_probe(struct probe_plan *plan, const struct file_info *info, enum probe_kind kind, uint64_t address,
                      uint64_t cookie)
{
    for (const struct file_segment *segment = info->segments; segment < info->segments + info->segment_count; segment++)
        if (address && segment->executable && address - segment->address < segment->file_bytes)
            VEC_PUSH(&plan->probes,
                     (struct planned_probe){kind, address - segment->address + segment->file_offset, cookie});
}

static struct error *plan_runtime(struct probe_plan *plan, const struct plan_request *request, uint32_t file,
                                  const struct file_info *info, const char *path)
{
    struct runtime_sites sites;
    uint16_t total_offset = info->rts.layout_confirmed ? info->rts.layout.cap_total_allocated : 0;
    TRY(code_runtime_sites(request->symbolizer, file, &sites));
    if (!sites.leave || !total_offset)
        return error_create(ERROR_FAILURE,
                            "cannot sample allocation in %s: the heap check of its GHC %s runtime was not recognised; "
                            "record it with -e cpu, or build it with a supported GHC",
                            path, info->rts.version);
    add_probe(plan, info, PROBE_LEAVE, sites.leave, total_offset);
    add_probe(plan, info, PROBE_LARGE_OBJECT, sites.large, total_offset);
    if (request->every_block)
        add_probe(plan, info, PROBE_NEXT_BLOCK, sites.next_block, total_offset);
    for (size_t i = 0; i < SITES_MAX_COLLECTIONS && sites.collection_calls[i]; i++) {
        uint64_t end = sites.collection_ends[i], main = info->rts.main_capability_address;
        add_probe(plan, info, PROBE_COLLECTION_END, end, ALLOC_COOKIE(total_offset, main ? main - end : 0));
        add_probe(plan, info, PROBE_COLLECTION_START, sites.collection_calls[i], 0);
    }
    if (!sites.large)
        warnings_add(request->warnings,
                     "large objects were not recognised in the runtime of %s, so their bytes go to "
                     "whatever is sampled next",
                     path);
    if (!sites.collection_calls[0])
        warnings_add(request->warnings,
                     "the collector was not recognised in the runtime of %s, so collections are not "
                     "counted, and its last bytes are missing",
                     path);
    return NULL;
}

/* The last probe of a pause goes in first, so that none is seen to begin and never to end. */
static struct error *plan_pauses(struct probe_plan *plan, const struct plan_request *request, uint32_t file,
                                 const struct file_info *info, const char *path)
{
    struct runtime_sites sites;
    TRY(code_runtime_sites(request->symbolizer, file, &sites));
    if (!sites.collection_calls[0])
        return error_create(ERROR_FAILURE,
                            "cannot time the pauses of %s: the collector of its GHC %s runtime was not recognised; "
                            "record it with -e cpu, or build it with a supported GHC",
                            path, info->rts.version);
    for (size_t i = 0; i < SITES_MAX_COLLECTIONS && sites.collection_calls[i]; i++) {
        add_probe(plan, info, PROBE_PAUSE_END, sites.collection_ends[i], 0);
        add_probe(plan, info, PROBE_PAUSE_COLLECT, sites.collection_calls[i], 0);
    }
    for (size_t i = 0; i < SITES_MAX_COLLECTIONS && info->rts.threaded; i++)
        if (!i || sites.collection_requests[i] != sites.collection_requests[i - 1])
            add_probe(plan, info, PROBE_PAUSE_REQUEST, sites.collection_requests[i], 0);
    return NULL;
}

static struct error *plan_count(struct probe_plan *plan, const struct plan_request *request, uint32_t file,
                                const struct file_info *info, size_t index)
{
    const char *function = request->options->counted[index];
    SCOPED(strings_deinit) struct strings strings = {0};
    SCOPED_VEC code_count_points points = {0};
    SCOPED_FREE char *in_main = xasprintf("Main.%s", function);
    TRY(code_count_points_of(request->symbolizer, file, function, &strings, &points));
    if (!points.count)
        TRY(code_count_points_of(request->symbolizer, file, in_main, &strings, &points));
    if (plan->probes.count + points.count > MAX_PROBES)
        return error_create(ERROR_LIMIT, "it has %zu copies, and a file takes %d probes", points.count, MAX_PROBES);
    VEC_FOR_EACH (point, &points)
        add_probe(plan, info, PROBE_COUNTED_ENTRY, point->address, index);
    return NULL;
}

struct error *probe_plan_init(struct probe_plan *plan, const struct plan_request *request, int fd, const char *path)
{
    *plan = (struct probe_plan){0};
    struct file_info info;
    uint32_t file;
    SCOPED_ERROR struct error *unreadable = symbolizer_open(request->symbolizer, fd, path, -1, &file, &info);
    if (unreadable)
        return NULL;
    plan->has_runtime = info.rts.present;
    struct error *error =
        info.rts.present && request->options->bytes ? plan_runtime(plan, request, file, &info, path) : NULL;
    if (!error && info.rts.present && request->options->pauses)
        error = plan_pauses(plan, request, file, &info, path);
    for (size_t i = 0; info.haskell && !error && i < request->options->counted_count; i++)
        error =
            error_prefix(plan_count(plan, request, file, &info, i), "cannot count %s", request->options->counted[i]);
    symbolizer_close(request->symbolizer, file);
    return error;
}

void probe_plan_deinit(struct probe_plan *plan)
{
    VEC_DEINIT(&plan->probes);
}
