/* Suspects in plain words. */
#pragma once

#include "userspace/tools/heap/class_names.h"

/* "[thread] > [stack] > Main.Env", which lasts as long as `names`. */
const char *suspect_words_path(struct class_names *names, uint32_t path);
/* Its texts last as long as `names`. */
struct recording_suspect suspect_words(struct class_names *names, const struct heap_suspect *suspect);
