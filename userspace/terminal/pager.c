#include "userspace/terminal/pager.h"

#include "userspace/system/child.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    SHELL_NOT_FOUND = 127
};

static int read_from(void *fd)
{
    return dup2(*(const int *)fd, STDIN_FILENO) < 0 ? errno : 0;
}

static bool page(const char *text, size_t length, const struct invoker *invoker)
{
    /* The shell reads the invoker's own PAGER. With -F, less leaves at once if the text fits the screen. */
    static char *const command[] = {"/bin/sh", "-c", "export LESS=\"${LESS-FRX}\"; eval \"${PAGER:-less 2>/dev/null}\"",
                                    NULL};
    SCOPED_FD int fd = memfd_create("text", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, text, length, 0) != (ssize_t)length)
        return false;
    /* Ctrl-C is the pager's to handle. */
    sigset_t keys, previous;
    sigemptyset(&keys);
    sigaddset(&keys, SIGINT);
    sigprocmask(SIG_BLOCK, &keys, &previous);
    struct child child = {0};
    SCOPED_ERROR struct error *error =
        child_fork_with_hook(command, invoker, &previous, (struct child_hook){read_from, &fd}, &child)
            ?: child_release(&child);
    return child.pid && child_wait(&child) != SHELL_NOT_FOUND && !error;
}

struct error *pager_show(const char *text, size_t length, const struct invoker *invoker)
{
    if (isatty(STDOUT_FILENO) && page(text, length, invoker))
        return NULL;
    return fwrite(text, 1, length, stdout) != length || fflush(stdout) ? error_from_errno(errno, "cannot write") : NULL;
}
