/* One line of the doctor's report. */
#pragma once

#include "base/error.h"

#include <stdio.h>

enum verdict {
    VERDICT_OK,
    VERDICT_LIMITED, /* some feature will not work */
    VERDICT_PROBLEM, /* nothing will */
};

PRINTF_LIKE(3) void doctor_print_finding(FILE *out, enum verdict verdict, const char *format, ...);
