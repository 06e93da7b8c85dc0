#include "userspace/tools/doctor/finding.h"

#include "base/memory.h"
#include "base/scope.h"
#include "base/text.h"

void doctor_print_finding(FILE *out, enum severity severity, const char *format, ...)
{
    static const char *const words[] = {"ok", "limited", "PROBLEM"};
    va_list arguments;
    va_start(arguments, format);
    SCOPED_FREE char *text = xvasprintf(format, arguments);
    va_end(arguments);
    fprintf(out, "  %-8s %s\n", words[severity], text_clean(text));
}
