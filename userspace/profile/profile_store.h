/* Filling a profile: for the code that reads its inputs. */
#pragma once

#include "userspace/profile/profile.h"
#include "userspace/recording/decoder.h"

/* Adds what it is shown to the profile. Its strings are the profile's. */
struct recording_visitor profile_visitor(struct profile *profile);
