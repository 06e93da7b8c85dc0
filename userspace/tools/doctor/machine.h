/* Whether this kernel and this user can record. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Prints one line a check, and returns whether recording can work. */
bool doctor_check_machine(FILE *out);
