#include "userspace/tools/doctor/survey.h"

#include "base/buffer.h"
#include "userspace/system/units.h"
#include "userspace/terminal/table.h"
#include "userspace/terminal/width.h"

enum {
    SMALLEST_STRIDE_BYTES = 64,
    MAX_HASKELL_PROBES = 32768,
    MAX_C_PROBES = 512,
    MAX_PACKAGES = 4096,
    MAX_NAME_COLUMNS = 48,
};

void survey_deinit(struct survey *survey)
{
    VEC_DEINIT(&survey->packages);
    strings_deinit(&survey->strings);
}

static struct package_survey *package_named(struct survey *survey, const char *name, bool haskell)
{
    name = strings_keep(&survey->strings, name);
    VEC_FOR_EACH (package, &survey->packages)
        if (package->name == name)
            return package;
    if (survey->packages.count < MAX_PACKAGES)
        VEC_PUSH(&survey->packages, (struct package_survey){.name = name, .haskell = haskell});
    return &survey->packages.items[survey->packages.count - 1];
}

static void count_name(struct survey *survey, const struct name *name, const char *c_label, uint64_t bytes)
{
    const char *label = name->kind == NAME_C ? c_label : "(runtime)";
    if (name->kind == NAME_HASKELL)
        label = *name->package ? name->package + (*name->package == '~') : "(unknown package)";
    struct package_survey *package = package_named(survey, label, name->kind == NAME_HASKELL);
    package->own |= name->flags & NAME_OWN;
    package->bytes += bytes;
    package->named_bytes += name->flags & (NAME_GUESS | NAME_UNNAMED) ? 0 : bytes;
    package->located_bytes += name->line || name->function_line ? bytes : 0;
    package->evidence |= 1U << name->evidence;
}

/* A program that links the runtime dynamically shows the version only in the names of its libraries. */
static void take_version(struct survey *survey, const char *path, const struct file_info *info)
{
    const char *suffix = strstr(basename(path), "-ghc");
    if (*info->rts.version)
        snprintf(survey->ghc_version, sizeof(survey->ghc_version), "%s", info->rts.version);
    else if (suffix && !*survey->ghc_version && strspn(suffix + 4, "0123456789.") > 1)
        snprintf(survey->ghc_version, sizeof(survey->ghc_version), "%.*s", (int)strspn(suffix + 4, "0123456789.") - 1,
                 suffix + 4);
}

struct error *survey_add_file(struct survey *survey, struct symbolizer *symbolizer, uint32_t file, const char *path,
                              const struct file_info *info)
{
    take_version(survey, path, info);
    uint64_t code_bytes = 0, most = info->haskell ? MAX_HASKELL_PROBES : MAX_C_PROBES;
    for (uint32_t i = 0; i < info->segment_count; i++)
        code_bytes += info->segments[i].executable ? info->segments[i].file_bytes : 0;
    uint64_t stride = MAX(code_bytes / most + 1, (uint64_t)SMALLEST_STRIDE_BYTES);

    SCOPED_VEC VEC(uint64_t) addresses = {0};
    for (const struct file_segment *segment = info->segments; segment < info->segments + info->segment_count; segment++)
        for (uint64_t offset = 0; segment->executable && offset < segment->file_bytes && addresses.count < 2 * most;
             offset += stride)
            VEC_PUSH(&addresses, segment->address + offset);
    SCOPED_FREE struct name *names = xcalloc(addresses.count, sizeof(*names));
    SCOPED(strings_deinit) struct strings strings = {0};
    TRY(symbolizer_name(symbolizer, file, addresses.items, addresses.count, &strings, names));

    SCOPED_FREE char *c_label = info->haskell ? xstrdup("(C among Haskell)") : xasprintf("(C: %s)", basename(path));
    for (size_t i = 0; i < addresses.count; i++)
        if (!(names[i].flags & NAME_UNNAMED) || names[i].procedure_address || !info->haskell ||
            names[i].kind == NAME_HASKELL)
            count_name(survey, &names[i], c_label, stride);
    return NULL;
}

static int compare_packages(const void *a, const void *b)
{
    const struct package_survey *left = a, *right = b;
    return COMPARE(right->own, left->own) ?: COMPARE(right->haskell, left->haskell) ?: COMPARE(right->bytes, left->bytes) ?: strcmp(left->name, right->name);
}

static void add_evidence(struct table *table, uint32_t evidence)
{
    static const struct {
        enum name_evidence evidence;
        const char *word;
    } words[] = {{EVIDENCE_IPE, "IPE"},
                 {EVIDENCE_DWARF, "DWARF"},
                 {EVIDENCE_SYMBOL, "symbols"},
                 {EVIDENCE_CONSTRUCTOR, "constructors"},
                 {EVIDENCE_CODE, "code"}};
    SCOPED_BUFFER struct buffer list = {0};
    for (size_t i = 0; i < ARRAY_LENGTH(words); i++)
        if (evidence & 1U << words[i].evidence)
            buffer_printf(&list, "%s%s", list.length ? ", " : "", words[i].word);
    table_add_text(table, list.length ? (char *)list.bytes : "nothing");
}

void survey_print(struct survey *survey, FILE *out)
{
    VEC_SORT(&survey->packages, compare_packages);
    size_t width = strlen("PACKAGE");
    VEC_FOR_EACH (package, &survey->packages)
        width = MAX(width, text_width(package->name));
    const struct table_column columns[] = {
        {"PACKAGE", TABLE_CODE, 2, MIN(width, MAX_NAME_COLUMNS)},
        {"CODE", TABLE_FIGURES, 1, 10},
        {"NAMED", TABLE_FIGURES, 1, 6},
        {"LINES", TABLE_FIGURES, 1, 6},
        {"FROM", TABLE_WORDS, 2, 0},
    };
    SCOPED_TABLE struct table table = TABLE_OF(columns);
    VEC_FOR_EACH (package, &survey->packages) {
        table_add_text(&table, package->name);
        table_add_text(&table, units_bytes(package->bytes).text);
        table_add(&table, "%.0f%%", 100.0 * (double)package->named_bytes / (double)package->bytes);
        table_add(&table, "%.0f%%", 100.0 * (double)package->located_bytes / (double)package->bytes);
        add_evidence(&table, package->evidence);
    }
    table_print(&table, out);
}
