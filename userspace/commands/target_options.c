#include "userspace/commands/target_options.h"

#include "base/text.h"
#include "userspace/commands/command.h"
#include "userspace/sources/bpf/programs.h"
#include "userspace/system/units.h"

#include <limits.h>

enum {
    OPTION_CGROUP = 0x1100,
    OPTION_SAMPLER,
    OPTION_STACK_BYTES,
    OPTION_OWN,
    OPTION_NO_CLOSURES,
    OPTION_NO_BUILD_TAGS,
    OPTION_ALLOW_UNSAFE_KERNEL
};

static struct error *add_pids(const char *list, pid_list *pids)
{
    SCOPED_FREE char *copy = xstrdup(list);
    char *rest = copy;
    /* Spaces too, for -p "$(pidof NAME)". */
    for (const char *word; (word = strsep(&rest, ", \n"));) {
        uint64_t pid;
        TRY(units_parse_count("-p", word, 1, INT_MAX, &pid));
        VEC_PUSH(pids, (pid_t)pid);
    }
    return NULL;
}

static error_t parse_target(int key, char *argument, struct argp_state *state)
{
    struct target *target = state->input;
    switch (key) {
    case 'p':
        command_check_option(state, add_pids(argument, &target->pids));
        return 0;
    case 'a':
        target->everything = true;
        return 0;
    case OPTION_CGROUP:
        target->cgroup = argument;
        return 0;
    case ARGP_KEY_ARG:
        target->command = &state->argv[state->next - 1];
        state->next = state->argc;
        return 0;
    case ARGP_KEY_END:
        if ((target->pids.count > 0) + target->everything + (target->cgroup != NULL) > 1)
            argp_error(state, "-p, -a and --cgroup exclude each other; choose one");
        if (!target->pids.count && !target->everything && !target->cgroup && !target->command)
            argp_error(state, "no target; give -p PID, -a, --cgroup PATH or -- COMMAND");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp target_argp = {
    .options =
        (const struct argp_option[]){
            {"pid", 'p', "PID[,PID]", 0, "These processes, with their threads and descendants", 0},
            {"all", 'a', NULL, 0, "Every GHC program on the machine, and its children", 0},
            {"cgroup", OPTION_CGROUP, "PATH", 0, "Every process in this cgroup", 0},
            {0},
        },
    .parser = parse_target,
};

static error_t parse_sampling(int key, char *argument, struct argp_state *state)
{
    struct sampling *sampling = state->input;
    uint64_t value;
    switch (key) {
    case 'F':
        command_check_option(state, units_parse_count("-F", argument, 1, PIPELINE_MAX_HZ, &value));
        sampling->frequency_hz = (uint32_t)value;
        return 0;
    case OPTION_SAMPLER:
        command_check_option(state, sampling_set_sampler(sampling, argument));
        return 0;
    case OPTION_STACK_BYTES:
        command_check_option(state, units_parse_bytes("--stack-bytes", argument, &value));
        if (value < SAMPLER_MIN_STACK_BYTES || value > MAX_STACK_BYTES)
            argp_error(state, "--stack-bytes takes from %dk to %dM", SAMPLER_MIN_STACK_BYTES >> 10,
                       MAX_STACK_BYTES >> 20);
        sampling->stack_bytes = (uint32_t)value;
        return 0;
    case OPTION_OWN:
        if (!*argument || sampling->own_name_count == SAMPLING_MAX_OWN_NAMES)
            argp_error(state, "--own takes a package or a module, at most %d times", SAMPLING_MAX_OWN_NAMES);
        else
            sampling->own_names[sampling->own_name_count++] = argument;
        return 0;
    case OPTION_NO_CLOSURES:
        sampling->without_closures = true;
        return 0;
    case OPTION_NO_BUILD_TAGS:
        sampling->without_build_tags = true;
        return 0;
    case OPTION_ALLOW_UNSAFE_KERNEL:
        sampling->allow_unsafe_kernel = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp sampling_argp = {
    .options =
        (const struct argp_option[]){
            {"frequency", 'F', "HZ", 0, "Samples for each second of CPU time", 0},
            {"sampler", OPTION_SAMPLER, "bpf|ptrace", 0, "By default BPF where it is allowed; ptrace needs no root", 0},
            {"stack-bytes", OPTION_STACK_BYTES, "SIZE", 0,
             "Keep Haskell stacks up to this size whole (default 64k, at most 1M)", 0},
            {"own", OPTION_OWN, "NAME", 0,
             "Your own code is this package or module, in place of what was built with the program; may repeat", 0},
            {"no-closures", OPTION_NO_CLOSURES, NULL, 0,
             "Do not look in the heap for owners: a little cheaper, and misses lazy work", 0},
            {"no-build-tags", OPTION_NO_BUILD_TAGS, NULL, 0,
             "Do not find out what ghc is compiling, or read its sources", 0},
            {"allow-unsafe-kernel", OPTION_ALLOW_UNSAFE_KERNEL, NULL, 0,
             "Sample even on a kernel version that can freeze, or is too old", 0},
            {0},
        },
    .parser = parse_sampling,
};

char *target_options_join(int argc, char *const *argv)
{
    struct buffer text = {0};
    for (int i = 0; i < argc; i++)
        buffer_printf(&text, "%s%s", i ? " " : "", argv[i]);
    return text.bytes ? text_clean((char *)text.bytes) : xstrdup("");
}
