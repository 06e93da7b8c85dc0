/*
 * GHC names an instance by joining its class and the heads of its types: $fMonadIO. This finds where they part, from
 * what else the module shows, and which of the digits at the end are GHC's.
 */
#pragma once

#include "symbolize/names/region.h"

struct instances;
void instances_destroy(struct instances *instances);

/* The length of "ToJSONOrder" in "ToJSONOrder7", where 7 numbers a part of the instance. "EqWord8" keeps its own. */
size_t instances_length(struct region *region, const char *joined);
/* Whether the module shows an instance of exactly this name. */
bool instances_has(struct region *region, const char *joined);
/* False if the method is known to be another class's: GHC may name it after any instance that mentions it. */
bool instances_may_have_method(const char *joined, const char *method);
/* The path, with {instance Monad IO} for {MonadIO} if the parts are known. */
void instances_spell(struct region *region, const char *path, char result[NAME_CHARS]);
