/*
 * Shows the live tests what the symbolizer answers.
 *   symbolizer_probe FILE          what the file is, as KEY VALUE lines
 *   symbolizer_probe FILE rules    the unwind rule of each hexadecimal address on standard input
 */
#include "symbolize/symbolizer.h"
#include "userspace/commands/command.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

static void print_info(const struct file_info *info)
{
    const struct rts_info *rts = &info->rts;
    printf("build_id %s\nversion %s\nway %s\n", info->build_id, rts->version, rts->way);
#define SHOW(owner, field) printf(#field " %" PRIu64 "\n", (uint64_t)(owner)->field)
    SHOW(info, haskell);
    SHOW(rts, present);
    SHOW(rts, layout_confirmed);
    SHOW(rts, threaded);
    SHOW(rts, main_capability_address);
    SHOW(rts, statistics_address);
    SHOW(rts, return_to_sched_address);
    SHOW(&rts->layout, tso_stackobj);
    SHOW(&rts->layout, tso_global_link);
    SHOW(&rts->layout, tso_what_next);
    SHOW(&rts->layout, tso_why_blocked);
    SHOW(&rts->layout, tso_block_info);
    SHOW(&rts->layout, tso_id);
    SHOW(&rts->layout, tso_bound);
    SHOW(&rts->layout, tso_cap);
    SHOW(&rts->layout, tso_label);
    SHOW(&rts->layout, tso_alloc_limit);
    SHOW(&rts->layout, tso_total_stack_words);
    SHOW(&rts->layout, header_bytes);
    SHOW(&rts->layout, cap_total_allocated);
}

/* START END KIND ROLE FRAME, then the place of each saved register, spelt as readelf spells them. */
static void print_rule(const struct unwind_rule *rule)
{
    static const char *const kinds[] = {"none", "step", "signal", "outermost", "haskell"};
    static const char *const roles[] = {"other", "rts", "gc", "worker", "sync", "scheduler", "stg_run", "interpreter"};
    static const char *const registers[] = {"rbx", "rbp", "r12", "r13", "r14", "r15", "rip", "rsp", "rax",
                                            "rcx", "rdx", "rsi", "rdi", "r8",  "r9",  "r10", "r11"};
    printf("%" PRIx64 " %" PRIx64 " %s %s ", rule->start_address, rule->end_address, kinds[rule->kind],
           roles[rule->role]);
    if (rule->cfa_indirect)
        printf("[%s%+d]%+d", registers[rule->cfa_register], rule->cfa_offset, rule->cfa_addend);
    else
        printf("%s%+d", registers[rule->cfa_register], rule->cfa_offset);
    for (size_t i = 0; i < UNWIND_SAVED_COUNT; i++)
        if (rule->saved_place[i] == PLACE_AT_CFA || rule->saved_place[i] == PLACE_AT_RBP)
            printf(" %s%+d", rule->saved_place[i] == PLACE_AT_CFA ? "c" : "rbp", rule->saved_offset[i]);
        else
            printf(rule->saved_place[i] == PLACE_UNCHANGED ? " u" : " ?");
    putchar('\n');
}

static struct error *probe(const char *path, bool rules)
{
    SCOPED_FD int fd = open(path, O_RDONLY);
    if (fd < 0)
        return error_from_errno(errno, "%s", path);
    SCOPED(symbolizer_destroy_scoped) struct symbolizer *symbolizer = NULL;
    TRY(symbolizer_create(&(struct symbolizer_options){.warnings = command_warnings}, &symbolizer));
    uint32_t file;
    struct file_info info;
    TRY(symbolizer_open(symbolizer, fd, path, -1, &file, &info));
    if (!rules)
        print_info(&info);
    for (char line[64]; rules && fgets(line, sizeof(line), stdin);) {
        struct unwind_rule rule;
        TRY(symbolizer_unwind_rule(symbolizer, file, strtoull(line, NULL, 16), &rule));
        print_rule(&rule);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    symbolizer_serve_if_child(argc, argv);
    return argc < 2 ? EXIT_USAGE : command_finish(probe(argv[1], argc > 2));
}
