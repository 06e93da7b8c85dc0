/* ghcprof symbols: lists or looks up the names in an ELF file, without running it. */
#include "symbolize/closure_type.h"
#include "symbolize/points.h"
#include "userspace/commands/command.h"
#include "userspace/commands/debug_options.h"
#include "userspace/formats/json.h"
#include "userspace/source/line_names.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

struct symbols {
    struct line_names lines;
    const char *path;
    VEC(uint64_t) addresses;
    bool json, raw;
    struct debug_options debug;
    size_t printed, outside_code;
};

static const char *const EVIDENCE_WORDS[] = {"none", "symbol", "dwarf", "ipe", "recovered", "constructor", "code"};
static const char *const KIND_WORDS[] = {"haskell", "rts", "c", "kernel", "marker"};

static const struct argp_option option_list[] = {
    {"format", 'f', "FORMAT", 0, "text (the default) or json", 0},
    {"raw", 'r', NULL, 0, "In text, show the compiler's names, as -ddump-stg prints them", 0},
    {0},
};

static uint64_t parse_address(struct argp_state *state, const char *text)
{
    char *end;
    errno = 0;
    uint64_t address = strtoull(text, &end, 16);
    if (errno || *end || !isxdigit((unsigned char)*text))
        argp_error(state, "'%s' is no address: give it in hexadecimal, as nm and objdump print it", text);
    return address;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
    struct symbols *symbols = state->input;
    if (key == ARGP_KEY_INIT) {
        state->child_inputs[0] = &symbols->debug;
    } else if (key == 'f') {
        symbols->json = !strcmp(argument, "json");
        if (!symbols->json && strcmp(argument, "text") != 0)
            argp_error(state, "symbols writes text or json, not '%s'", argument);
    } else if (key == 'r') {
        symbols->raw = true;
    } else if (key == ARGP_KEY_ARG && !symbols->path) {
        symbols->path = argument;
    } else if (key == ARGP_KEY_ARG) {
        VEC_PUSH(&symbols->addresses, parse_address(state, argument));
    } else if (key == ARGP_KEY_NO_ARGS) {
        argp_error(state, "give an executable or a shared library");
    } else {
        return ARGP_ERR_UNKNOWN;
    }
    return 0;
}

static const struct argp argp = {
    .options = option_list,
    .parser = parse_option,
    .args_doc = "ELF [ADDRESS]...",
    .doc = "List every function, thunk and return point of an executable or shared library, or look up the ADDRESSes "
           "(hexadecimal, as nm prints them). The file is not run.\v"
           "Examples:\n"
           "  ghcprof symbols ./server | grep Parser\n"
           "  ghcprof symbols ./server 0x40a938 0x40a970\n"
           "  ghcprof symbols -f json libHSmylib-1.0-ghc9.10.3.so",
    .children = (const struct argp_child[]){{.argp = &debug_options_argp}, {0}},
};

/* In GHC's own notation. */
static void print_span(const struct name *name)
{
    if (name->end_line > name->line)
        printf("  %s:(%u,%u)-(%u,%u)", name->source_file, name->line, name->column, name->end_line, name->end_column);
    else if (name->end_column > name->column)
        printf("  %s:%u:%u-%u", name->source_file, name->line, name->column, name->end_column);
    else if (name->column)
        printf("  %s:%u:%u", name->source_file, name->line, name->column);
    else if (name->line)
        printf("  %s:%u", name->source_file, name->line);
}

static const char *closure_of(const struct described_point *point)
{
    return closure_type_name(point->table_type ?: point->name.closure_type);
}

static const char *type_of(const struct described_point *point)
{
    return point->has_entry ? point->entry.type : point->name.type;
}

static void print_text(const struct symbols *symbols, uint64_t address, const struct described_point *point)
{
    const struct name *name = &point->name;
    if (!symbols->printed)
        printf("%-10s %-7s %-14s %-11s %-12s %s\n", "ADDRESS", "KIND", "CLOSURE", "EVIDENCE", "PACKAGE", "NAME");
    printf("0x%-8" PRIx64 " %-7s %-14s %-11s %-12s %s", address, point->in_code ? KIND_WORDS[name->kind] : "-",
           *closure_of(point) ? closure_of(point) : "-", EVIDENCE_WORDS[name->evidence],
           *name->package ? name->package : "-", symbols->raw ? name->raw : name->function);
    print_span(name);
    if (*type_of(point))
        printf("  :: %s", type_of(point));
    putchar('\n');
}

static json_t *json_address(uint64_t address)
{
    return json_sprintf("0x%" PRIx64, address);
}

static json_t *json_known_number(uint32_t number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *json_span(const char *file, struct source_span span)
{
    return !span.line ? json_null()
                      : json_pack("{ss si so so so}", "file", file, "line", span.line, "column",
                                  json_known_number(span.column), "end_line", json_known_number(span.end_line),
                                  "end_column", json_known_number(span.end_column));
}

static json_t *json_entry(const struct ipe_entry *entry)
{
    return json_pack("{ss so so so ss so}", "table_name", entry->table_name, "type", json_known_text(entry->type),
                     "label", json_known_text(entry->label), "unit", json_known_text(entry->unit), "module",
                     entry->module, "span", json_span(entry->file, entry->span));
}

static void print_json(const struct symbols *symbols, uint64_t address, const struct described_point *point)
{
    const struct name *name = &point->name;
    const struct {
        const char *key;
        json_t *value;
    } fields[] = {
        {"address", json_address(address)},
        {"name", json_string(name->function)},
        {"raw", json_string(name->raw)},
        {"kind", json_known_text(point->in_code ? KIND_WORDS[name->kind] : "")},
        {"closure", json_known_text(closure_of(point))},
        {"type", json_known_text(type_of(point))},
        {"package", json_known_text(name->package)},
        {"module", json_known_text(name->module)},
        {"evidence", json_string(EVIDENCE_WORDS[name->evidence])},
        {"guess", json_boolean(name->flags & NAME_GUESS)},
        {"named", json_boolean(!(name->flags & NAME_UNNAMED))},
        {"plumbing", json_boolean(name->flags & NAME_PLUMBING)},
        {"plugin", json_boolean(name->flags & NAME_PLUGIN)},
        {"procedure", json_address(name->procedure_address)},
        {"file", json_known_text(name->function_file)},
        {"line", json_known_number(name->function_line)},
        {"span", json_span(name->source_file,
                           (struct source_span){name->line, name->column, name->end_line, name->end_column})},
        {"ipe", point->has_entry ? json_entry(&point->entry) : json_null()},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < ARRAY_LENGTH(fields); i++)
        json_object_set_new(object, fields[i].key, fields[i].value);
    printf("%s\n", symbols->printed ? "," : "");
    json_put(object, JSON_LAYOUT_COMPACT, stdout);
}

static struct error *print_points(struct symbols *symbols, struct symbolizer *symbolizer, uint32_t file,
                                  const uint64_t *addresses, size_t count)
{
    SCOPED(strings_deinit) struct strings strings = {0};
    SCOPED_FREE struct described_point *points = xcalloc(count, sizeof(*points));
    TRY(points_describe(symbolizer, file, addresses, count, &strings, points));
    for (size_t i = 0; i < count; i++, symbols->printed++) {
        line_names_improve(&symbols->lines, addresses[i], &strings, &points[i].name);
        (symbols->json ? print_json : print_text)(symbols, addresses[i], &points[i]);
        symbols->outside_code += !points[i].in_code;
    }
    return ferror(stdout) ? error_from_errno(errno, "cannot write to standard output") : NULL;
}

static struct error *print_all(struct symbols *symbols, struct symbolizer *symbolizer, uint32_t file)
{
    for (size_t done = 0; done < symbols->addresses.count; done += POINTS_BATCH)
        TRY(print_points(symbols, symbolizer, file, symbols->addresses.items + done,
                         MIN(symbols->addresses.count - done, (size_t)POINTS_BATCH)));
    uint64_t addresses[POINTS_BATCH] = {0};
    for (size_t count = POINTS_BATCH; !symbols->addresses.count && count == POINTS_BATCH;) {
        TRY(points_next_addresses(symbolizer, file, addresses[count - 1], addresses, &count));
        if (count)
            TRY(print_points(symbols, symbolizer, file, addresses, count));
    }
    return NULL;
}

static struct error *show(struct symbols *symbols)
{
    SCOPED_FD int fd = open(symbols->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return error_from_errno(errno, "cannot open %s", symbols->path);
    if (!S_ISREG(status.st_mode))
        return error_create(ERROR_FAILURE, "%s is not a regular file", symbols->path);
    SCOPED_FREE char *full_path = realpath(symbols->path, NULL);
    struct symbolizer_options options = debug_options_for_symbolizer(&symbols->debug);
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(&options, &symbolizer));
    uint32_t file;
    struct file_info info;
    TRY(symbolizer_open(symbolizer, fd, full_path ?: symbols->path, -1, &file, &info));
    if (!info.segment_count)
        return error_create(ERROR_FAILURE, "%s is not linked: give an executable or a shared library", symbols->path);
    if (info.rts.tables_apart)
        TRY(rts_info_check(&info.rts, symbols->path));
    symbols->lines.origin = (struct source_origin){.owner = status.st_uid};
    symbols->lines.built_ns = (uint64_t)status.st_mtim.tv_sec * NS_PER_SECOND + (uint64_t)status.st_mtim.tv_nsec;
    if (symbols->json)
        printf("{\"schema\":%d,\"symbols\":[", REPORT_JSON_SCHEMA);
    TRY(print_all(symbols, symbolizer, file));
    if (symbols->json)
        puts("\n]}");
    if (fflush(stdout) || ferror(stdout))
        return error_from_errno(errno, "cannot write to standard output");
    if (symbols->outside_code)
        return error_create(
            ERROR_FAILURE,
            "%zu of the addresses are not in the code of %s: give them as nm prints them, not as they are at run time",
            symbols->outside_code, symbols->path);
    return symbols->printed ? NULL : error_create(ERROR_FAILURE, "%s holds no code that can be listed", symbols->path);
}

static int run(int argc, char **argv)
{
    struct symbols symbols = {0};
    argp_parse(&argp, argc, argv, 0, NULL, &symbols);
    struct error *error = show(&symbols);
    free(symbols.addresses.items);
    line_names_deinit(&symbols.lines);
    return command_finish(error);
}

const struct command command_symbols = {"symbols", "List or look up the names in an executable or library", run};
