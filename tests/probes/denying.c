/* usage: denying CALL,... COMMAND...
 * Execs COMMAND under a seccomp filter that fails these system calls with EPERM, as a container's does. */
#include <errno.h>
#include <seccomp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    /* Root may do without no_new_privs, which would switch setuid programs off. */
    int failed = argc < 3 || seccomp_attr_set(filter, SCMP_FLTATR_CTL_NNP, geteuid() != 0);
    for (const char *call; !failed && (call = strsep(&argv[1], ","));)
        failed = seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), seccomp_syscall_resolve_name(call), 0);
    if (!failed && !seccomp_load(filter))
        execvp(argv[2], argv + 2);
    perror("denying");
    return 125;
}
