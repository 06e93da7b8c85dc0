/* Filling a profile: for the code that reads its inputs. */
#pragma once

#include "userspace/recording/decoder.h"
#include "userspace/report/profile.h"

/* Adds what it is shown to the profile. Its strings are the profile's. */
struct recording_visitor profile_visitor(struct profile *profile);
