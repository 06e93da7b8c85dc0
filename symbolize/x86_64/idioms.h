/* Short, fixed runs of instructions that give away code which has no symbol or call-frame information. */
#pragma once

#include "symbolize/elf/fde_index.h"

/* Whether `address` is in, or just before, `mov $15, %rax; syscall`, which musl does not describe. */
bool idiom_returns_from_signal(const struct image *image, uint64_t address);
/*
 * Whether `address` ends the inner call of `exit(main(...))` or `pthread_exit(start(...))`, with which musl begins a
 * thread: `call *%reg` or `call *(%reg)`; `mov %rax,%rdi`; `call`. It says so only of code that never returns.
 */
bool idiom_starts_thread(const struct image *image, uint64_t address);
/* Whether the function reserves the C stack that Haskell code runs on. */
bool idiom_is_stg_run(const struct image *image, struct address_range range);
/* The slot of the first `jmp *slot(%rip)` in a PLT stub. */
bool idiom_stub_slot(const struct image *image, uint64_t start_address, uint64_t bytes, uint64_t *slot_address);
