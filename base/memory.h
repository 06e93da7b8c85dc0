/*
 * Allocation that cannot fail, and small arithmetic helpers. Every size that comes from outside is capped before it
 * gets here, so running out of memory means that the machine has none left, and the process ends with a message.
 */
#pragma once

#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
/* -1, 0 or 1, for comparators. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* libiberty, which libbfd brings, defines these two as well. */
__attribute__((returns_nonnull)) void *xmalloc(size_t bytes) __asm__("ghcprof_xmalloc");
__attribute__((returns_nonnull)) void *xcalloc(size_t count, size_t item_bytes) __asm__("ghcprof_xcalloc");
__attribute__((returns_nonnull)) void *xreallocarray(void *items, size_t count, size_t item_bytes);
__attribute__((returns_nonnull)) char *xstrdup(const char *text);
__attribute__((returns_nonnull)) char *xstrndup(const char *text, size_t length);
__attribute__((returns_nonnull, format(printf, 1, 2))) char *xasprintf(const char *format, ...);
__attribute__((returns_nonnull, format(printf, 1, 0))) char *xvasprintf(const char *format, va_list arguments);
