/* Uses the CPU for a length of its thread's own time. */
#include <time.h>

static long used_micros(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

void spin_for(unsigned micros)
{
    for (long end = used_micros() + micros; used_micros() < end;)
        for (volatile int i = 0; i < 5000; i++)
            continue;
}
