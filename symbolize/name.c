#include "symbolize/name.h"

#include "base/memory.h"
#include "symbolize/info_fields.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

static bool is_identifier_character(char character)
{
    return isalnum((unsigned char)character) || character == '_' || (unsigned char)character >= 0x80;
}

size_t path_name_length(const char *path)
{
    if (is_identifier_character(*path))
        return strcspn(path, ".{");
    /* An operator may hold dots. The last of them is a separator if a local name follows. */
    size_t length = strspn(path, "!#$%&*+./<=>?@\\^|-~:");
    return length > 1 && path[length - 1] == '.' && is_identifier_character(path[length])
               ? length - 1
               : length + strcspn(path + length, ".{");
}

size_t path_top_length(const char *path)
{
    size_t length = path_name_length(path);
    const char *close = path[length] == '{' ? strchr(path + length, '}') : NULL;
    return close ? (size_t)(close - path) + 1 : length;
}

char *name_top_level(const struct name *name)
{
    static const char under[] = " under ";
    const char *module = name->module + (*name->module == '~');
    const char *function = name->function + (*name->function == '~');
    size_t length = strlen(module);
    if (name->kind != NAME_HASKELL || !length || strncmp(function, module, length) != 0 || function[length] != '.')
        return xstrdup(name->function);
    const char *path = function + length + 1;
    /* No operator is followed by a digit, so this is an address. */
    if (strncmp(path, "<0x", 3) != 0)
        return xstrndup(name->function, (size_t)(path - name->function) + path_top_length(path));
    const char *user = path + strcspn(path, " ");
    if (strncmp(user, under, strlen(under)) != 0 || !user[strlen(under)])
        return xstrdup(name->function);
    user += strlen(under);
    return xasprintf("~%s.%.*s", module, (int)strlen(user) - 1, user);
}

struct name name_as_inlined(const struct name *name)
{
    struct name result = *name;
    if (*name->inlined) {
        result.function = name->inlined;
        result.function_file = name->source_file;
        result.function_line = name->line;
        result.flags &= ~(NAME_GUESS | NAME_UNNAMED);
    }
    return result;
}

const char *name_closure_kind(const struct name *name)
{
    if (name->kind == NAME_MARKER)
        return NULL;
    if (closure_is_constructor(name->closure_type))
        return "constructor";
    if (closure_is_function(name->closure_type))
        return "function";
    return closure_is_thunk(name->closure_type) ? "thunk" : NULL;
}

const char *name_kind_in_heap(const struct name *name)
{
    const char *kind = closure_is_constructor(name->closure_type) ? NULL : name_closure_kind(name);
    return kind && name->closure_type == CLOSURE_THUNK_STATIC ? "constant" : kind;
}
