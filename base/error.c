#include "base/error.h"

#include "base/memory.h"

#include <string.h>

static struct error *error_take(enum error_code code, int errnum, char *message)
{
    struct error *error = xcalloc(1, sizeof(*error));
    *error = (struct error){.code = code, .errnum = errnum, .message = message};
    return error;
}

#define FORMAT_ARGUMENTS(format)                                                                                       \
    ({                                                                                                                 \
        va_list arguments;                                                                                             \
        va_start(arguments, format);                                                                                   \
        char *formatted = xvasprintf(format, arguments);                                                               \
        va_end(arguments);                                                                                             \
        formatted;                                                                                                     \
    })

struct error *error_create(enum error_code code, const char *format, ...)
{
    return error_take(code, 0, FORMAT_ARGUMENTS(format));
}

struct error *error_from_errno(int errnum, const char *format, ...)
{
    char *what = FORMAT_ARGUMENTS(format);
    struct error *error = error_take(ERROR_FAILURE, errnum, xasprintf("%s: %s", what, strerror(errnum)));
    free(what);
    return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    char *prefix = FORMAT_ARGUMENTS(format);
    char *message = xasprintf("%s: %s", prefix, error->message);
    free(prefix);
    free(error->message);
    error->message = message;
    return error;
}

void error_destroy(struct error *error)
{
    if (error)
        free(error->message);
    free(error);
}

void warnings_add(const struct warnings *warnings, const char *format, ...)
{
    if (!warnings || !warnings->emit)
        return;
    char *message = FORMAT_ARGUMENTS(format);
    warnings->emit(warnings->context, message);
    free(message);
}
