/*
 * Every subcommand, in the order of --help. COMMAND(x, uses_bpf) is `const struct command command_x` in commands/x.c.
 * Unless it uses BPF, it starts by giving up any capabilities that come from the executable's file.
 */
/* Looking at a program */
COMMAND(record, true)
COMMAND(top, true)
COMMAND(dump, false)
COMMAND(heap, false)

/* Reading profiles */
COMMAND(report, false)
COMMAND(annotate, false)
COMMAND(diff, false)

/* Comparing runs */
COMMAND(stat, false)

/* Inspecting files and machines */
COMMAND(symbols, false)
COMMAND(doctor, true)

/* Running unattended */
COMMAND(daemon, true)
