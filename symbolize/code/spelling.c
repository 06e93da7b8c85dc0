#include "symbolize/code/spelling.h"

#include <ctype.h>

struct replacement {
    const char *machine, *haskell;
};

static const struct replacement base_fields[] = {
    {"[r13 + 0x358]", "HpLim"},          {"[r13 + 0x360]", "CCCS"},    {"[r13 + 0x368]", "CurrentTSO"},
    {"[r13 + 0x378]", "CurrentNursery"}, {"[r13 + 0x388]", "HpAlloc"}, {"[r13 - 8]", "stg_gc_fun"},
    {"[r13 - 0x10]", "stg_gc_enter_1"},
};

static const struct replacement registers[] = {
    {"rbp", "Sp"}, {"r12", "Hp"},  {"r13", "BaseReg"}, {"r15", "SpLim"}, {"rbx", "R1"},   {"ebx", "R1d"},
    {"bx", "R1w"}, {"bl", "R1b"},  {"r14", "R2"},      {"r14d", "R2d"},  {"r14w", "R2w"}, {"r14b", "R2b"},
    {"rsi", "R3"}, {"esi", "R3d"}, {"si", "R3w"},      {"sil", "R3b"},   {"rdi", "R4"},   {"edi", "R4d"},
    {"di", "R4w"}, {"dil", "R4b"}, {"r8", "R5"},       {"r8d", "R5d"},   {"r8w", "R5w"},  {"r8b", "R5b"},
    {"r9", "R6"},  {"r9d", "R6d"}, {"r9w", "R6w"},     {"r9b", "R6b"},
};

static const struct replacement *match(const struct replacement *table, size_t count, const char *text, size_t length)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(table[i].machine) == length && !strncmp(table[i].machine, text, length))
            return &table[i];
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
        const char *close = *at == '[' ? strchr(at, ']') : NULL;
        size_t length = close ? (size_t)(close + 1 - at) : 0;
        const struct replacement *found = haskell ? match(base_fields, ARRAY_LENGTH(base_fields), at, length) : NULL;
        if (!found) {
            length = word_length(at);
            found = haskell ? match(registers, ARRAY_LENGTH(registers), at, length) : NULL;
        }
        if (haskell && !strncmp(at, word_size, sizeof(word_size) - 1))
            length = sizeof(word_size) - 1;
        else if (found)
            buffer_printf(text, "%s", found->haskell);
        else
            buffer_printf(text, "%.*s", (int)length, at);
        at += length;
    }
}
