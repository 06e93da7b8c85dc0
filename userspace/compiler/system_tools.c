#include "userspace/compiler/system_tools.h"

#include <fnmatch.h>

static bool has_argument(const char *command_line, const char *argument)
{
    size_t length = strlen(argument);
    for (const char *at = command_line; (at = strstr(at, argument)); at++)
        if (at > command_line && at[-1] == ' ' && (!at[length] || at[length] == ' '))
            return true;
    return false;
}

const char *system_tools_phase(const char *command_line)
{
    /* A tool's name may have a target before it and a version after it: x86_64-linux-gnu-gcc-12. */
    static const struct {
        const char *pattern, *phase;
    } tools[] = {
        {"?(*-)as", "systool:as"},
        {"@(?(*-)ld?(.*)|collect2|mold)", "systool:linker"},
        {"?(*-)@(ar|ranlib)", "systool:ar"},
        {"opt?(-*)", "systool:opt"},
        {"llc?(-*)", "systool:llc"},
        {"unlit?(-*)", "systool:unlit"},
        {"@(cc1?(plus)|?(*-)@(cc|gcc|g++|clang)?(-*))", NULL},
    };
    SCOPED_FREE char *program = xstrndup(command_line, strcspn(command_line, " "));
    for (size_t i = 0; i < ARRAY_LENGTH(tools); i++) {
        if (fnmatch(tools[i].pattern, basename(program), FNM_EXTMATCH))
            continue;
        if (tools[i].phase)
            return tools[i].phase;
        return has_argument(command_line, "-E") ? "systool:cpp" : "systool:cc";
    }
    return NULL;
}

void system_tools_read(struct compiler_run *run, const char *command_line, const char **package, const char **module)
{
    *package = run->has_several_packages ? "" : strings_text(&run->names, run->package);
    *module = "";
    const char *option = strstr(command_line, " -o ");
    if (!option)
        return;
    option += strlen(" -o ");
    SCOPED_FREE char *output = xstrndup(option, strcspn(option, " "));
    char *suffix = strchr(basename(output), '.');
    if (!suffix || fnmatch(".?(*_)o?(.tmp)", suffix, FNM_EXTMATCH))
        return;
    *suffix = 0;
    /* Text/Parsec/Token.o is of Text.Parsec.Token, or else of Parsec.Token, or else of Token. */
    for (char *slash = output; (slash = strchr(slash, '/'));)
        *slash = '.';
    size_t longest = 0, length = strlen(output);
    MAP_FOR_EACH (slot, &run->package_by_module) {
        const char *name = strings_text(&run->names, (uint32_t)slot->key);
        size_t name_length = strlen(name);
        if (name_length <= longest || name_length > length || strcmp(output + length - name_length, name) != 0 ||
            (name_length < length && output[length - name_length - 1] != '.'))
            continue;
        longest = name_length;
        *module = name;
        *package = strings_text(&run->names, (uint32_t)slot->value);
    }
}
