/* Every subcommand, in the order of --help. COMMAND(x) is `const struct command command_x` in commands/x.c. */
/* Looking at a program */
COMMAND(record)
COMMAND(top)
COMMAND(dump)

/* Reading profiles */
COMMAND(report)
COMMAND(annotate)
COMMAND(diff)

/* Comparing runs */
COMMAND(stat)

/* Inspecting files and machines */
COMMAND(symbols)
COMMAND(doctor)

/* Running unattended */
COMMAND(daemon)
