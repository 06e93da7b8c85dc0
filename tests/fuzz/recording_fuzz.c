/* The records inside a recording's chunks, past the checksums and the compression that stop a fuzzer. */
#include "tests/fuzz/profile_use.h"
#include "userspace/profile/profile_store.h"
#include "userspace/recording/wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    for (uint32_t version = 1; version <= RECORDING_VERSION; version++) {
        SCOPED(profile_destroy_scoped) struct profile *profile = profile_create();
        SCOPED(recording_decoder_deinit)
        struct recording_decoder decoder = {.visitor = profile_visitor(profile), .version = version};
        error_destroy(recording_decode_chunk(&decoder, bytes, length));
        render_profile(profile, length);
    }
    return 0;
}
