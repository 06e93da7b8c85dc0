/* Names a loaded profile's code again, from debug data that was not there when it was recorded. */
#pragma once

#include "symbolize/symbolizer.h"
#include "userspace/profile/profile.h"

/*
 * `debug_files` are debug files or unstripped copies; more are looked for as `options` says. Each is matched to a
 * recorded file by build id. A name is replaced only by one that says as much. The new names' strings are kept in
 * `strings`, which must outlive the profile's use.
 */
MUST_CHECK struct error *profile_rename(struct profile *profile, const struct symbolizer_options *options,
                                        const char *const *debug_files, size_t debug_file_count,
                                        struct strings *strings);
