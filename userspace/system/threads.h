/* Helper threads. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread that takes no signals, which are the main thread's business. Gives 0 or an errno. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
/* Sets `*stopping` under the lock, wakes the thread, and waits for it to end. */
void thread_stop(pthread_t thread, pthread_mutex_t *lock, pthread_cond_t *changed, bool *stopping);
/* Any user may ask for a short time slice, and since Linux 6.12 it lets a thread that wakes go first. */
void thread_ask_to_wake_on_time(void);
/* Moves the calling thread to this CPU, if it may run there. The scheduler is free to move it again. */
void thread_move_to_cpu(int cpu);
