/* Prints a compiler's own idea of the offsets in bpf/layout.h. Built by that ghc, in the way being checked. */
#include "Rts.h"

#include <stddef.h>
#include <stdio.h>

#define SHOW(name, value) printf(#name " %zu\n", (size_t)(value))
#define BASE(field) (sizeof(StgFunTable) + offsetof(StgRegTable, field))
#define FIELD(type, field) ((offsetof(type, field) - sizeof(StgHeader)) / sizeof(StgWord))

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
    SHOW(RTS_GENERATION_PARALLEL_COLLECTIONS, offsetof(generation, par_collections));
    SHOW(RTS_STATS_MAJOR_COLLECTIONS, offsetof(RTSStats, major_gcs));
    SHOW(RTS_STATS_PEAK_LIVE, offsetof(RTSStats, max_live_bytes));
    SHOW(RTS_STATS_PEAK_HEAP, offsetof(RTSStats, max_mem_in_use_bytes));
    SHOW(RTS_STATS_SUM_OF_MAJOR_LIVE, offsetof(RTSStats, cumulative_live_bytes));
    SHOW(RTS_STATS_LATEST_GENERATION, offsetof(RTSStats, gc.gen));
    SHOW(RTS_STATS_LATEST_LIVE, offsetof(RTSStats, gc.live_bytes));
    SHOW(RTS_STATS_LATEST_HEAP, offsetof(RTSStats, gc.mem_in_use_bytes));
    SHOW(RTS_STATS_START_TIMES, offsetof(RTSStats, init_cpu_ns));
    SHOW(RTS_STATS_COLLECTOR_TIMES, offsetof(RTSStats, gc_cpu_ns));
    SHOW(RTS_DESCRIPTOR_BYTES, sizeof(bdescr));
    SHOW(RTS_DESCRIPTOR_LINK, offsetof(bdescr, link));
    SHOW(RTS_DESCRIPTOR_BACK, offsetof(bdescr, u));
    SHOW(RTS_DESCRIPTOR_GENERATION, offsetof(bdescr, gen));
    SHOW(RTS_DESCRIPTOR_FLAGS, offsetof(bdescr, flags));
    SHOW(RTS_BLOCK_NON_MOVING, BF_NONMOVING);
    SHOW(RTS_GENERATION_WORDS, offsetof(generation, n_words));
    SHOW(RTS_GENERATION_LARGE_OBJECTS, offsetof(generation, large_objects));
    SHOW(RTS_GENERATION_LARGE_WORDS, offsetof(generation, n_large_words));
    SHOW(RTS_GENERATION_COMPACT_BLOCKS, offsetof(generation, n_compact_blocks));
    SHOW(RTS_GENERATION_WEAKS, offsetof(generation, weak_ptr_list));
    SHOW(RTS_DESCRIPTOR_FREE, offsetof(bdescr, free));
    SHOW(RTS_DESCRIPTOR_BLOCKS, offsetof(bdescr, blocks));
    SHOW(RTS_BLOCK_LARGE, BF_LARGE);
    SHOW(RTS_BLOCK_PINNED, BF_PINNED);
    SHOW(RTS_BLOCK_COMPACT, BF_COMPACT);
    SHOW(RTS_COMPACT_BLOCK_OWNER, offsetof(StgCompactNFDataBlock, owner));
    SHOW(RTS_COMPACT_WORDS, FIELD(StgCompactNFData, totalW));
    SHOW(RTS_WEAK_KEY, FIELD(StgWeak, key));
    SHOW(RTS_WEAK_VALUE, FIELD(StgWeak, value));
    SHOW(RTS_WEAK_FINALIZER, FIELD(StgWeak, finalizer));
    SHOW(RTS_CONSTANT_LINK, FIELD(StgIndStatic, static_link));
    SHOW(RTS_CONSTANT_SAVED_INFO, FIELD(StgIndStatic, saved_info));
    SHOW(CLOSURE_WHITEHOLE, WHITEHOLE);
    SHOW(RTS_STACK_SP, offsetof(StgStack, sp) - sizeof(StgHeader));
    SHOW(RTS_STACK_WORDS, offsetof(StgStack, stack) - sizeof(StgHeader));
    SHOW(RTS_STACK_RESERVED_BYTES, RESERVED_STACK_WORDS * sizeof(StgWord));
    SHOW(RTS_CAP_COST_CENTRES, BASE(rCCCS));
    SHOW(RTS_CAP_GC_THUNK, offsetof(StgFunTable, stgGCEnter1));
    SHOW(RTS_CAP_GC_FUNCTION, offsetof(StgFunTable, stgGCFun));
    SHOW(RTS_TSO_CAP_TO_TRANSACTION, offsetof(StgTSO, trec) - offsetof(StgTSO, cap));
    SHOW(RTS_THUNK_PAYLOAD, FIELD(StgThunk, payload));
    SHOW(RTS_ARRAY_WORDS, FIELD(StgMutArrPtrs, size));
    SHOW(RTS_ARRAY_ELEMENTS, FIELD(StgMutArrPtrs, payload));
    SHOW(RTS_SMALL_ARRAY_ELEMENTS, FIELD(StgSmallMutArrPtrs, payload));
    SHOW(RTS_APPLICATION_FUNCTION, FIELD(StgPAP, fun));
    SHOW(RTS_APPLICATION_ARGUMENTS, FIELD(StgPAP, payload));
    SHOW(RTS_BCO_COUNTS, FIELD(StgBCO, size));
    SHOW(RTS_BCO_BITMAP, FIELD(StgBCO, bitmap));
    SHOW(RTS_WEAK_POINTERS, FIELD(StgWeak, link));
    SHOW(RTS_BLACK_HOLE_MESSAGE_THUNK, FIELD(MessageBlackHole, bh));
    SHOW(RTS_THROW_MESSAGE_TARGET, FIELD(MessageThrowTo, target));
    SHOW(RTS_BLOCKING_QUEUE_OWNER, FIELD(StgBlockingQueue, owner));
    SHOW(RTS_TSO_WHAT_NEXT_TO_FLAGS, offsetof(StgTSO, flags) - offsetof(StgTSO, what_next));
    SHOW(RTS_TSO_MASKED, TSO_BLOCKEX);
    SHOW(RTS_ATOMICALLY_CODE, FIELD(StgAtomicallyFrame, code));
    SHOW(RTS_ATOMICALLY_RESULT, FIELD(StgAtomicallyFrame, result));
    SHOW(RTS_TVAR_VALUE, FIELD(StgTVar, current_value));
    SHOW(RTS_TVAR_COMMITS, FIELD(StgTVar, num_updates));
    SHOW(RTS_TRANSACTION_CHUNK, FIELD(StgTRecHeader, current_chunk));
    SHOW(RTS_TREC_CHUNK_ENTRIES, FIELD(StgTRecChunk, entries));
#if __GLASGOW_HASKELL__ >= 906
    SHOW(RTS_CONTINUATION_WORDS, FIELD(StgContinuation, stack_size));
    SHOW(RTS_CONTINUATION_FRAMES, FIELD(StgContinuation, stack));
#endif
    SHOW(RTS_TREC_CHUNK_CAPACITY, TREC_CHUNK_NUM_ENTRIES);
    SHOW(RTS_BLOCKED_ON_THROW_TO, BlockedOnMsgThrowTo);
    SHOW(RTS_BLOCKED_ON_MVAR_READ, BlockedOnMVarRead);
    SHOW(CLOSURE_ARRAY_LAST, MUT_ARR_PTRS_FROZEN_CLEAN);
    SHOW(CLOSURE_SMALL_ARRAY_FIRST, SMALL_MUT_ARR_PTRS_CLEAN);
    SHOW(CLOSURE_WEAK, WEAK);
    SHOW(CLOSURE_BLOCKING_QUEUE, BLOCKING_QUEUE);
    SHOW(CLOSURE_TVAR, TVAR);
    SHOW(CLOSURE_MUT_VAR_DIRTY, MUT_VAR_DIRTY);
    SHOW(CLOSURE_TSO, TSO);
    SHOW(CLOSURE_TREC_CHUNK, TREC_CHUNK);
    SHOW(CLOSURE_CATCH_STM_FRAME, CATCH_STM_FRAME);
    return 0;
}
