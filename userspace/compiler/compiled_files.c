#include "userspace/compiler/compiled_files.h"

#include "userspace/source/source.h"
#include "userspace/system/units.h"

#include <sys/stat.h>
#include <time.h>

enum {
    CHECK_INTERVAL_MS = 200 /* ghci compiles the same file again after each edit */
};

static uint64_t nanoseconds(struct timespec time)
{
    return (uint64_t)time.tv_sec * NS_PER_SECOND + (uint64_t)time.tv_nsec;
}

static void forget(struct compiled_file *file)
{
    free(file->path);
    free(file->found_path);
    declarations_deinit(&file->declarations);
    *file = (struct compiled_file){0};
}

static void load(struct compiled_file *file, const struct invoker *invoker, const struct process *process)
{
    const struct process_details *details = process->details;
    /* A relative path would also be tried in our own directory, where it could be another file. */
    SCOPED_FREE char *whole =
        *file->path == '/' ? xstrdup(file->path) : xasprintf("%s/%s", details->directory, file->path);
    /* Only the process's own root has its mounts, but that goes when the process does. */
    SCOPED_FREE char *own_root = xasprintf("/proc/%d/root", process->pid);
    struct source_origin origin = {.root = access(own_root, F_OK) ? process->runtime.file->root : own_root,
                                   .owner = details->uid};
    SCOPED(source_file_deinit) struct source_file source = {0};
    SCOPED_ERROR struct error *error =
        source_read(&(struct source_file_options){.invoker = invoker}, &origin, whole, &source);
    if (error)
        return;
    declarations_init(&file->declarations, &source.text);
    file->found_path = TAKE_POINTER(source.path);
    file->modified_ns = source.modified_ns;
}

static bool is_as_it_was_read(const struct compiled_file *file)
{
    struct stat status;
    return file->found_path && (stat(file->found_path, &status) || nanoseconds(status.st_mtim) == file->modified_ns);
}

static bool changed_since(const struct compiled_file *file, uint64_t time_ns)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    uint64_t age_ns = nanoseconds(now) - file->modified_ns;
    return age_ns < monotonic_ns() - time_ns;
}

const struct declarations *compiled_files_get(struct compiled_files *files, const struct invoker *invoker,
                                              const struct process *process, const char *path, uint64_t time_ns)
{
    if (!process->details || !process->runtime.file)
        return NULL;
    struct compiled_file *file = NULL;
    for (size_t i = 0; i < KEPT_COMPILED_FILES && !file; i++)
        if (files->items[i].path && !strcmp(files->items[i].path, path))
            file = &files->items[i];
    file = file ?: &files->items[files->next++ % KEPT_COMPILED_FILES];
    bool is_another = !file->path || strcmp(file->path, path) != 0;
    if (is_another || time_ns > file->checked_ns + CHECK_INTERVAL_MS * NS_PER_MS) {
        if (is_another || !is_as_it_was_read(file)) {
            forget(file);
            file->path = xstrdup(path);
            load(file, invoker, process);
        }
        file->checked_ns = time_ns;
    }
    return file->found_path && !changed_since(file, time_ns) ? &file->declarations : NULL;
}

void compiled_files_deinit(struct compiled_files *files)
{
    for (size_t i = 0; i < KEPT_COMPILED_FILES; i++)
        forget(&files->items[i]);
}
