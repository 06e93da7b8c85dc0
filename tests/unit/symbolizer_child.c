/* The symbolizer runs its own executable again, so any unit test that uses one must be able to be its child. */
#include "symbolize/symbolizer.h"

/* glibc gives constructors the arguments of main. */
__attribute__((constructor)) static void serve_before_main(int argc, char **argv)
{
    symbolizer_serve_if_child(argc, argv);
}
