#include "userspace/sources/alloc/command_files.h"

#include "userspace/source/open.h"
#include "userspace/system/invoker.h"

#include <sys/stat.h>

enum {
    MAX_WORDS = 16
};

static int open_executable(const char *path)
{
    struct stat status;
    SCOPED_FD int fd = source_open_regular(".", OPEN_ANYWHERE, path);
    return fd >= 0 && !fstat(fd, &status) && status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH) ? take_fd(&fd) : -1;
}

static const char *search_path(char *const *environment)
{
    for (; environment && *environment; environment++)
        if (!strncmp(*environment, "PATH=", 5))
            return *environment + 5;
    return getenv("PATH") ?: "/usr/bin:/bin";
}

static int open_in_path(const char *directories, const char *name)
{
    SCOPED_FREE char *copy = xstrdup(directories);
    char *rest = copy;
    int fd = -1;
    for (const char *directory; fd < 0 && (directory = strsep(&rest, ":"));) {
        SCOPED_FREE char *path = xasprintf("%s/%s", *directory ? directory : ".", name);
        fd = open_executable(path);
    }
    return fd;
}

void command_files_open(char *const *command, command_files *files)
{
    SCOPED(invoker_deinit) struct invoker invoker;
    invoker_init(&invoker);
    SCOPED_FREE char **environment = invoker_environment(&invoker);
    invoker_enter_files(&invoker);
    for (size_t i = 0; i < MAX_WORDS && command[i]; i++) {
        const char *word = command[i];
        int fd = strchr(word, '/') ? open_executable(word) : i ? -1 : open_in_path(search_path(environment), word);
        if (fd >= 0)
            VEC_PUSH(files, (struct command_file){fd, word});
    }
    invoker_leave_files(&invoker);
}

void command_files_deinit(command_files *files)
{
    VEC_FOR_EACH (file, files)
        close(file->fd);
    VEC_DEINIT(files);
}
