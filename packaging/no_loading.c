/*
 * Linked into the static executable only, in place of the calls that load a shared library. One from another
 * distribution would bring a second C library into the process, and crash it. glibc loads them unasked, for users and
 * for encodings, and manages without.
 */
#include <stdio.h>

static _Thread_local char complaint[256];

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): the linker chooses these names. */
void *__wrap_dlopen(const char *file, int flags);
void *__wrap___libc_dlopen_mode(const char *file, int flags);
char *__wrap_dlerror(void);

void *__wrap_dlopen(const char *file, __attribute__((unused)) int flags)
{
    snprintf(complaint, sizeof(complaint), "the static ghcprof cannot load %s, so use the ordinary build", file);
    return NULL;
}

void *__wrap___libc_dlopen_mode(const char *file, int flags)
{
    return __wrap_dlopen(file, flags);
}

char *__wrap_dlerror(void)
{
    return complaint;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
