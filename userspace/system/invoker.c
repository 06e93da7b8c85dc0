#include "userspace/system/invoker.h"

#include "userspace/system/privileges.h"
#include "userspace/system/proc.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

enum {
    MAX_GROUPS = 65536,
    MAX_ANCESTORS = 16,
    MAX_ENVIRONMENT_BYTES = 4 << 20
};

static bool id_from_environment(const char *variable, unsigned *id)
{
    const char *text = getenv(variable);
    char *end;
    if (!text || !*text)
        return false;
    *id = (unsigned)strtoul(text, &end, 10);
    return !*end;
}

void invoker_init(struct invoker *invoker)
{
    *invoker = (struct invoker){.uid = getuid(), .gid = getgid()};
    unsigned uid, gid;
    if (geteuid() || !id_from_environment("SUDO_UID", &uid) || !id_from_environment("SUDO_GID", &gid) || !uid)
        return;
    *invoker = (struct invoker){.through_sudo = true, .uid = uid, .gid = gid};
    const struct passwd *account = getpwuid(uid);
    int count = MAX_GROUPS;
    VEC_RESERVE(&invoker->groups, MAX_GROUPS);
    if (account && getgrouplist(account->pw_name, gid, invoker->groups.items, &count) >= 0)
        invoker->groups.count = (size_t)count;
}

void invoker_deinit(struct invoker *invoker)
{
    VEC_DEINIT(&invoker->groups);
}

/* The raw setgroups call changes this thread alone; the C library's changes them all. */
void invoker_enter_files(const struct invoker *invoker)
{
    if (!invoker->through_sudo)
        return;
    syscall(SYS_setgroups, invoker->groups.count, invoker->groups.items);
    setfsgid(invoker->gid);
    setfsuid(invoker->uid);
}

void invoker_leave_files(const struct invoker *invoker)
{
    if (!invoker->through_sudo)
        return;
    int saved_errno = errno;
    setfsuid(geteuid());
    setfsgid(getegid());
    syscall(SYS_setgroups, 0, NULL);
    errno = saved_errno;
}

static char **split_environment(const struct buffer *block)
{
    size_t count = 0;
    for (size_t i = 0; i < block->length; i++)
        count += !block->bytes[i];
    char **variables = xcalloc(1, (count + 1) * sizeof(char *) + block->length);
    char *next = memcpy(variables + count + 1, block->bytes, block->length);
    for (size_t i = 0; i < count; i++, next += strlen(next) + 1)
        variables[i] = next;
    return variables;
}

/*
 * For a file with capabilities the loader unsets LD_LIBRARY_PATH, TMPDIR and others, without which a command would run
 * differently or not at all. Their text is still where the kernel put it.
 */
static char **environment_before_loader(void)
{
    struct proc_stat stat;
    if (!proc_read_stat(getpid(), &stat) || stat.environment_start >= stat.environment_end)
        return NULL;
    return split_environment(&(struct buffer){.bytes = (uint8_t *)stat.environment_start,
                                              .length = stat.environment_end - stat.environment_start});
}

char **invoker_environment(const struct invoker *invoker)
{
    if (privileges_are_borrowed())
        return environment_before_loader();
    pid_t pid = getppid();
    for (int i = 0; invoker->through_sudo && pid > 1 && i < MAX_ANCESTORS; i++) {
        struct proc_status status;
        if (!proc_read_status(pid, &status))
            break;
        SCOPED_BUFFER struct buffer block = {0};
        if (!strncmp(status.name, "sudo", 4) && proc_read(pid, "environ", MAX_ENVIRONMENT_BYTES, &block) &&
            block.length)
            return split_environment(&block);
        pid = status.parent_pid;
    }
    return NULL;
}

const char *invoker_variable(char *const *environment, const char *name)
{
    size_t length = strlen(name);
    for (; environment && *environment; environment++)
        if (!strncmp(*environment, name, length) && (*environment)[length] == '=')
            return *environment + length + 1;
    return getenv(name);
}

int invoker_become(const struct invoker *invoker)
{
    if (!invoker->through_sudo)
        return privileges_drop_borrowed();
    if (setgroups(invoker->groups.count, invoker->groups.items) ||
        setresgid(invoker->gid, invoker->gid, invoker->gid) || setresuid(invoker->uid, invoker->uid, invoker->uid))
        return errno;
    return 0;
}
