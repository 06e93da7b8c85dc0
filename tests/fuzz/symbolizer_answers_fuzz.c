/* What the privileged parent reads from the symbolizer's process. */
#include "symbolize/client/answers.h"
#include "symbolize/server/wire.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t length)
{
    struct cursor reply = cursor_over(bytes, length);
    struct file_info info;
    if (answer_take_file_info(&reply, &info) && strchr(info.build_id, '/'))
        abort();
    reply.position = 0;
    struct unwind_rule rule;
    if (answer_take_unwind_rule(&reply, 1, &rule) && rule.end_address <= rule.start_address)
        abort();
    reply.position = 0;
    SCOPED(strings_deinit) struct strings strings = {0};
    for (struct name name; wire_take_name(&reply, &strings, &name);)
        if (strchr(name.function, '\033'))
            abort();
    return 0;
}
