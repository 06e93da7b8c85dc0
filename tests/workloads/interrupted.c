/* Adds up the time by which the steps of Interrupted.hs are held up, whether on a CPU or off it. */
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static void *sleep_for_good(void *unused)
{
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    while (pause())
        continue;
    return unused;
}

void start_idle_threads(int count)
{
    for (pthread_t thread; count--;)
        if (pthread_create(&thread, NULL, sleep_for_good, NULL))
            abort();
    /* The profiler is done with its start, and with the new threads, before the clock starts. */
    for (struct timespec left = {.tv_nsec = 500000000}; nanosleep(&left, &left);)
        continue;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

/* Gives 0 once it is time to end. The usual step is a running mean, as a machine's speed wanders. */
int end_step(double seconds, int result)
{
    static double start, previous, usual = 1e-6, lost;
    double time = now(), step = time - previous;
    (void)result;
    previous = time;
    if (!start)
        start = time;
    else if (step > usual + 2e-6)
        lost += step - usual;
    else
        usual += (step - usual) / 1000;
    if (time - start < seconds)
        return 1;
    printf("lost %f of %f\n", lost, time - start);
    return 0;
}
