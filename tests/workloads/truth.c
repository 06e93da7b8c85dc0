/* Prints SlowPlugin's ground truth when ghc exits and the total is known. */
#include <stdio.h>
#include <time.h>

static double spent[2];

void truth_add(long slot, double seconds)
{
    spent[slot] += seconds;
}

__attribute__((destructor)) static void truth_print(void)
{
    struct timespec t;
    if (spent[0] == 0)
        return;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &t);
    double total = t.tv_sec + t.tv_nsec * 1e-9;
    printf("truth slowPass %.4f\ntruth cheapPass %.4f\ntruth [other] %.4f\nraw total_s %.3f\n", spent[0] / total,
           spent[1] / total, 1 - (spent[0] + spent[1]) / total, total);
    fflush(stdout);
}
