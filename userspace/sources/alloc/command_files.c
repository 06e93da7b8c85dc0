#include "userspace/sources/alloc/command_files.h"

#include "userspace/source/open.h"
#include "userspace/system/path_search.h"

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

void command_files_open(char *const *command, command_files *files)
{
    SCOPED(invoker_deinit) struct invoker invoker;
    invoker_init(&invoker);
    SCOPED_FREE char *program = path_search(command[0], &invoker);
    invoker_enter_files(&invoker);
    for (size_t i = 0; i < MAX_WORDS && command[i]; i++) {
        const char *word = command[i];
        const char *path = strchr(word, '/') ? word : i ? NULL : program;
        int fd = path ? open_executable(path) : -1;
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
