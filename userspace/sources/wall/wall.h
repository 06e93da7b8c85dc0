/*
 * Turns polls into wall-clock samples. A thread that waits has its stack in the heap. A running one has its Sp in a
 * register, so its time goes to the stack of the next CPU tick on its capability.
 */
#pragma once

#include "userspace/recorder/recorder.h"

/* Has each GHC program that is kept watched, idle or not. */
void wall_watch_processes(struct recorder *recorder);
/* Writes the samples of a poll, and destroys it. */
void wall_add_poll(struct recorder *recorder, struct poll *poll);
/* For each CPU tick that was walked. */
void wall_add_tick(struct recorder *recorder, struct process *process, const struct recording_sample *tick);
void wall_retire(struct recorder *recorder, struct process *process);
