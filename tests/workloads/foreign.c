/* The C half of Foreign.hs. No function ends in a tail call, so each keeps its frame. */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noinline))

KEPT uint64_t f_burn(int64_t n)
{
    uint64_t s = 1;
    while (n--)
        s = (s ^ (s >> 29)) * 6364136223846793005U + 1;
    return s;
}

/* Like most real C code, it leaves no trace of the capability in r13. */
KEPT uint64_t f_burn_entry(int64_t n)
{
    __asm__ volatile("xor %%r13d, %%r13d" ::: "r13");
    return f_burn(n) + 1;
}

KEPT uint64_t f_left(int64_t n)
{
    return f_burn(n) + 2;
}

KEPT uint64_t f_right(int64_t n)
{
    return f_burn(n) + 3;
}

KEPT int64_t f_call_back(int64_t (*haskell)(int64_t), int64_t n)
{
    return haskell(n) + 1;
}

KEPT int64_t f_read_zeros(int64_t n)
{
    static char buffer[1 << 18];
    int64_t total = 0;
    int fd = open("/dev/zero", O_RDONLY);
    while (n--)
        total += read(fd, buffer, sizeof(buffer));
    close(fd);
    return total;
}

/* It leaves Haskell's registers alone, and most of its frame untouched. */
KEPT uint64_t f_big_frame(int64_t n)
{
    volatile char buffer[20000];
    buffer[0] = 1;
    return f_burn(n) + buffer[0];
}

KEPT int64_t f_clock(int64_t n)
{
    struct timespec now = {0};
    while (n--)
        clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_nsec;
}

static volatile int64_t handler_work;

KEPT static void f_handler(int number)
{
    handler_work = (int64_t)f_burn(handler_work) + number;
}

KEPT int64_t f_in_signal_handler(int64_t n)
{
    handler_work = n;
    signal(SIGUSR1, f_handler);
    raise(SIGUSR1);
    return handler_work;
}
