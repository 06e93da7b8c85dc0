/* What every unit test includes: cmocka, assertions on errors, and a seeded generator. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#define UNIT_TEST(name) static void name(__attribute__((unused)) void **state)

static inline void assert_ok(struct error *error)
{
    if (error)
        fail_msg("unexpected error: %s", error->message);
}

static inline void assert_error(struct error *error, const char *part)
{
    if (!error || !strstr(error->message, part))
        fail_msg("expected an error with '%s', got: %s", part, error ? error->message : "none");
    error_destroy(error);
}

static inline uint64_t unit_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005ULL + 1442695040888963407ULL;
    return (*seed >> 32) ^ (*seed * 0x9e3779b97f4a7c15ULL);
}
