#include "userspace/tools/doctor/target.h"

#include "base/text.h"
#include "symbolize/debug_search.h"
#include "userspace/process/space.h"
#include "userspace/system/privileges.h"
#include "userspace/system/proc.h"
#include "userspace/tools/doctor/advice.h"
#include "userspace/tools/doctor/finding.h"

#include <errno.h>

static bool print_runtime(const struct rts_info *rts, FILE *out)
{
    doctor_print_finding(out, SEVERITY_OK, "the runtime of GHC %s, way %s",
                         *rts->version ? rts->version : "(unknown version)", *rts->way ? rts->way : "unknown");
    if (rts->tables_apart) {
        SCOPED_ERROR struct error *refusal = rts_info_check(rts, "it");
        doctor_print_finding(out, SEVERITY_PROBLEM, "%s", refusal->message);
        return false;
    }
    if (!rts->layout_confirmed) {
        doctor_print_finding(out, SEVERITY_PROBLEM,
                             "ghcprof does not know this runtime's layout, and will not guess at its "
                             "stacks; use a newer ghcprof, or GHC 8.10 to 9.10");
        return false;
    }
    doctor_print_finding(out, SEVERITY_OK, "its layout is confirmed from its code");
    if (!rts->layout.tso_label)
        doctor_print_finding(out, SEVERITY_LIMITED, "its threads keep no labels: those need GHC 9.6");
    return true;
}

static void survey_file(struct survey *survey, struct symbolizer *symbolizer, uint32_t file, const char *path,
                        const struct file_info *info, FILE *out)
{
    SCOPED_ERROR struct error *error = survey_add_file(survey, symbolizer, file, path, info);
    const char *debug_path = symbolizer_debug_path(symbolizer, file);
    if (error)
        doctor_print_finding(out, SEVERITY_LIMITED, "%s", error->message);
    else if (debug_path)
        doctor_print_finding(out, SEVERITY_OK, "%s has debug data in %s", basename(path), debug_path);
}

static void print_survey(struct survey *survey, FILE *out)
{
    fputc('\n', out);
    survey_print(survey, out);
    doctor_print_advice(survey, out);
}

struct error *doctor_check_file(const char *path, const struct symbolizer_options *options, FILE *out, bool *usable)
{
    SCOPED_FREE char *shown = text_clean(xstrdup(path));
    SCOPED_FREE char *real_path = realpath(path, NULL);
    SCOPED_FD int fd = real_path ? debug_search_open(-1, real_path) : -1;
    if (fd < 0)
        return errno == ENOEXEC
                   ? error_create(ERROR_DAMAGED, "%s is not an ELF file; give an executable or a shared library", shown)
                   : error_from_errno(errno, "cannot open %s", shown);
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(options, &symbolizer));
    uint32_t file;
    struct file_info info;
    SCOPED_ERROR struct error *unreadable = symbolizer_open(symbolizer, fd, real_path, -1, &file, &info);
    if (unreadable)
        return error_create(unreadable->code, "%s; for a wrapper script, start it and use -p PID", unreadable->message);

    fprintf(out, "%s\n", shown);
    *usable = info.haskell;
    if (!info.haskell) {
        doctor_print_finding(out, SEVERITY_PROBLEM, "it holds no GHC runtime and links no Haskell library");
        return NULL;
    }
    if (info.rts.present)
        *usable = print_runtime(&info.rts, out);
    else
        doctor_print_finding(out, SEVERITY_OK,
                             "Haskell code; its runtime and dependencies are in other files, which -p PID covers");
    SCOPED(survey_deinit) struct survey survey = {0};
    survey_file(&survey, symbolizer, file, real_path, &info, out);
    print_survey(&survey, out);
    return NULL;
}

static void survey_space(struct space *space, FILE *out)
{
    SCOPED(survey_deinit) struct survey survey = {0};
    SCOPED_MAP struct map seen = {0};
    size_t unreachable = 0;
    VEC_FOR_EACH (mapping, &space->mappings) {
        struct mapped_file *file = mapping->file;
        bool fresh = false;
        unreachable += !file && !mapping->anonymous;
        if (file)
            map_upsert(&seen, file->serial, &fresh);
        if (fresh && file_table_read(space->files, file))
            survey_file(&survey, file_table_symbolizer(space->files), file->handle, file->path, &file->info, out);
    }
    if (unreachable)
        doctor_print_finding(out, SEVERITY_LIMITED,
                             "%zu of its files cannot be opened, and get no names; run with sudo", unreachable);
    print_survey(&survey, out);
}

struct error *doctor_check_process(pid_t pid, const struct symbolizer_options *options, FILE *out, bool *usable)
{
    struct proc_status status;
    if (!proc_read_status(pid, &status))
        return error_create(ERROR_FAILURE, "there is no process %d", pid);
    TRY(privileges_check_process(pid));
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(options, &symbolizer));
    SCOPED(file_table_destroy_scoped) struct file_table *files = file_table_create(symbolizer, &options->warnings);
    SCOPED(space_deinit) struct space space = {0};
    space_init(&space, status.pid, files);
    if (!space_scan(&space))
        return error_from_errno(errno, "cannot read the mappings of process %d (try sudo)", pid);

    fprintf(out, "\nProcess %d (%s)\n", status.pid, text_clean(status.name));
    struct runtime runtime = space_find_runtime(&space, true);
    *usable = runtime.file && print_runtime(&runtime.file->info.rts, out);
    if (runtime.file)
        survey_space(&space, out);
    else
        doctor_print_finding(out, SEVERITY_PROBLEM,
                             "no GHC runtime is in its files; if it is a wrapper, give its child's PID");
    return NULL;
}
