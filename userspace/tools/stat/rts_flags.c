#include "userspace/tools/stat/rts_flags.h"

#define SPACES " \t\n"

static bool ends_rts_flags(const char *argument)
{
    return !argument || !strcmp(argument, "--") || !strcmp(argument, "--RTS");
}

void rts_flags_insert(char *const *argv, const char *flag, argument_list *arguments)
{
    do
        VEC_PUSH(arguments, *argv++);
    while (!ends_rts_flags(*argv));
    const char *const added[] = {"+RTS", "--machine-readable", flag, "-RTS"};
    for (size_t i = 0; i < ARRAY_LENGTH(added); i++)
        VEC_PUSH(arguments, (char *)added[i]);
    do
        VEC_PUSH(arguments, *argv);
    while (*argv++);
}

static bool asks_for_statistics(const char *flag)
{
    return flag[0] == '-' && flag[1] && strchr("sSt", flag[1]);
}

bool rts_flags_ask_for_statistics(char *const *argv)
{
    bool for_rts = false;
    while (!ends_rts_flags(*++argv)) {
        if (!strcmp(*argv, "+RTS") || !strcmp(*argv, "-RTS"))
            for_rts = **argv == '+';
        else if (for_rts && asks_for_statistics(*argv))
            return true;
    }
    return false;
}

bool rts_flags_text_asks_for_statistics(const char *flags)
{
    for (; *flags; flags += strcspn(flags, SPACES)) {
        flags += strspn(flags, SPACES);
        if (asks_for_statistics(flags))
            return true;
    }
    return false;
}
