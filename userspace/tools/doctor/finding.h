/* One line of the doctor's report. */
#pragma once

#include "base/error.h"

#include <stdio.h>

enum severity {
    SEVERITY_OK,
    SEVERITY_LIMITED, /* some feature will not work */
    SEVERITY_PROBLEM, /* nothing will */
};

PRINTF_LIKE(3) void doctor_print_finding(FILE *out, enum severity severity, const char *format, ...);
