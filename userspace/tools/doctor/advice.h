/* The build settings that would name what a survey found unnamed. */
#pragma once

#include "userspace/tools/doctor/survey.h"

void doctor_print_advice(const struct survey *survey, FILE *out);
