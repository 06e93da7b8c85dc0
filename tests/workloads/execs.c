/* usage: execs COUNT
 * Execs itself so many times, each time from one of several busy threads, and then ends with the status 42. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char *arguments[3], count[16];

static void *spin(void *execs)
{
    for (volatile long i = 0; !execs || i < 1000000; i++)
        continue;
    execv(arguments[0], arguments);
    abort();
}

int main(int argc, char **argv)
{
    long left = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (!left)
        return 42;
    snprintf(count, sizeof(count), "%ld", left - 1);
    arguments[0] = argv[0];
    arguments[1] = count;
    for (long i = 0; i < 2; i++)
        pthread_create(&(pthread_t){0}, NULL, spin, left % 3 == i ? count : NULL);
    spin(left % 3 == 2 ? count : NULL);
}
