#include "userspace/tools/doctor/machine.h"

#include "symbolize/symbolizer.h"
#include "userspace/sources/bpf/preflight.h"
#include "userspace/system/privileges.h"
#include "userspace/system/proc.h"
#include "userspace/tools/doctor/finding.h"

#include <bpf/bpf.h>
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <sys/utsname.h>

enum {
    DEFAULT_RATE_HZ = 997
};

/* Destroys `error`. */
static bool report(FILE *out, struct error *error, const char *success)
{
    doctor_print_finding(out, error ? SEVERITY_PROBLEM : SEVERITY_OK, "%s", error ? error->message : success);
    bool passed = !error;
    error_destroy(error);
    return passed;
}

static bool check_kernel(FILE *out)
{
    struct utsname system;
    uname(&system);
    SCOPED_FREE char *success = xasprintf("Linux %s, with BTF", system.release);
    bool usable = report(out, preflight_check_kernel(false), success);
    SCOPED_BUFFER struct buffer lockdown = {0};
    if (proc_read_path("/sys/kernel/security/lockdown", 256, &lockdown) &&
        strstr((const char *)lockdown.bytes, "[confidentiality]")) {
        doctor_print_finding(out, SEVERITY_PROBLEM,
                             "the kernel's lockdown keeps BPF from reading memory; boot with lockdown=integrity");
        return false;
    }
    return usable;
}

static bool check_capabilities(FILE *out)
{
    bool all = true, enough = true;
    for (size_t i = 0; i < preflight_capability_count; i++) {
        const struct needed_capability *needed = &preflight_capabilities[i];
        bool for_other_users = needed->number == CAP_SYS_PTRACE || needed->number == CAP_DAC_READ_SEARCH;
        if (preflight_has_or_replaces(needed) || (for_other_users && privileges_are_borrowed()))
            continue;
        doctor_print_finding(out, needed->essential ? SEVERITY_PROBLEM : SEVERITY_LIMITED,
                             "%s is missing: needed for %s", needed->name, needed->purpose);
        all = false;
        enough &= !needed->essential;
    }
    if (privileges_are_borrowed())
        doctor_print_finding(out, SEVERITY_LIMITED,
                             "the capabilities come from ghcprof's file, and serve only for your own processes");
    else if (all)
        doctor_print_finding(out, SEVERITY_OK, "this user has every capability that ghcprof uses");
    return enough;
}

/* Capabilities are not the whole story: a container's seccomp profile or a user namespace can still refuse. */
static struct error *try_bpf(void)
{
    const struct bpf_insn return_zero[] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}};
    SCOPED_FD int program = bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, "doctor", "GPL", return_zero, 2, NULL);
    if (program < 0)
        return error_from_errno(-program,
                                "cannot load a BPF program (a container must be privileged, or record from its host)");
    SCOPED_FD int ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "doctor", 0, 0, (uint32_t)getpagesize(), NULL);
    return ring < 0 ? error_from_errno(-ring, "cannot create a BPF ring buffer") : NULL;
}

static struct error *try_timer(void)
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

static struct error *try_sandbox(void)
{
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(&(struct symbolizer_options){0}, &symbolizer));
    SCOPED_FD int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    uint32_t file;
    struct file_info info;
    return symbolizer_open(symbolizer, fd, "ghcprof", -1, &file, &info);
}

static void check_extras(FILE *out)
{
    long rate = proc_read_number("/proc/sys/kernel/perf_event_max_sample_rate", DEFAULT_RATE_HZ);
    if (rate < 2L * DEFAULT_RATE_HZ)
        doctor_print_finding(out, SEVERITY_LIMITED,
                             "kernel.perf_event_max_sample_rate is %ld: faster sampling is throttled", rate);
    if (privileges_are_borrowed() && !privileges_has(CAP_SYS_PTRACE) && proc_yama_scope() > 0)
        doctor_print_finding(
            out, SEVERITY_LIMITED,
            "CAP_SYS_PTRACE is missing: under Yama, needed for -e wall and alloc on a running process");
    if (access("/sys/bus/event_source/devices/uprobe", F_OK))
        doctor_print_finding(out, SEVERITY_LIMITED, "the kernel has no uprobes: needed for -e alloc and --count");
}

static bool timer_needs_admin(void)
{
    return preflight_paranoid_level() > 2;
}

static void print_shell_word(const char *word, FILE *out)
{
    bool plain = true;
    for (const char *at = word; *at; at++)
        plain &= isalnum((unsigned char)*at) || strchr("/._-+", *at);
    fputs(plain ? "" : "'", out);
    for (; *word; word++) {
        fputs(*word == '\'' ? "'\\'" : "", out);
        fputc(*word, out);
    }
    fputs(plain ? "" : "'", out);
}

/* The least with which `record` works here. */
static void print_remedy(FILE *out)
{
    SCOPED_FREE char *program = proc_read_link(getpid(), "exe");
    fprintf(out,
            "Run ghcprof with sudo. Or let everyone who can run it sample their own processes:\n  sudo setcap "
            "cap_bpf,cap_perfmon%s+ep ",
            timer_needs_admin() ? ",cap_sys_admin" : "");
    print_shell_word(program, out);
    fputc('\n', out);
}

bool doctor_check_machine(FILE *out)
{
    fputs("This machine\n", out);
    bool usable = check_kernel(out), privileged = check_capabilities(out);
    if (privileged) {
        privileges_raise();
        struct error *refusal = try_bpf();
        privileges_lower();
        usable &= report(out, refusal, "BPF programs load");
        usable &= report(out, try_timer(), "the sampling timer opens");
    }
    usable &= report(out, try_sandbox(), "the symbolizer's sandbox works");
    check_extras(out);
    fputs(usable && privileged ? "ghcprof can record here.\n" : "ghcprof cannot record here as this user.\n", out);
    if (!privileged || (!usable && timer_needs_admin() && !privileges_has(CAP_SYS_ADMIN)))
        print_remedy(out);
    return usable && privileged;
}
