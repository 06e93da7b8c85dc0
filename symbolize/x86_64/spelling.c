#include "symbolize/x86_64/spelling.h"

#include <ctype.h>

struct replacement {
    const char *machine, *haskell;
};

static const struct {
    int offset; /* in the capability */
    const char *name;
} base_fields[] = {
    {RTS_CAP_HP_LIM, "HpLim"},
    {RTS_CAP_COST_CENTRES, "CCCS"},
    {RTS_CAP_CURRENT_TSO, "CurrentTSO"},
    {RTS_CAP_CURRENT_NURSERY, "CurrentNursery"},
    {RTS_CAP_HP_ALLOC, "HpAlloc"},
    {RTS_CAP_GC_FUNCTION, "stg_gc_fun"},
    {RTS_CAP_GC_THUNK, "stg_gc_enter_1"},
};

static const struct replacement registers[] = {
    {"rbp", "Sp"}, {"r12", "Hp"},  {"r13", "BaseReg"}, {"r15", "SpLim"}, {"rbx", "R1"},   {"ebx", "R1d"},
    {"bx", "R1w"}, {"bl", "R1b"},  {"r14", "R2"},      {"r14d", "R2d"},  {"r14w", "R2w"}, {"r14b", "R2b"},
    {"rsi", "R3"}, {"esi", "R3d"}, {"si", "R3w"},      {"sil", "R3b"},   {"rdi", "R4"},   {"edi", "R4d"},
    {"di", "R4w"}, {"dil", "R4b"}, {"r8", "R5"},       {"r8d", "R5d"},   {"r8w", "R5w"},  {"r8b", "R5b"},
    {"r9", "R6"},  {"r9d", "R6d"}, {"r9w", "R6w"},     {"r9b", "R6b"},
};

static const char *register_name(const char *text, size_t length)
{
    for (size_t i = 0; i < ARRAY_LENGTH(registers); i++)
        if (strlen(registers[i].machine) == length && !strncmp(registers[i].machine, text, length))
            return registers[i].haskell;
    return NULL;
}

/* The name of a field of BaseReg, if `text` starts with one: "[r13 + 0x358]", "[r13 - 8]". */
static const char *base_field_name(const char *text, size_t *length)
{
    static const char start[] = "[r13 + ";
    bool below = !strncmp(text, "[r13 - ", sizeof(start) - 1);
    if (!below && strncmp(text, start, sizeof(start) - 1) != 0)
        return NULL;
    char *end;
    long distance = strtol(text + sizeof(start) - 1, &end, 0);
    *length = (size_t)(end + 1 - text);
    for (size_t i = 0; *end == ']' && i < ARRAY_LENGTH(base_fields); i++)
        if (base_fields[i].offset - RTS_CAP_TO_BASEREG == (below ? -distance : distance))
            return base_fields[i].name;
    return NULL;
}

static size_t word_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]))
        length++;
    return length ? length : 1;
}

void spelling_append(struct buffer *text, const struct instruction *instruction, bool haskell)
{
    static const char word_size[] = "qword ptr ";
    for (const char *at = instruction->text; *at;) {
        size_t length;
        const char *found = haskell ? base_field_name(at, &length) : NULL;
        if (!found) {
            length = word_length(at);
            found = haskell ? register_name(at, length) : NULL;
        }
        if (haskell && !strncmp(at, word_size, sizeof(word_size) - 1))
            length = sizeof(word_size) - 1;
        else if (found)
            buffer_printf(text, "%s", found);
        else
            buffer_printf(text, "%.*s", (int)length, at);
        at += length;
    }
}
