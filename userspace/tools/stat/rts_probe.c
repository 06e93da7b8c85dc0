#include "userspace/tools/stat/rts_probe.h"

#include "symbolize/symbolizer.h"
#include "userspace/system/path_search.h"
#include "userspace/tools/stat/confined.h"
#include "userspace/tools/stat/rts_flags.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#define INFO_START " [(\"GHC RTS\", \"YES\")"
#define INFO_LINKED_FLAGS "(\"Flag -with-rtsopts\", \""
#define REASON(...) error_create(ERROR_FAILURE, __VA_ARGS__)

enum {
    MAX_WRAPPER_BYTES = 65536,
    MAX_QUOTED_BYTES = 200,
};

static struct error *check_is_haskell(int fd, const char *path)
{
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    struct file_info info = {0};
    uint32_t file;
    TRY(error_prefix(symbolizer_create(&(struct symbolizer_options){0}, &symbolizer)
                         ?: symbolizer_open(symbolizer, fd, path, -1, &file, &info),
                     "its file could not be examined"));
    return info.haskell ? NULL : REASON("it is not a GHC program, and those of its children are not collected");
}

/* Such as the scripts that GHC's installers write. */
static bool is_wrapper(const char *script)
{
    SCOPED_FREE char *copy = xstrdup(script);
    char *rest = copy;
    const char *interpreter = strsep(&rest, "\n"), *last = "";
    for (const char *line; (line = strsep(&rest, "\n"));) {
        line += strspn(line, " \t");
        if (*line && *line != '#')
            last = line;
    }
    return !strncmp(interpreter, "#!", 2) && strstr(interpreter, "sh") && !strncmp(last, "exec ", 5) &&
           strstr(last, "\"$@\"");
}

static struct error *check_file(int fd, const char *path, bool *wrapped)
{
    struct stat status;
    SCOPED_FREE char *start = xcalloc(1, MAX_WRAPPER_BYTES + 1);
    if (fd < 0 || fstat(fd, &status) || pread(fd, start, MAX_WRAPPER_BYTES, 0) < 0)
        return error_from_errno(errno, "its file cannot be read");
    if (status.st_mode & (S_ISUID | S_ISGID))
        return REASON("it runs as another user or group");
    if (!strncmp(start, ELFMAG, SELFMAG))
        return check_is_haskell(fd, path);
    *wrapped = status.st_size <= MAX_WRAPPER_BYTES && is_wrapper(start);
    if (!*wrapped)
        return REASON("it is a script that does not end in exec PROGRAM \"$@\"");
    /* They could ask for statistics, and --info would not show it. */
    if (strstr(start, "+RTS") || strstr(start, "GHCRTS"))
        return REASON("it is a script that sets RTS flags of its own");
    return NULL;
}

static struct error *already_asked(const char *where)
{
    return REASON("it prints its own, because of -s, -S or -t in %s; leave that flag out to have them collected",
                  where);
}

static struct error *judge_answer(const char *output, int exit_status, bool wrapped)
{
    if (!exit_status && !strncmp(output, INFO_START, strlen(INFO_START))) {
        const char *linked = strstr(output, INFO_LINKED_FLAGS);
        SCOPED_FREE char *flags = xstrdup(linked ? linked + strlen(INFO_LINKED_FLAGS) : "");
        return rts_flags_text_asks_for_statistics(flags) ? already_asked("-with-rtsopts") : NULL;
    }
    if (strstr(output, "RTS options are disabled"))
        return REASON("it refuses the flags that ask for them; link it with -rtsopts");
    if (strstr(output, "Can't open stats file"))
        return already_asked("its built-in flags");
    if (wrapped)
        return REASON("it is a script that was not seen to pass flags straight to a GHC program built with -rtsopts");
    if (*output)
        return REASON("tried with +RTS --info, it printed '%.*s'", (int)MIN(strcspn(output, "\n"), MAX_QUOTED_BYTES),
                      output);
    return REASON("its runtime did not answer +RTS --info; link it with -rtsopts, rather than -rtsopts=ignore");
}

struct error *rts_probe(char *const *argv, const struct invoker *invoker)
{
    SCOPED_FREE char **environment = invoker_environment(invoker);
    SCOPED_FREE char *path = path_search(argv[0], invoker);
    invoker_enter_files(invoker);
    SCOPED_FD int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    invoker_leave_files(invoker);
    bool wrapped = false;
    TRY(check_file(fd, argv[0], &wrapped));
    if (rts_flags_ask_for_statistics(argv))
        return already_asked("its arguments");
    if (rts_flags_text_asks_for_statistics(getenv("GHCRTS") ?: invoker_variable(environment, "GHCRTS") ?: ""))
        return already_asked("GHCRTS");

    SCOPED_VEC argument_list arguments = {0};
    SCOPED_BUFFER struct buffer output = {0};
    int exit_status = 0;
    rts_flags_insert(argv, "--info", &arguments);
    TRY(error_prefix(confined_run(arguments.items, invoker, &output, &exit_status), "it could not be tried safely"));
    return judge_answer((const char *)output.bytes, exit_status, wrapped);
}
