/* Errors as values: a function that can fail returns NULL, or an error that says what failed and what to do. */
#pragma once

enum error_code {
    ERROR_FAILURE, /* the work could not be done */
    ERROR_USAGE,   /* the command line is wrong */
    ERROR_DAMAGED, /* outside bytes are malformed */
    ERROR_LIMIT,   /* the input is past a stated limit */
};

struct error {
    enum error_code code;
    int errnum; /* the errno behind it, or 0 */
    char *message;
};

#define MUST_CHECK __attribute__((warn_unused_result))
#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

MUST_CHECK PRINTF_LIKE(2)
    __attribute__((returns_nonnull)) struct error *error_create(enum error_code code, const char *format, ...);
/* The message is "<format>: <strerror>". */
MUST_CHECK PRINTF_LIKE(2)
    __attribute__((returns_nonnull)) struct error *error_from_errno(int errnum, const char *format, ...);
/* Puts "<format>: " before the message. NULL passes through. */
MUST_CHECK PRINTF_LIKE(2) struct error *error_prefix(struct error *error, const char *format, ...);
void error_destroy(struct error *error);

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        struct error *try_error = (call);                                                                              \
        if (try_error)                                                                                                 \
            return try_error;                                                                                          \
    } while (0)

/* Where code below the command layer sends a problem that does not stop the work. `emit` may be NULL. */
struct warnings {
    void (*emit)(void *context, const char *message);
    void *context;
};

PRINTF_LIKE(2) void warnings_add(const struct warnings *warnings, const char *format, ...);
