#include "userspace/sources/alloc/ledger.h"

enum {
    SAMPLES_AVERAGED = 64,
    WORD = 8
};

/* What one sample takes too much or too little, the next ones make good, so the sum stays the runtime's own. */
uint64_t alloc_ledger_weigh(struct alloc_ledger *ledger, uint64_t interval_bytes, double worth)
{
    ledger->owed_bytes += (int64_t)interval_bytes;
    double share = worth / (1 + ledger->usual_excess);
    ledger->usual_excess += (worth - 1 - ledger->usual_excess) / SAMPLES_AVERAGED;
    int64_t weight = ledger->owed_bytes > WORD ? (int64_t)(share * (double)ledger->owed_bytes) : WORD;
    ledger->owed_bytes -= weight;
    return (uint64_t)weight;
}
