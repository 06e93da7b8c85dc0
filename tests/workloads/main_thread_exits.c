/* Linked with --wrap=main, this runs a program in a second thread and ends the first. */
#include <pthread.h>
#include <stdlib.h>

int real_main(int argc, char **argv) __asm__("__real_main");
int wrapped_main(int argc, char **argv) __asm__("__wrap_main");

static int argument_count;

static void *run(void *arguments)
{
    exit(real_main(argument_count, arguments));
}

int wrapped_main(int argc, char **argv)
{
    pthread_t thread;
    argument_count = argc;
    if (pthread_create(&thread, NULL, run, argv))
        return 1;
    pthread_exit(NULL);
}
