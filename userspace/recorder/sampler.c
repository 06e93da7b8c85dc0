#include "userspace/recorder/sampler.h"

#include "bpf/compiler_constructors.h"

enum {
    SECTION_SLACK_BYTES = 16384 /* headers, TSOs, labels and the kernel stack */
};

struct sampler_settings sampler_settings_for(uint32_t stack_bytes)
{
    struct sampler_settings settings = {.stack_bytes = stack_bytes & ~63U,
                                        .c_stack_bytes = MIN(2 * stack_bytes, (uint32_t)MAX_C_STACK_BYTES) & ~7U};
    settings.record_bytes = settings.stack_bytes + 2 * USUAL_CHUNK_BYTES + settings.c_stack_bytes + SECTION_SLACK_BYTES;
    for (unsigned i = 0; i < RTS_LAYOUT_COUNT; i++)
        settings.layouts[i] = rts_known_layout(i);
    return settings;
}

void sampler_add_constructors(__u64 *taught, const uint64_t *constructors, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        /* After dozens of compilers, the newest takes the place of an older one. */
        __u64 *place = NULL;
        for (uint32_t probe = 0; probe < TAUGHT_PROBES && (!place || (*place && *place != constructors[i])); probe++)
            place = &taught[ghc_taught_index(constructors[i] >> 8, probe)];
        *place = constructors[i];
    }
}
