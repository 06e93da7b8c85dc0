#include "userspace/system/path_search.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

static char *search(char *folders, const char *word)
{
    for (const char *folder; (folder = strsep(&folders, ":"));) {
        SCOPED_FREE char *path = xasprintf("%s%s%s", folder, *folder ? "/" : "", word);
        struct stat status;
        if (!stat(path, &status) && S_ISREG(status.st_mode) && !faccessat(AT_FDCWD, path, X_OK, AT_EACCESS))
            return TAKE_POINTER(path);
    }
    errno = ENOENT;
    return NULL;
}

char *path_search(const char *word, const struct invoker *invoker)
{
    SCOPED_FREE char **environment = invoker_environment(invoker);
    /* Without a PATH, execvp tries these two. */
    SCOPED_FREE char *folders =
        xstrdup(strchr(word, '/') ? "" : invoker_variable(environment, "PATH") ?: "/bin:/usr/bin");
    invoker_enter_files(invoker);
    char *path = search(folders, word);
    invoker_leave_files(invoker);
    return path;
}
