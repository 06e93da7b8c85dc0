/* Linked into Forking.hs, this takes the page of the runtime's counters away as the program forks. */
#include <pthread.h>
#include <stdint.h>
#include <sys/mman.h>

extern uint64_t MainCapability[];

enum {
    PAGE_BYTES = 4096,
    COUNTERS_WORD = 128, /* amid the part of a capability that ghcprof copies */
};

#ifdef HIDE
/* For the whole fork. The runtime's timer must be off, as its thread would fault. */
static void protect(int rights)
{
    mprotect((void *)((uintptr_t)&MainCapability[COUNTERS_WORD] & -PAGE_BYTES), PAGE_BYTES, rights);
}

static void hide(void)
{
    protect(PROT_NONE);
}

static void show(void)
{
    protect(PROT_READ | PROT_WRITE);
}

__attribute__((constructor)) static void meddle(void)
{
    pthread_atfork(hide, show, show);
}
#else
/* For as long as the kernel takes to copy the page. The runtime's timer thread does the same, but seldom. */
static void *keep_writing(void *word)
{
    for (;;)
        __sync_fetch_and_add((volatile uint64_t *)word, 0);
    return NULL;
}

__attribute__((constructor)) static void meddle(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, keep_writing, &MainCapability[COUNTERS_WORD]);
}
#endif
