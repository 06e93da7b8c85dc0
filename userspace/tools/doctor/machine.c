#include "userspace/tools/doctor/machine.h"

#include "symbolize/symbolizer.h"
#include "userspace/sources/bpf/preflight.h"
#include "userspace/sources/ptrace/tracer.h"
#include "userspace/system/privileges.h"
#include "userspace/system/proc.h"
#include "userspace/tools/doctor/finding.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/utsname.h>

enum {
    DEFAULT_RATE_HZ = 997
};

/* Destroys `error`. `failure` is how grave that would be. */
static bool report(FILE *out, struct error *error, enum severity failure, const char *success)
{
    doctor_print_finding(out, error ? failure : SEVERITY_OK, "%s", error ? error->message : success);
    bool passed = !error;
    error_destroy(error);
    return passed;
}

static bool check_kernel(FILE *out, enum severity failure)
{
    struct utsname system;
    uname(&system);
    SCOPED_FREE char *success = xasprintf("Linux %s, with BTF", system.release);
    bool usable = report(out, preflight_check_kernel(false), failure, success);
    if (preflight_is_locked_down()) {
        doctor_print_finding(out, failure,
                             "the kernel's lockdown keeps BPF from reading memory; boot with lockdown=integrity");
        return false;
    }
    return usable;
}

static bool check_capabilities(FILE *out, enum severity failure)
{
    bool all = true, enough = true;
    for (size_t i = 0; i < preflight_capability_count; i++) {
        const struct needed_capability *needed = &preflight_capabilities[i];
        bool for_other_users = needed->number == CAP_SYS_PTRACE || needed->number == CAP_DAC_READ_SEARCH;
        if (preflight_has_or_replaces(needed) || (for_other_users && privileges_are_borrowed()))
            continue;
        doctor_print_finding(out, needed->essential ? failure : SEVERITY_LIMITED, "%s is missing: needed for %s",
                             needed->name, needed->purpose);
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

/* The least with which BPF works here. */
static void print_remedy(FILE *out)
{
    SCOPED_FREE char *program = proc_read_link(getpid(), "exe");
    fprintf(
        out,
        "For BPF, run ghcprof with sudo. Or let everyone who can run it use BPF on their own processes:\n  sudo setcap "
        "cap_bpf,cap_perfmon%s+ep ",
        timer_needs_admin() ? ",cap_sys_admin" : "");
    print_shell_word(program, out);
    fputc('\n', out);
}

static void report_ptrace(FILE *out, struct error *obstacle, bool bpf_works)
{
    bool works = report(out, obstacle, bpf_works ? SEVERITY_LIMITED : SEVERITY_PROBLEM,
                        "ptrace is allowed, so commands can be sampled without root");
    if (works && !bpf_works && proc_yama_scope() == 1 && !privileges_has(CAP_SYS_PTRACE))
        doctor_print_finding(out, SEVERITY_LIMITED,
                             "kernel.yama.ptrace_scope is 1: -p needs sudo, or that sysctl at 0; a command does not");
}

bool doctor_check_machine(FILE *out)
{
    fputs("This machine\n", out);
    struct error *ptrace_obstacle = tracer_check(&(struct target){0});
    bool ptrace_works = !ptrace_obstacle;
    enum severity without_bpf = ptrace_works ? SEVERITY_LIMITED : SEVERITY_PROBLEM;
    bool bpf_works = check_kernel(out, without_bpf), privileged = check_capabilities(out, without_bpf);
    bpf_works &= privileged;
    if (privileged) {
        bpf_works &= report(out, preflight_try_bpf(), without_bpf, "BPF programs load");
        bpf_works &= report(out, preflight_try_timer(), without_bpf, "the sampling timer opens");
    }
    report_ptrace(out, ptrace_obstacle, bpf_works);
    bool usable =
        report(out, try_sandbox(), SEVERITY_PROBLEM, "the symbolizer's sandbox works") && (bpf_works || ptrace_works);
    if (privileged)
        check_extras(out);
    fputs(!usable     ? "ghcprof cannot record here as this user.\n"
          : bpf_works ? "ghcprof can record here.\n"
                      : "ghcprof can record your own commands and processes here, with ptrace.\n"
                        "BPF costs less, and adds kernel frames, -a, --cgroup, --count and the daemon.\n",
          out);
    if (!privileged || (!bpf_works && timer_needs_admin() && !privileges_has(CAP_SYS_ADMIN)))
        print_remedy(out);
    return usable;
}
