/*
 * The door to symbolize/. ELF, DWARF and IPE are parsed in a sandboxed child process that gets only file descriptors;
 * these calls send it requests and check its answers. If it crashes or hangs on a file, that file's calls fail from
 * then on, and the other files carry on. One thread uses a symbolizer at a time.
 */
#pragma once

#include "base/strings.h"
#include "bpf/layout.h"
#include "symbolize/name.h"
#include "symbolize/unwind_rule.h"

struct symbolizer;

struct symbolizer_options {
    const char *const *debug_dirs; /* searched for separate debug data, before the system's */
    size_t debug_dir_count;
    bool debuginfod;     /* may ask the servers in DEBUGINFOD_URLS */
    uint32_t timeout_ms; /* for one request, and six times that for names; 0 for 10 seconds */
    struct warnings warnings;
};

/* The GHC runtime in a file. An address that was not found is 0. */
struct rts_info {
    bool present;
    bool layout_confirmed; /* `layout` was read from the runtime's code and is one that ghcprof knows */
    bool tables_apart; /* built without tables-next-to-code, so no table is where ghcprof reads it; never confirmed */
    bool threaded;
    char version[16]; /* "9.6.6", or "" */
    char way[32];     /* "rts_thr", or "" */
    struct rts_layout layout;
    uint64_t main_capability_address; /* the threaded runtime uses it only if it starts with one capability */
    uint64_t return_to_sched_address; /* stg_returnToSched */
    uint64_t statistics_address;      /* what getRTSStats copies */
};

/* Fails, with the cause and the remedy, for a runtime whose stacks would be misread. `holder` is "process 42" or a
 * path. */
MUST_CHECK struct error *rts_info_check(const struct rts_info *rts, const char *holder);

enum {
    FILE_MAX_SEGMENTS = 16
};

struct file_segment {
    uint64_t address, file_offset, file_bytes, memory_bytes;
    bool executable, writable;
};

struct file_info {
    char build_id[129]; /* hexadecimal, or "" */
    bool haskell;       /* holds a runtime or Haskell code, or needs a libHS library */
    struct rts_info rts;
    uint32_t segment_count;
    struct file_segment segments[FILE_MAX_SEGMENTS];
};

/* Starts the child, without waiting for it. */
MUST_CHECK struct error *symbolizer_create(const struct symbolizer_options *options, struct symbolizer **symbolizer);
void symbolizer_destroy(struct symbolizer *symbolizer);
DEFINE_SCOPED(struct symbolizer, symbolizer_destroy)

/*
 * Borrows `fd` until symbolizer_close. `path` is the file's name as its process saw it, and `root_fd` (borrowed
 * likewise, or -1) is that process's root directory, where separate debug data is looked for too. A failure here is
 * only returned; a later one that costs the file its names is also sent to `warnings`, once.
 */
MUST_CHECK struct error *symbolizer_open(struct symbolizer *symbolizer, int fd, const char *path, int root_fd,
                                         uint32_t *file, struct file_info *info);
void symbolizer_close(struct symbolizer *symbolizer, uint32_t file);

MUST_CHECK struct error *symbolizer_unwind_rule(struct symbolizer *symbolizer, uint32_t file, uint64_t address,
                                                struct unwind_rule *rule);
/* Fills names[i] for addresses[i], as namer_name does. The names' strings are kept in `strings`. */
MUST_CHECK struct error *symbolizer_name(struct symbolizer *symbolizer, uint32_t file, const uint64_t *addresses,
                                         size_t count, struct strings *strings, struct name *names);

/*
 * For library code, and for the entry of a top-level function of the user's: users[i] is an address in the only
 * function of the user's own code that calls addresses[i] or passes it on; or 0, if there is none or there are several.
 */
MUST_CHECK struct error *symbolizer_own_users(struct symbolizer *symbolizer, uint32_t file, const uint64_t *addresses,
                                              size_t count, uint64_t *users);

/* Both ends are 0 for no code at all. */
struct code_range {
    uint64_t start_address, end_address;
};

/*
 * Names `address`, and gives a range around it whose code is of the same module and package: the module's whole run of
 * code where that is certain, and otherwise one procedure. A caller that needs no more can then ask far less often.
 */
MUST_CHECK struct error *symbolizer_module(struct symbolizer *symbolizer, uint32_t file, uint64_t address,
                                           struct strings *strings, struct name *name, struct code_range *range);

/* The smallest range that holds all of the user's own code in a file, and whether much other code lies in it too. */
MUST_CHECK struct error *symbolizer_own_range(struct symbolizer *symbolizer, uint32_t file, struct code_range *range,
                                              bool *mixed);

/* Before a file's first name: uses the file at `fd`, which is copied, as its debug data if it belongs to it. */
bool symbolizer_offer_debug_file(struct symbolizer *symbolizer, uint32_t file, int fd, const char *path);
/* The separate debug file that names came from, or NULL. It is looked for when a file's first name is asked for. */
const char *symbolizer_debug_path(const struct symbolizer *symbolizer, uint32_t file);

/* The child runs this executable again: main calls this first, and it returns only if this process is no child. */
void symbolizer_serve_if_child(int argc, char **argv);
