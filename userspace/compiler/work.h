/* What a sample of ghc, or of a tool that it runs, was working on. What cannot be confirmed is empty or marked. */
#pragma once

#include "userspace/compiler/compiled_files.h"
#include "userspace/compiler/estimates.h"
#include "userspace/compiler/frame_meanings.h"
#include "userspace/unwind/stack.h"

enum {
    WORK_TEXT_BYTES = CLUE_MAX_TEXT_BYTES + DECLARATION_NAME_BYTES + 8,
    RECENT_SAMPLES = 32,
};

struct compiled_work {
    char package[WORK_TEXT_BYTES], module[WORK_TEXT_BYTES], phase[WORK_TEXT_BYTES];
    char declaration[WORK_TEXT_BYTES], line[WORK_TEXT_BYTES], family[WORK_TEXT_BYTES];
};

/* One process that links the ghc library. Zeroed is ready. */
struct compiler_run {
    struct compiled_work latest;                 /* of its latest sample outside the collector */
    struct compiled_work recent[RECENT_SAMPLES]; /* a ring of those */
    uint64_t sample_count;
    uint32_t shared_out;        /* how far back the samples of this collection have got */
    uint64_t capability;        /* of the latest sample */
    uint64_t parallel_until_ns; /* until when it is taken to be compiling on several */
    struct stack_meanings stack;
    struct compiled_files files;
    struct estimates estimates;
    struct strings names;
    struct map package_by_module; /* ids in `names`, of all that it was seen to compile */
    bool has_several_packages;
    uint32_t package; /* the latest */
};

/* What all of them share. */
struct work_reader {
    struct frame_meanings meanings;
    struct invoker invoker;
    struct map taught_libraries; /* by serial: those whose constructors the sampler has been given */
};

void work_reader_init(struct work_reader *reader);
void work_reader_deinit(struct work_reader *reader);
void compiler_run_deinit(struct compiler_run *run);

/* Gives the work, which lasts until the run's next sample, or NULL. The runtime's goes to what was being compiled. */
const struct compiled_work *work_read(struct work_reader *reader, struct compiler_run *run, struct process *process,
                                      const struct snapshot *snapshot, const struct stack *stack);
/* The tags borrow from `work`. */
void work_add_tags(const struct compiled_work *work, struct tags *tags);
