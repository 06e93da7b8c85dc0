/* Finds the part of a program that did not change, which shows how the machine's speed did. */
#pragma once

#include "userspace/profile/comparison.h"

/* From the rows' weights: sets the control and scatter of the comparison's test, and gives the control's weights. */
struct weight_pair control_find(struct comparison *comparison);
