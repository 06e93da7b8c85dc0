/* To find one more address, add a field to rts_info, a finder here, and a line to rts_describe. */
#include "symbolize/rts/detect.h"

#include "symbolize/elf/info_table.h"
#include "symbolize/rts/call_graph.h"
#include "symbolize/rts/statistics.h"
#include "symbolize/x86_64/constants.h"
#include "symbolize/x86_64/scheduler_return.h"

#include <ctype.h>

#define TABLES_KEY "Tables next to code"

enum {
    SEARCH_MARGIN_BYTES = 128 << 10,
    MAX_SEARCH_BYTES = 2 << 20,
    MAX_DYNAMIC_ENTRIES = 1 << 16,
};

static struct cursor dynamic_entries(const struct image *image)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(image->elf, i, &header); i++)
        if (header.p_type == PT_DYNAMIC) {
            struct cursor entries = image_cursor(image, header.p_vaddr);
            return cursor_over(entries.bytes, MIN(entries.length, MAX_DYNAMIC_ENTRIES * sizeof(Elf64_Dyn)));
        }
    return cursor_over(NULL, 0);
}

/* Whether a dynamic entry with this tag names a library that starts with `prefix`. */
static bool names_library(const struct image *image, int64_t tag, const char *prefix)
{
    uint64_t names = 0;
    Elf64_Dyn entry;
    for (struct cursor entries = dynamic_entries(image); CURSOR_READ(&entries, &entry) && entry.d_tag != DT_NULL;)
        if (entry.d_tag == DT_STRTAB)
            names = entry.d_un.d_ptr;
    for (struct cursor entries = dynamic_entries(image); CURSOR_READ(&entries, &entry) && entry.d_tag != DT_NULL;) {
        struct cursor name = entry.d_tag == tag ? image_cursor(image, names + entry.d_un.d_val) : cursor_over(NULL, 0);
        if (name.length >= strlen(prefix) && name.bytes && !memcmp(name.bytes, prefix, strlen(prefix)))
            return true;
    }
    return false;
}

bool rts_links_haskell(const struct image *image)
{
    return names_library(image, DT_NEEDED, "libHS") || names_library(image, DT_SONAME, "libHS");
}

bool rts_is_own_library(const struct image *image)
{
    return names_library(image, DT_SONAME, "libHSrts");
}

static bool is_version(const char *text)
{
    return isdigit((unsigned char)*text) && strchr(text, '.') && !text[strspn(text, "0123456789.")];
}

/* From the function behind +RTS --info: a string table alone does not show which strings belong together. */
static void find_version_and_way(const struct rts_code *code, struct rts_info *info)
{
    uint32_t printer = call_graph_find(code, "RTS way");
    if (printer == NO_FUNCTION)
        return;
    snprintf(info->way, sizeof(info->way), "%s", call_graph_text(code, printer, "rts_") ?: "");
    for (uint32_t i = 0; i < code->functions[printer].text_count && !*info->version; i++) {
        const char *text = code->texts.items[code->functions[printer].first_text + i];
        if (is_version(text))
            snprintf(info->version, sizeof(info->version), "%s", text);
    }
}

static bool could_be_capability(const struct image *image, uint64_t address)
{
    VEC_FOR_EACH (segment, &image->segments)
        if (segment->writable && address >= segment->address + segment->file_bytes &&
            address + RTS_CAP_RUN_QUEUE_HEAD < segment->address + segment->memory_bytes)
            return address % RTS_CAP_ALIGNMENT == 0;
    return false;
}

struct capability_search {
    const struct image *image;
    uint64_t address;
};

/* `capabilities[0] = &MainCapability` is the only store of such an address in its function. */
static void take_capability(void *context, uint64_t constant)
{
    struct capability_search *search = context;
    if (!search->address && could_be_capability(search->image, constant))
        search->address = constant;
}

/* Those functions give their own name, or an inlined one's, to the allocator. */
static uint64_t find_main_capability(const struct rts_code *code, bool threaded)
{
    struct capability_search search = {.image = code->image};
    VEC_FOR_EACH (member, &code->members)
        if (!search.address && call_graph_text(code, *member, threaded ? "moreCapabilities" : "initCapabilit"))
            constants_each_stored(code->image, code->index.ranges.items[*member], take_capability, &search);
    return search.address;
}

/* The text around the runtime's C, where its Cmm lies too. */
static struct address_range runtime_text(const struct rts_code *code)
{
    uint64_t bytes = MIN(code->extent.end - code->extent.start, (uint64_t)MAX_SEARCH_BYTES) + SEARCH_MARGIN_BYTES;
    return (struct address_range){code->extent.start, code->extent.start + bytes};
}

/* False unless the code shows a layout that is known. Where the allocation limit lies tells them apart. */
static bool match_layout(const struct scheduler_return *path, struct rts_layout *layout)
{
    for (unsigned i = 0; path->saved.reads_nursery && i < RTS_LAYOUT_COUNT; i++) {
        struct rts_layout known = rts_known_layout(i);
        if (path->saved.stack_sp == known.header_bytes + RTS_STACK_SP && path->saved.stackobj == known.tso_stackobj &&
            path->saved.alloc_limit == known.tso_alloc_limit) {
            *layout = known;
            layout->cap_total_allocated = path->cap_total_allocated;
            return true;
        }
    }
    return false;
}

struct tables_answer {
    const struct image *image;
    bool denied;
};

static bool is_text(const struct image *image, uint64_t address, const char *text)
{
    struct cursor bytes = address ? image_cursor(image, address) : cursor_over(NULL, 0);
    return bytes.length > strlen(text) && !memcmp(bytes.bytes, text, strlen(text) + 1);
}

static void take_tables_answer(void *context, const uint64_t arguments[CONSTANTS_ARGUMENTS])
{
    struct tables_answer *answer = context;
    for (size_t i = 0; i + 1 < CONSTANTS_ARGUMENTS; i++)
        answer->denied |=
            is_text(answer->image, arguments[i], TABLES_KEY) && is_text(answer->image, arguments[i + 1], "NO");
}

/* What +RTS --info would print. Other keys are answered with NO too, so the call's own arguments are read. */
static bool denies_tables_next_to_code(const struct rts_code *code)
{
    struct tables_answer answer = {.image = code->image};
    uint32_t printer = call_graph_find(code, TABLES_KEY);
    if (printer != NO_FUNCTION)
        constants_each_call(code->image, code->index.ranges.items[printer], take_tables_answer, &answer);
    return answer.denied;
}

/* The stop frame's code is in the same source file as stg_returnToSched, so a range that holds the one holds both. */
static bool holds_stop_frame_table(const struct image *image, struct address_range range)
{
    struct info_table table;
    for (; info_table_next(image, range.start, range.end, &table); range.start = table.entry_address + 1)
        if (table.type == CLOSURE_STOP_FRAME)
            return true;
    return false;
}

void rts_describe(const struct rts_code *code, struct rts_info *info)
{
    *info = (struct rts_info){.present = true};
    find_version_and_way(code, info);
    info->threaded = strstr(info->way, "_thr");
    struct scheduler_return path =
        scheduler_return_find(code->image, runtime_text(code), code->index.ranges.items[code->stg_run]);
    info->tables_apart =
        denies_tables_next_to_code(code) || (path.address && !holds_stop_frame_table(code->image, runtime_text(code)));
    info->layout_confirmed = !info->tables_apart && match_layout(&path, &info->layout);
    if (info->layout_confirmed)
        info->return_to_sched_address = path.address;
    info->main_capability_address = find_main_capability(code, info->threaded);
    info->statistics_address = rts_find_statistics(code);
}
