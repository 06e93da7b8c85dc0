#include "userspace/source/text.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct source_text text;
    error_destroy(source_text_init(&text, bytes, length, true));
    VEC_FOR_EACH (line, &text.lines)
        if (strpbrk(line->text, "\033\r\n\t"))
            abort();
    source_text_deinit(&text);
    return 0;
}
