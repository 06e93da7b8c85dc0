#include "symbolize/x86_64/scan.h"

#include <emmintrin.h>

enum {
    CALL_NEAR = 0xe8,
    JUMP_SHORT = 0xeb,
    JUMP_NEAR = 0xe9,
    LOAD_ADDRESS = 0x8d,
    LOAD = 0x8b,
    MODRM_MASK = 0xc7,
    MODRM_RIP = 0x05,
};

static bool relative_target(struct cursor code, uint64_t address, uint64_t *target)
{
    uint8_t opcode, modrm;
    int8_t near;
    int32_t far;
    size_t start = code.position;
    if (!CURSOR_READ(&code, &opcode))
        return false;
    if (opcode == JUMP_SHORT) {
        if (!CURSOR_READ(&code, &near))
            return false;
        far = near; // NOLINT(bugprone-signed-char-misuse): it is a signed displacement
    } else if ((opcode != JUMP_NEAR && ((opcode != LOAD_ADDRESS && opcode != LOAD) || !CURSOR_READ(&code, &modrm) ||
                                        (modrm & MODRM_MASK) != MODRM_RIP)) ||
               !CURSOR_READ(&code, &far)) {
        return false;
    }
    *target = address + (code.position - start) + (uint64_t)(int64_t)far;
    return true;
}

/* A bit for each of 16 bytes that could start a reference. The 17th byte is read too. */
static unsigned candidates_at(const uint8_t *bytes)
{
    __m128i opcode = _mm_loadu_si128((const __m128i *)bytes), modrm = _mm_loadu_si128((const __m128i *)(bytes + 1));
    __m128i jump =
        _mm_cmpeq_epi8(_mm_or_si128(opcode, _mm_set1_epi8(JUMP_SHORT ^ JUMP_NEAR)), _mm_set1_epi8((char)JUMP_SHORT));
    __m128i load = _mm_or_si128(_mm_cmpeq_epi8(opcode, _mm_set1_epi8((char)LOAD_ADDRESS)),
                                _mm_cmpeq_epi8(opcode, _mm_set1_epi8((char)LOAD)));
    __m128i from_rip = _mm_cmpeq_epi8(_mm_and_si128(modrm, _mm_set1_epi8((char)MODRM_MASK)), _mm_set1_epi8(MODRM_RIP));
    return (unsigned)_mm_movemask_epi8(_mm_or_si128(jump, _mm_and_si128(load, from_rip)));
}

void scan_relative_targets(const struct image *image, uint64_t start_address, uint64_t end_address,
                           void (*visit)(void *context, uint64_t address, uint64_t target), void *context)
{
    struct cursor code = image_cursor(image, start_address);
    size_t length = MIN(code.length, end_address - start_address);
    for (size_t block = 0; block < length; block += 16) {
        unsigned mask = code.length - block > 16 ? candidates_at(code.bytes + block) : 0xffff;
        for (; mask; mask &= mask - 1) {
            uint64_t target;
            code.position = block + (size_t)__builtin_ctz(mask);
            if (code.position < length && relative_target(code, start_address + code.position, &target))
                visit(context, start_address + code.position, target);
        }
    }
}

void scan_absolute_targets(const struct image *image, uint64_t start_address, uint64_t end_address, uint64_t lowest,
                           void (*visit)(void *context, uint64_t address, uint64_t target), void *context)
{
    if (image->position_independent)
        return;
    struct cursor code = image_cursor(image, start_address);
    code.length = MIN(code.length, end_address - start_address);
    const struct image_segment *last = &image->segments.items[image->segments.count - 1];
    lowest = MAX(lowest, image->segments.items[0].address);
    uint64_t span = last->address + last->file_bytes - lowest;
    for (uint32_t operand; CURSOR_READ(&code, &operand); code.position -= sizeof(operand) - 1)
        if (operand - lowest < span)
            visit(context, start_address + code.position - sizeof(operand), operand);
}

bool scan_jump_at(const struct image *image, uint64_t address, uint64_t *target)
{
    struct cursor code = image_cursor(image, address);
    return code.length && (*code.bytes == JUMP_NEAR || *code.bytes == JUMP_SHORT) &&
           relative_target(code, address, target);
}

void scan_c_function(const struct image *image, uint64_t start_address, size_t bytes,
                     void (*visit)(void *context, uint64_t target, enum scan_use use), void *context)
{
    struct cursor body = image_cursor(image, start_address);
    for (size_t i = 0, length = MIN(bytes, body.length); i + 5 <= length; i++) {
        uint8_t opcode = body.bytes[i], before = i ? body.bytes[i - 1] : 0;
        int32_t operand;
        memcpy(&operand, body.bytes + i + 1, sizeof(operand));
        uint64_t relative = start_address + i + 5 + (uint64_t)operand;
        if (opcode == CALL_NEAR || opcode == JUMP_NEAR)
            visit(context, relative, opcode == CALL_NEAR ? SCAN_CALL : SCAN_JUMP);
        else if (before == 0x0f && (opcode & 0xf0) == 0x80)
            visit(context, relative, SCAN_BRANCH);
        else if (before == LOAD_ADDRESS && (opcode & MODRM_MASK) == MODRM_RIP)
            visit(context, relative, SCAN_ADDRESS);
        else if ((opcode & 0xf8) == 0xb8 && !image->position_independent) /* mov $x */
            visit(context, (uint32_t)operand, SCAN_ADDRESS);
    }
}
