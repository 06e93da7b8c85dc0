#include "userspace/sources/ptrace/setuid.h"

#include "userspace/system/privileges.h"
#include "userspace/system/proc.h"

#include <elf.h>
#include <limits.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>

enum {
    PAGE_BYTES = 4096,
    CODE_SEGMENT_OF_64_BITS = 0x33,
};

static uint64_t auxiliary_value(const struct buffer *vector, uint64_t type)
{
    const Elf64_auxv_t *entries = (const Elf64_auxv_t *)vector->bytes;
    for (size_t i = 0; i < vector->length / sizeof(*entries); i++)
        if (entries[i].a_type == type)
            return entries[i].a_un.a_val;
    return 0;
}

/* The runtime address of a `syscall` instruction in the vDSO, or 0. */
static uint64_t find_system_call(pid_t pid, uint64_t vdso)
{
    uint8_t page[PAGE_BYTES];
    for (uint64_t at = vdso; vdso && at < vdso + 2 * PAGE_BYTES && proc_read_memory(pid, at, sizeof(page), page);
         at += sizeof(page)) {
        const uint8_t *found = memmem(page, sizeof(page), "\x0f\x05", 2);
        if (found)
            return at + (uint64_t)(found - page);
    }
    return 0;
}

/* Not so for a script, or a file that was given by its descriptor. The path ends the stack, near the end of a page. */
static bool path_leads_to(pid_t pid, uint64_t path_address, const struct stat *executable)
{
    char path[PATH_MAX] = "";
    struct stat status;
    if (!proc_read_memory(pid, path_address, PAGE_BYTES - 1 - path_address % PAGE_BYTES, path))
        return false;
    SCOPED_FREE char *ours = xasprintf("/proc/%d/%s/%s", pid, *path == '/' ? "root" : "cwd", path);
    return !stat(ours, &status) && status.st_dev == executable->st_dev && status.st_ino == executable->st_ino;
}

bool setuid_restore(const struct hold *hold)
{
    if (privileges_has(CAP_SYS_PTRACE) && !privileges_are_borrowed())
        return true;
    SCOPED_FREE char *link = xasprintf("/proc/%d/exe", hold->pid);
    struct stat executable;
    if (stat(link, &executable))
        return false;
    if (!(executable.st_mode & (S_ISUID | S_ISGID)) && getxattr(link, "security.capability", NULL, 0) <= 0)
        return true;
    SCOPED_BUFFER struct buffer vector = {0};
    proc_read(hold->pid, "auxv", PAGE_BYTES, &vector);
    struct user_regs_struct registers = hold->registers;
    uint64_t argument_count;
    registers.rax = SYS_execve;
    registers.rip = find_system_call(hold->pid, auxiliary_value(&vector, AT_SYSINFO_EHDR));
    registers.rdi = auxiliary_value(&vector, AT_EXECFN);
    if (registers.cs != CODE_SEGMENT_OF_64_BITS || !registers.rip ||
        !path_leads_to(hold->pid, registers.rdi, &executable) ||
        !proc_read_memory(hold->pid, registers.rsp, sizeof(argument_count), &argument_count))
        return false;
    registers.rsi = registers.rsp + sizeof(uint64_t);
    registers.rdx = registers.rsi + (argument_count + 1) * sizeof(uint64_t);
    return !ptrace(PTRACE_SETREGS, hold->tid, 0, &registers);
}
