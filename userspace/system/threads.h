/* Helper threads. */
#pragma once

#include <pthread.h>

/* Starts a thread that takes no signals, which are the main thread's business. Gives 0 or an errno. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
