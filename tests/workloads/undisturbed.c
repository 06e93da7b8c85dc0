/* Threads that are often just about to sleep in a call that a stop would fail, or to take a signal. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <unistd.h>

static atomic_long calls, failed_calls, signals_sent, signals_taken, finishing;
static pthread_t threads[3];
static int pair[2], steps;

static void compute(void)
{
    for (volatile int i = 0; i < steps; i++)
        continue;
}

static void count(long result)
{
    calls++;
    failed_calls += result < 0 && errno != EAGAIN;
}

static void *receive(void *unused)
{
    struct timeval timeout = {.tv_usec = 1000};
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout));
    for (char byte; !finishing; compute())
        count(recv(pair[0], &byte, 1, 0));
    return unused;
}

static void *poll_and_send(void *unused)
{
    for (int fd = epoll_create1(0); !finishing; compute()) {
        count(epoll_wait(fd, &(struct epoll_event){0}, 1, 1));
        count(send(pair[1], "", 1, MSG_DONTWAIT));
    }
    return unused;
}

static void take_signal(int number)
{
    signals_taken += number == SIGRTMIN;
}

static void *signal_itself(void *unused)
{
    for (; !finishing; usleep(500))
        for (int i = 0; i < 20; i++)
            signals_sent += !raise(SIGRTMIN);
    return unused;
}

void start_calls(int steps_between_calls)
{
    steps = steps_between_calls;
    void *(*const jobs[])(void *) = {receive, poll_and_send, signal_itself};
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = take_signal}, NULL);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    for (int i = 0; i < 3; i++)
        if (pthread_create(&threads[i], NULL, jobs[i], NULL))
            abort();
}

void finish_calls(long wrong_sums)
{
    finishing = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("{\"calls\": %ld, \"failed_calls\": %ld, \"signals\": %ld, \"lost_signals\": %ld, \"wrong_sums\": %ld}\n",
           calls, failed_calls, signals_sent, signals_sent - signals_taken, wrong_sums);
    fflush(stdout);
}
