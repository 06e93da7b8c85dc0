/* Whether this kernel and this user can record, found out before anything starts. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stddef.h>

struct needed_capability {
    const char *name, *purpose;
    int number;
    bool essential; /* without it nothing can be recorded */
};

extern const struct needed_capability preflight_capabilities[];
extern const size_t preflight_capability_count;

/* Whether ghcprof has it, or one that stands in for it. */
bool preflight_has_or_replaces(const struct needed_capability *needed);
/* kernel.perf_event_paranoid */
long preflight_paranoid_level(void);

/* Judges a kernel by uname's release and version strings. Distributions hide the patch level in the latter. */
MUST_CHECK struct error *preflight_judge_kernel(const char *release, const char *version, bool allow_unsafe);
MUST_CHECK struct error *preflight_check_kernel(bool allow_unsafe);
/* `what` says in the error what needs them, such as "-a". */
MUST_CHECK struct error *preflight_check_privileges(const char *what);
/* Capabilities are not the whole story: a container's seccomp filter or a user namespace can still refuse. */
MUST_CHECK struct error *preflight_try_bpf(void);
MUST_CHECK struct error *preflight_try_timer(void);
/* Whether the kernel's lockdown keeps BPF from reading memory. */
bool preflight_is_locked_down(void);
/* The error for an errno of perf_event_open. Debian's kernels refuse more than others. */
MUST_CHECK struct error *preflight_explain_perf_refusal(int cause);
