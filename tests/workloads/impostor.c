/* Forges threads and stack chunks that pass the sampler's checks, and spins with the registers pointing at them. */
#include "Rts.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORDS = 2000,
    ROUNDS = 400,
    BASE_REGISTER_OFFSET = 24
};

void spin_with(void *sp, void *limit, void *base, long steps);
/* No call-frame information, so that the profiler has only the registers to go by. */
__asm__(".text\n.type spin_with, @function\nspin_with:\n"
        "push %rbp; push %r12; push %r13; push %r15\n"
        "mov %rdi, %rbp; mov %rsi, %r15; mov %rdx, %r13; mov %rdi, %r12\n"
        "1: dec %rcx; jnz 1b\n"
        "pop %r15; pop %r13; pop %r12; pop %rbp; ret\n.size spin_with, . - spin_with");

static StgWord garbage(const StgStack *chunk)
{
    const StgWord choices[] = {(StgWord)&stg_stack_underflow_frame_info,
                               (StgWord)&stg_gc_fun_info,
                               (StgWord)&stg_apply_interp_info,
                               (StgWord)&stg_upd_frame_info,
                               (StgWord)&stg_ret_v_info,
                               (StgWord)chunk,
                               (StgWord)-1,
                               (StgWord)random() << (random() % 40)};
    return choices[random() % (sizeof(choices) / sizeof(*choices))];
}

static void forge(StgTSO *thread, StgStack *chunk, int round)
{
    SET_INFO((StgClosure *)chunk, &stg_STACK_info);
    chunk->stack_size = round % 7 == 6 ? (StgWord32)random() : WORDS;
    chunk->sp = chunk->stack + (round % 2 ? WORDS - 4 : random() % WORDS);
    for (int i = 0; i < WORDS; i++)
        chunk->stack[i] = round % 3 ? garbage(chunk) : (StgWord)&stg_ret_v_info;
    chunk->stack[WORDS - 2] = (StgWord)&stg_stack_underflow_frame_info;
    chunk->stack[WORDS - 1] = (StgWord)chunk;
    thread->stackobj = chunk;
    thread->tot_stack_size = round % 5 ? WORDS : (StgWord32)random();
    thread->global_link = thread;
}

void impersonate(void)
{
    StgRegTable *base = (StgRegTable *)((char *)rts_unsafeGetMyCapability() + BASE_REGISTER_OFFSET);
    StgTSO *thread = base->rCurrentTSO, saved = *thread;
    StgStack *chunk = calloc(1, sizeof(StgStack) + (WORDS + 8) * sizeof(StgWord));
    for (int round = 0; round < ROUNDS; round++) {
        forge(thread, chunk, round);
        spin_with(chunk->sp, chunk->stack + RESERVED_STACK_WORDS, base, 8000000);
    }
    *thread = saved;
    free(chunk);
}
