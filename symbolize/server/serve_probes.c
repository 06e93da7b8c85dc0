/* The child's half of what -e alloc, -e pause and --count ask. */
#include "symbolize/code.h"
#include "symbolize/code/heap_check.h"
#include "symbolize/code/target_name.h"
#include "symbolize/names/binder.h"
#include "symbolize/rts/call_graph.h"
#include "symbolize/rts/detect.h"
#include "symbolize/server/served_file.h"
#include "symbolize/x86_64/sites.h"

enum {
    /* A heap check comes at most a stack check and a few moves after the point at which it is tried again. */
    HEAP_CHECK_SEARCH_BYTES = 4096,
    HEAP_CHECK_SEARCH_INSTRUCTIONS = 48,
};

struct error *serve_runtime_sites(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    (void)request;
    struct runtime_sites sites = {0};
    struct rts_info info = {0};
    uint64_t collect_address = 0;
    if (file->rts) {
        rts_describe(file->rts, &info);
        VEC_FOR_EACH (member, &file->rts->members) {
            const char *name = file->rts->functions[*member].name;
            if (name && !strcmp(name, "GarbageCollect"))
                collect_address = file->rts->index.ranges.items[*member].start;
        }
        sites_find(file->image, info.return_to_sched_address, collect_address, &sites);
        VEC_FOR_EACH (member, &file->rts->members) {
            struct address_range function = file->rts->index.ranges.items[*member];
            for (size_t i = 0; i < SITES_MAX_COLLECTIONS; i++)
                if (sites.collection_calls[i] >= function.start && sites.collection_calls[i] < function.end)
                    sites.collection_requests[i] = sites_entry_of(file->image, function.start);
        }
    }
    buffer_append(reply, &sites, sizeof(sites));
    return NULL;
}

struct error *serve_closure_shape(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    uint64_t address;
    if (!CURSOR_READ(request, &address))
        return cursor_error(request, "address");
    struct closure_shape shape = {0};
    struct info_table table;
    if (info_table_at(file->image, address, &table) &&
        (table.type < CLOSURE_RET_BCO || table.type > CLOSURE_STOP_FRAME))
        shape = (struct closure_shape){table.type, table.payload_words};
    buffer_append(reply, &shape, sizeof(shape));
    return NULL;
}

/* Looks along both sides of the first branches, nearest first. */
static const struct instruction *nearest_heap_check(const struct listing *listing, uint64_t entry, uint64_t bytes,
                                                    struct heap_check *check)
{
    const struct instruction *queue[2 * HEAP_CHECK_SEARCH_INSTRUCTIONS + 1] = {listing_at(listing, entry)};
    for (size_t next = 0, count = queue[0] != NULL; next < count && next < HEAP_CHECK_SEARCH_INSTRUCTIONS; next++) {
        const struct instruction *at = queue[next];
        if (heap_check_at(listing, at, check) && check->bytes == bytes)
            return at;
        if ((queue[count] = listing_next(listing, at)))
            count++;
        if (at->operation == OP_BRANCH && (queue[count] = listing_target(listing, at)))
            count++;
    }
    return NULL;
}

struct error *serve_heap_check(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    uint64_t entry, bytes;
    if (!CURSOR_READ(request, &entry) || !CURSOR_READ(request, &bytes))
        return cursor_error(request, "heap check");
    struct info_table table;
    struct procedure_extent procedure;
    SCOPED_LISTING struct listing listing = {0};
    if (info_table_at(file->image, entry, &table)) {
        if (!namer_procedure_at(served_file_namer(file), entry, &procedure) ||
            procedure.end_address - procedure.entry_address > 16 * HEAP_CHECK_SEARCH_BYTES)
            procedure =
                (struct procedure_extent){.entry_address = entry, .end_address = entry + HEAP_CHECK_SEARCH_BYTES};
        TRY(listing_init(&listing, file->image, procedure.entry_address, procedure.end_address, true));
    }
    struct heap_check check;
    const struct instruction *found = nearest_heap_check(&listing, entry, bytes, &check);
    buffer_append(reply, &(uint64_t){found ? found->address : 0}, sizeof(uint64_t));
    if (!found)
        return NULL;
    SCOPED(relocations_destroy_scoped) struct relocations *relocations = relocations_create(file->image);
    SCOPED(strings_deinit) struct strings strings = {0};
    struct built_closure closures[HEAP_CHECK_MAX_CLOSURES];
    size_t count = heap_check_closures(&listing, &check, file->image, relocations, closures);
    for (size_t i = 0; i < count; i++) {
        struct name name;
        target_name(served_file_namer(file), file->image, closures[i].info, &strings, &name);
        buffer_append(reply, &closures[i].info.address, sizeof(closures[i].info.address));
        buffer_append(reply, &closures[i].bytes, sizeof(closures[i].bytes));
        wire_put_name(reply, &name);
    }
    return NULL;
}

enum version {
    NO_VERSION,     /* a lambda inside the function, or a binding derived from it */
    VERSION_UNTOLD, /* it starts at the definition, and its binder is lost: DWARF has none for a private function */
    VERSION_WHOLE,
    VERSION_WORKER,
};

/* Whether a procedure is the function itself, a specialisation or a worker, by its binder: $s$wloop_r1x2. */
static enum version version_of(const struct name *name)
{
    size_t module_length = strlen(name->module);
    const char *binder = name->raw, *dot = strrchr(name->function, '.'), *own = name->function;
    if (module_length && !strncmp(binder, name->module, module_length) && binder[module_length] == '.')
        binder += module_length + 1;
    if (dot && dot[1])
        own = dot + 1;
    /* A specialisation's binder starts with its parent's: loop_$sloop. */
    const char *marker = strstr(binder, "_$");
    binder = marker ? marker + 1 : binder;
    bool worker = false;
    for (; binder[0] == '$' && (binder[1] == 'w' || binder[1] == 's' || binder[1] == 'c'); binder += 2)
        worker |= binder[1] == 'w';
    size_t length = strlen(own);
    if (strncmp(binder, own, length) != 0 || (binder[length] && !binder_is_unique(binder + length)))
        return name->evidence == EVIDENCE_DWARF && name->closure_type == CLOSURE_FUN_STATIC && name->column == 1
                   ? VERSION_UNTOLD
                   : NO_VERSION;
    return worker ? VERSION_WORKER : VERSION_WHOLE;
}

struct error *serve_count_points(struct served_file *file, struct cursor *request, struct buffer *reply)
{
    const char *function;
    if (!cursor_string(request, &function))
        return cursor_error(request, "function");
    SCOPED_VEC procedure_extents procedures = {0};
    SCOPED(strings_deinit) struct strings strings = {0};
    struct namer *namer = served_file_namer(file);
    struct name name;
    namer_procedures_of(namer, function, &procedures);
    /* A wrapper only calls its worker, and is mostly inlined, so where there are workers they are what is entered. */
    enum version wanted = NO_VERSION;
    size_t untold = 0;
    VEC_FOR_EACH (procedure, &procedures) {
        namer_name(namer, procedure->entry_address, &strings, &name);
        enum version version = closure_is_function(procedure->closure_type) ? version_of(&name) : NO_VERSION;
        wanted = MAX(wanted, version);
        untold += version == VERSION_UNTOLD;
    }
    if (untold && (untold > 1 || wanted > VERSION_UNTOLD))
        return error_create(ERROR_FAILURE, "it is compiled to several functions, and -g does not say which is the "
                                           "worker; build with -finfo-table-map or -fexpose-internal-symbols");
    if (procedures.count && wanted == NO_VERSION)
        return error_create(ERROR_FAILURE, "it is not compiled to a Haskell function of its own: it is a constant, is "
                                           "inlined or is C. A NOINLINE pragma keeps a function whole");
    VEC_FOR_EACH (procedure, &procedures) {
        namer_name(namer, procedure->entry_address, &strings, &name);
        if (!closure_is_function(procedure->closure_type) || version_of(&name) != wanted)
            continue;
        SCOPED_LISTING struct listing listing;
        uint64_t address;
        TRY(listing_init(&listing, file->image, procedure->entry_address, procedure->end_address, true));
        TRY(heap_check_count_point(&listing, procedure->entry_address, &address));
        buffer_append(reply, &address, sizeof(address));
        wire_put_name(reply, &name);
    }
    return NULL;
}
