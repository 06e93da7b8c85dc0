#include "userspace/sources/alloc/totals.h"

enum {
    SAMPLES_AVERAGED = 64,
    WORD = 8
};

/* What one sample takes too much or too little, the next ones make good, so the sum stays the runtime's own. */
uint64_t alloc_totals_weigh(struct alloc_totals *totals, uint64_t interval_bytes, double worth)
{
    totals->owed_bytes += (int64_t)interval_bytes;
    double share = worth / (1 + totals->usual_excess);
    totals->usual_excess += (worth - 1 - totals->usual_excess) / SAMPLES_AVERAGED;
    int64_t weight = totals->owed_bytes > WORD ? (int64_t)(share * (double)totals->owed_bytes) : WORD;
    totals->owed_bytes -= weight;
    return (uint64_t)weight;
}
