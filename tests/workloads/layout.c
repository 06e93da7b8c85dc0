/* Prints a compiler's own idea of the offsets in bpf/layout.h. Built by that ghc, in the way being checked. */
#include "Rts.h"

#include <stddef.h>
#include <stdio.h>

#define SHOW(name, value) printf(#name " %zu\n", (size_t)(value))
#define BASE(field) (sizeof(StgFunTable) + offsetof(StgRegTable, field))

int main(void)
{
    SHOW(tso_stackobj, offsetof(StgTSO, stackobj));
    SHOW(tso_global_link, offsetof(StgTSO, global_link));
    SHOW(tso_what_next, offsetof(StgTSO, what_next));
    SHOW(tso_why_blocked, offsetof(StgTSO, why_blocked));
    SHOW(tso_block_info, offsetof(StgTSO, block_info));
    SHOW(tso_id, offsetof(StgTSO, id));
    SHOW(tso_bound, offsetof(StgTSO, bound));
    SHOW(tso_cap, offsetof(StgTSO, cap));
#if __GLASGOW_HASKELL__ >= 906
    SHOW(tso_label, offsetof(StgTSO, label));
#else
    SHOW(tso_label, 0);
#endif
    SHOW(tso_alloc_limit, offsetof(StgTSO, alloc_limit));
    SHOW(tso_total_stack_words, offsetof(StgTSO, tot_stack_size));
    SHOW(header_bytes, sizeof(StgHeader));
    SHOW(RTS_CAP_HP_LIM, BASE(rHpLim));
    SHOW(RTS_CAP_CURRENT_TSO, BASE(rCurrentTSO));
    SHOW(RTS_CAP_NURSERY, BASE(rNursery));
    SHOW(RTS_CAP_CURRENT_NURSERY, BASE(rCurrentNursery));
    SHOW(RTS_CAP_HP_ALLOC, BASE(rHpAlloc));
    SHOW(RTS_CAP_RET, BASE(rRet));
    SHOW(RTS_GENERATION_THREADS, offsetof(generation, threads));
    SHOW(RTS_GENERATION_NEXT, offsetof(generation, to));
    SHOW(RTS_GENERATION_COLLECTIONS, offsetof(generation, collections));
    SHOW(RTS_DESCRIPTOR_BYTES, sizeof(bdescr));
    SHOW(RTS_DESCRIPTOR_LINK, offsetof(bdescr, link));
    SHOW(RTS_DESCRIPTOR_BACK, offsetof(bdescr, u));
    SHOW(RTS_DESCRIPTOR_GENERATION, offsetof(bdescr, gen));
    SHOW(RTS_DESCRIPTOR_FLAGS, offsetof(bdescr, flags));
    SHOW(RTS_BLOCK_NON_MOVING, BF_NONMOVING);
    SHOW(RTS_STACK_SP, offsetof(StgStack, sp) - sizeof(StgHeader));
    SHOW(RTS_STACK_WORDS, offsetof(StgStack, stack) - sizeof(StgHeader));
    SHOW(RTS_STACK_RESERVED_BYTES, RESERVED_STACK_WORDS * sizeof(StgWord));
    SHOW(CLOSURE_BLOCKING_QUEUE, BLOCKING_QUEUE);
    SHOW(CLOSURE_TVAR, TVAR);
    SHOW(CLOSURE_MUT_VAR_DIRTY, MUT_VAR_DIRTY);
    SHOW(CLOSURE_TSO, TSO);
    SHOW(CLOSURE_TREC_CHUNK, TREC_CHUNK);
    SHOW(CLOSURE_CATCH_STM_FRAME, CATCH_STM_FRAME);
    return 0;
}
