/* Folded stacks, and any bytes as a whole recording. */
#include "tests/fuzz/profile_use.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    SCOPED(profile_destroy_scoped) struct profile *profile = profile_create();
    SCOPED_FILE FILE *stream = length ? fmemopen((void *)bytes, length, "r") : NULL;
    SCOPED_ERROR struct error *error = stream ? profile_load_stream(profile, stream, "input", NULL) : NULL;
    if (!error)
        render_profile(profile, length);
    return 0;
}
