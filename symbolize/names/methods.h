/* Finds the instance that a method's code belongs to. A source note has only the method's name. */
#pragma once

#include "symbolize/names/binder.h"
#include "symbolize/names/debug_facts.h"

/* The path of a procedure whose binder is a method, with the instance that its dictionary or its symbol shows. */
void methods_path(struct region *region, uint32_t procedure, const struct binder *binder, char path[NAME_CHARS]);
/* Gives a path the instance that defines its method on that line of the module's file. False if none is known to. */
bool methods_add_instance_at(struct region *region, uint32_t line, char path[NAME_CHARS]);
