/* The C half of Shares.hs. */
#include <stdint.h>
#include <time.h>

__attribute__((noinline)) uint64_t c_burn(int64_t n, uint64_t s)
{
    while (n--)
        s = (s ^ (s >> 29)) * 6364136223846793005u + 1442695040888963407u;
    return s;
}

/* Not a tail call, so two C frames lie above the Haskell caller. */
uint64_t c_entry(int64_t n, uint64_t s)
{
    return c_burn(n, s) + 1;
}

static int64_t thread_cpu_ns(void)
{
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

/* CPU time per Haskell thread, for the threads scenario. */
static __thread int64_t started;
static int64_t totals[3];

int64_t chunk_begin(void)
{
    return started = thread_cpu_ns();
}
void chunk_end(int64_t slot, int64_t result)
{
    (void)result;
    totals[slot] += thread_cpu_ns() - started;
}
int64_t chunk_total(int64_t slot)
{
    return totals[slot];
}
