#include "symbolize/debug_search.h"

#include <dlfcn.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

/* libdebuginfod brings in all of libcurl, so it is loaded only when asked for. */
struct debuginfod {
    void *client;
    int (*find)(void *client, const unsigned char *build_id, int build_id_bytes, char **path);
    void (*end)(void *client);
    bool warned;
};

struct debug_search {
    VEC(char *) directories;
    struct debuginfod debuginfod;
    struct warnings warnings;
};

struct debug_trial {
    const struct debug_query *query;
    debug_offer *offer;
    void *context;
    VEC(struct stat) seen;
    bool done;
};

static struct error *start_debuginfod(struct debuginfod *debuginfod)
{
    const char *urls = getenv("DEBUGINFOD_URLS");
    if (!urls || !*urls)
        return error_create(ERROR_USAGE,
                            "no debuginfod server is set (sudo clears DEBUGINFOD_URLS); use --debuginfod=URL");
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    if (!library)
        return error_create(ERROR_FAILURE, "--debuginfod needs the package libdebuginfod1: %s", dlerror());
    void *(*begin)(void) = dlsym(library, "debuginfod_begin");
    debuginfod->find = dlsym(library, "debuginfod_find_debuginfo");
    debuginfod->end = dlsym(library, "debuginfod_end");
    debuginfod->client = begin && debuginfod->find && debuginfod->end ? begin() : NULL;
    return debuginfod->client ? NULL : error_create(ERROR_FAILURE, "cannot start the debuginfod client");
}

struct error *debug_search_create(const struct symbolizer_options *options, struct debug_search **result)
{
    struct debug_search *search = *result = xcalloc(1, sizeof(*search));
    search->warnings = options->warnings;
    for (size_t i = 0; i < options->debug_dir_count; i++)
        VEC_PUSH(&search->directories, xstrdup(options->debug_dirs[i]));
    return options->debuginfod ? start_debuginfod(&search->debuginfod) : NULL;
}

void debug_search_destroy(struct debug_search *search)
{
    if (!search)
        return;
    if (search->debuginfod.client)
        search->debuginfod.end(search->debuginfod.client);
    VEC_FOR_EACH (directory, &search->directories)
        free(*directory);
    free(search->directories.items);
    free(search);
}

/* An O_PATH descriptor: getting one neither waits on a FIFO nor starts a device. */
static int locate(int root_fd, const char *path)
{
    if (root_fd < 0)
        return open(path, O_PATH | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

int debug_search_open(int root_fd, const char *path)
{
    SCOPED_FD int located = locate(root_fd, path);
    struct stat status;
    if (located < 0 || fstat(located, &status))
        return -1;
    /* The size also rules out the files of /proc, some of which block or lose data when read. */
    if (!S_ISREG(status.st_mode) || status.st_size < (off_t)sizeof(Elf64_Ehdr)) {
        errno = ENOEXEC;
        return -1;
    }
    SCOPED_FREE char *same_file = xasprintf("/proc/self/fd/%d", located);
    return open(same_file, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static bool is_new(struct debug_trial *run, const struct stat *status)
{
    VEC_FOR_EACH (seen, &run->seen)
        if (seen->st_dev == status->st_dev && seen->st_ino == status->st_ino)
            return false;
    VEC_PUSH(&run->seen, *status);
    return true;
}

PRINTF_LIKE(3) static void try_path(struct debug_trial *run, int root_fd, const char *format, ...)
{
    if (run->done)
        return;
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *path = xvasprintf(format, arguments);
    va_end(arguments);
    SCOPED_FD int fd = debug_search_open(root_fd, path);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) || !is_new(run, &status))
        return;
    run->done = run->offer(run->context, fd, path);
    if (run->done)
        take_fd(&fd);
}

/* The file's place in its root, split into parts. */
struct path_parts {
    const char *directory, *name;
    const char *link; /* NULL unless it is a plain file name */
};

/* A tree laid out as /usr/lib/debug is. */
static void try_tree(struct debug_trial *run, int root_fd, const char *tree, const struct path_parts *place)
{
    const char *id = run->query->build_id;
    if (strlen(id) > 2)
        try_path(run, root_fd, "%s/.build-id/%.2s/%s.debug", tree, id, id + 2);
    if (place->link && !strstr(place->directory, "/.."))
        try_path(run, root_fd, "%s/%s/%s", tree, place->directory, place->link);
}

static void try_users_directory(struct debug_trial *run, const char *directory, const struct path_parts *place)
{
    try_tree(run, -1, directory, place);
    if (place->link)
        try_path(run, -1, "%s/%s", directory, place->link);
    try_path(run, -1, "%s/%s.debug", directory, place->name);
    try_path(run, -1, "%s/%s", directory, place->name);
}

static void try_debuginfod(struct debug_search *search, struct debug_trial *run)
{
    struct debuginfod *debuginfod = &search->debuginfod;
    if (run->done || !debuginfod->client || !*run->query->build_id)
        return;
    SCOPED_FREE char *path = NULL;
    int fd = debuginfod->find(debuginfod->client, (const unsigned char *)run->query->build_id, 0, &path);
    if (fd >= 0) {
        close(fd);
        try_path(run, -1, "%s", path);
    } else if (fd != -ENOENT && !debuginfod->warned) {
        debuginfod->warned = true;
        warnings_add(&search->warnings, "debuginfod failed: %s; check the server's address", strerror(-fd));
    }
}

void debug_search_run(struct debug_search *search, const struct debug_query *query, debug_offer *offer, void *context)
{
    struct debug_trial run = {.query = query, .offer = offer, .context = context};
    struct stat itself;
    if (!fstat(query->fd, &itself))
        VEC_PUSH(&run.seen, itself);

    const char *slash = strrchr(query->path, '/');
    SCOPED_FREE char *directory = slash ? xstrndup(query->path, (size_t)(slash - query->path)) : xstrdup(".");
    struct path_parts place = {.directory = directory,
                               .name = slash ? slash + 1 : query->path,
                               .link = *query->link && !strchr(query->link, '/') ? query->link : NULL};
    VEC_FOR_EACH (users, &search->directories)
        try_users_directory(&run, *users, &place);
    if (place.link) {
        try_path(&run, query->root_fd, "%s/%s", directory, place.link);
        try_path(&run, query->root_fd, "%s/.debug/%s", directory, place.link);
    }
    if (query->root_fd >= 0)
        try_tree(&run, query->root_fd, SYSTEM_DEBUG_DIR, &place);
    try_tree(&run, -1, SYSTEM_DEBUG_DIR, &place);
    try_debuginfod(search, &run);
    free(run.seen.items);
}
