#include "userspace/sources/bpf/preflight.h"

#include "base/buffer.h"
#include "base/memory.h"
#include "userspace/system/privileges.h"
#include "userspace/system/proc.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/utsname.h>

const struct needed_capability preflight_capabilities[] = {
    {"CAP_BPF", "loading the sampler", CAP_BPF, true},
    {"CAP_PERFMON", "the sampling timer, and reading the target's stack", CAP_PERFMON, true},
    {"CAP_SYS_PTRACE", "the mappings and memory of other users' processes", CAP_SYS_PTRACE, false},
    {"CAP_DAC_READ_SEARCH", "other users' executables and libraries", CAP_DAC_READ_SEARCH, false},
    {"CAP_CHECKPOINT_RESTORE", "libraries that were deleted or replaced", CAP_CHECKPOINT_RESTORE, false},
    {"CAP_SYS_ADMIN", "the probes of -e alloc and --count, and perf_event_paranoid above 2", CAP_SYS_ADMIN, false},
};
const size_t preflight_capability_count = ARRAY_LENGTH(preflight_capabilities);

bool preflight_has_or_replaces(const struct needed_capability *needed)
{
    /* Borrowed, CAP_SYS_ADMIN is on only for moments, and so cannot replace what is needed all along. */
    bool all_along = needed->number == CAP_BPF || needed->number == CAP_CHECKPOINT_RESTORE;
    bool admin_serves = needed->number == CAP_PERFMON || (all_along && !privileges_are_borrowed());
    return privileges_has(needed->number) || (admin_serves && privileges_has(CAP_SYS_ADMIN)) ||
           (needed->number == CAP_DAC_READ_SEARCH && privileges_has(CAP_DAC_OVERRIDE));
}

struct error *preflight_check_privileges(const char *what)
{
    SCOPED_BUFFER struct buffer missing = {0};
    for (size_t i = 0; i < preflight_capability_count; i++) {
        const struct needed_capability *needed = &preflight_capabilities[i];
        if (needed->essential && !preflight_has_or_replaces(needed))
            buffer_printf(&missing, "%s%s", missing.length ? " and " : "", needed->name);
    }
    if (!missing.length)
        return NULL;
    return error_create(ERROR_FAILURE, "%s needs root, or %s; run it with sudo ('ghcprof doctor' has details)", what,
                        (const char *)missing.bytes);
}

long preflight_paranoid_level(void)
{
    return proc_read_number("/proc/sys/kernel/perf_event_paranoid", 2);
}

struct error *preflight_explain_perf_refusal(int cause)
{
    long level = preflight_paranoid_level();
    if (cause == EACCES && level > 2 && !privileges_has(CAP_SYS_ADMIN))
        return error_create(ERROR_FAILURE,
                            "kernel.perf_event_paranoid is %ld, which allows sampling only with CAP_SYS_ADMIN; set it "
                            "to 2 with sysctl, or give ghcprof that capability",
                            level);
    return error_from_errno(cause, "cannot open a perf event ('ghcprof doctor' may say why)");
}

/* The upstream patch level: in "Debian 6.1.187-1" or "Ubuntu 6.2.0-39.40 6.2.16", else in the release itself. */
static unsigned long patch_level(const char *release, const char *version, unsigned long major, unsigned long minor)
{
    SCOPED_FREE char *series = xasprintf(" %lu.%lu.", major, minor);
    SCOPED_FREE char *text = xasprintf(" %s %s", release, version);
    unsigned long highest = 0;
    for (const char *at = text; (at = strstr(at, series)); at++)
        highest = MAX(highest, strtoul(at + strlen(series), NULL, 10));
    return highest;
}

struct error *preflight_judge_kernel(const char *release, const char *version, bool allow_unsafe)
{
    char *rest;
    unsigned long major = strtoul(release, &rest, 10), minor = *rest ? strtoul(rest + 1, NULL, 10) : 0;
    unsigned long series = major * 100 + minor, patch = patch_level(release, version, major, minor);
    if (allow_unsafe)
        return NULL;
    if (series < 515)
        return error_create(ERROR_FAILURE,
                            "Linux %s is too old: ghcprof needs 5.15 or later. If your distribution has backported "
                            "BPF, pass --allow-unsafe-kernel to try anyway",
                            release);
    /* With hardened user copy, reading user memory from an interrupt can take a lock that the CPU already holds. */
    if (series == 519 || series == 600 || (series == 601 && patch < 36) || series == 602 ||
        (series == 603 && patch < 10))
        return error_create(ERROR_FAILURE,
                            "Linux %lu.%lu.%lu can freeze when BPF reads user memory. Upgrade to 6.1.36, 6.3.10 or "
                            "later; if this kernel has the fix, or no hardened user copy, pass --allow-unsafe-kernel",
                            major, minor, patch);
    return NULL;
}

struct error *preflight_check_kernel(bool allow_unsafe)
{
    struct utsname system;
    uname(&system);
    SCOPED_BUFFER struct buffer version = {0};
    buffer_printf(&version, "%s ", system.version);
    proc_read_path("/proc/version_signature", 256, &version);
    TRY(preflight_judge_kernel(system.release, (const char *)version.bytes, allow_unsafe));
    if (access("/sys/kernel/btf/vmlinux", F_OK))
        return error_create(ERROR_FAILURE, "/sys/kernel/btf/vmlinux is missing: mount /sys, or use a kernel built with "
                                           "CONFIG_DEBUG_INFO_BTF");
    return NULL;
}

struct error *preflight_try_bpf(void)
{
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    privileges_raise();
    SCOPED_FD int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "trial", "GPL", return_zero, 2, NULL);
    SCOPED_FD int ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "trial", 0, 0, (uint32_t)getpagesize(), NULL);
    privileges_lower();
    if (program < 0)
        return error_from_errno(-program,
                                "cannot load a BPF program (a container must be privileged, or record from its host)");
    return ring < 0 ? error_from_errno(-ring, "cannot create a BPF ring buffer") : NULL;
}

struct error *preflight_try_timer(void)
{
    struct perf_event_attr timer = {.size = sizeof(timer),
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .sample_period = 1000000,
                                    .disabled = true};
    SCOPED_FD int event = privileges_open_perf_event(&timer, -1, MAX(sched_getcpu(), 0), 0);
    int cause = errno;
    if (event >= 0)
        return NULL;
    return error_from_errno(cause, "cannot open the sampling timer (kernel.perf_event_paranoid is %ld)",
                            preflight_paranoid_level());
}

bool preflight_is_locked_down(void)
{
    SCOPED_BUFFER struct buffer text = {0};
    return proc_read_path("/sys/kernel/security/lockdown", 256, &text) &&
           strstr((const char *)text.bytes, "[confidentiality]");
}
