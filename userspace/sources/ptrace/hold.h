/*
 * Holding one running thread for a moment. ghcprof is its tracer only from the request to the release, so at all other
 * times its signals, its job control, its execs and its debuggers are as without ghcprof. No signal is sent, and the
 * kernel ends the hold if the tracer dies. All the calls for a hold come from one thread, which has every signal
 * blocked.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/user.h>

struct hold {
    pid_t pid, tid;
    int status; /* of its stop */
    int signal; /* that the thread was about to take */
    struct user_regs_struct registers;
};

enum hold_state {
    HOLD_PENDING, /* it stops once it has a CPU, and leaves the kernel */
    HOLD_STOPPED,
    HOLD_ENDED, /* so has the hold */
};

/* Once, on the main thread, before any other starts. SIGCHLD then belongs to the tracer, and is blocked. */
void hold_prepare(void);
/* Forgets that holds have changed, so poll them all next. */
void hold_clear_news(void);
/* Gives 0 or an errno. `others_pending` says whether the caller has other holds; EAGAIN means that one has changed. */
int hold_request(struct hold *hold, bool others_pending);
enum hold_state hold_poll(struct hold *hold);
/* Waits until a pending hold may have changed, or for SIGCHLD from another thread, or until this monotonic time. */
void hold_wait(uint64_t until_ns);

/*
 * Comes first once it has stopped, and also undoes what the stop did to a system call. It waits for the thread to leave
 * its CPU, whereas memory can be read at once. False if it was killed meanwhile, as for hold_release.
 */
bool hold_take_registers(struct hold *hold);
bool hold_is_after_exec(const struct hold *hold);
/* Whether it stopped on its way out of a system call in which threads sleep. */
bool hold_is_after_wait(const struct hold *hold);
bool hold_is_after_yield(const struct hold *hold);
/* False if it was killed meanwhile: the hold is then pending again, until its end is seen. */
bool hold_release(const struct hold *hold);

/* These keep ghcprof the tracer of a thread that runs, so that it stops at each signal. */
bool hold_resume(const struct hold *hold);
bool hold_interrupt(const struct hold *hold);
/* Whether job control has stopped it, so that it must be released and not resumed. */
bool hold_is_job_stopped(const struct hold *hold);
/* Whether it has stopped inside an exec. Interrupt and resume it, and it stops again after that. */
bool hold_is_in_exec(const struct hold *hold);
/* The descriptor that sent it this signal, or -1. */
int hold_signalling_fd(const struct hold *hold, int signal);
