/* Helper threads. */
#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals, which are the main thread's business. Gives 0 or an errno. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
/* Any user may ask for a short time slice, and since Linux 6.12 it lets a thread that wakes go first. */
void thread_ask_to_wake_on_time(void);
