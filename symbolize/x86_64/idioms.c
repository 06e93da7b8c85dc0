#include "symbolize/x86_64/idioms.h"

enum {
    MAX_STG_RUN_BYTES = 256
};

bool idiom_returns_from_signal(const struct image *image, uint64_t address)
{
    static const uint8_t code[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    const uint64_t starts[] = {address + 1, address, address - 7, address - sizeof(code) + 1};
    for (size_t i = 0; i < ARRAY_LENGTH(starts); i++) {
        struct cursor bytes = image_cursor(image, starts[i]);
        if (bytes.length >= sizeof(code) && !memcmp(bytes.bytes, code, sizeof(code)))
            return true;
    }
    return false;
}

bool idiom_starts_thread(const struct image *image, uint64_t address)
{
    struct cursor code = image_cursor(image, address - 1);
    uint8_t call[2];
    if (!CURSOR_READ(&code, &call) || call[0] != 0xff || (call[1] & 0x38) != 0x10 || cursor_left(&code) < 4)
        return false;
    const uint8_t *next = code.bytes + code.position;
    return !memcmp(next, "\x48\x89\xc7\xe8", 4) || !memcmp(next, "\x89\xc7\xe8", 3);
}

bool idiom_is_stg_run(const struct image *image, struct address_range range)
{
    static const uint8_t prologue[] = {0x48, 0x83, 0xec, 0x30, 0x48, 0x89, 0xe0, 0x48, 0x81, 0xec, 0, 0x40, 0, 0};
    struct cursor body = image_cursor(image, range.start);
    return range.end - range.start <= MIN(body.length, (size_t)MAX_STG_RUN_BYTES) && body.bytes &&
           memmem(body.bytes, range.end - range.start, prologue, sizeof(prologue));
}

bool idiom_stub_slot(const struct image *image, uint64_t start_address, uint64_t bytes, uint64_t *slot_address)
{
    struct cursor code = image_cursor(image, start_address);
    const uint8_t *jump = code.length ? memmem(code.bytes, MIN(code.length, bytes), "\xff\x25", 2) : NULL;
    int32_t offset;
    if (!jump || !cursor_seek(&code, (uint64_t)(jump - code.bytes) + 2) || !CURSOR_READ(&code, &offset))
        return false;
    *slot_address = start_address + code.position + (uint64_t)(int64_t)offset;
    return true;
}
