/* Giving up capabilities. */
#pragma once

#include "base/error.h"

#include <linux/capability.h>
#include <stdint.h>

#define PRIVILEGE(capability) (1ULL << (capability))

/*
 * Keeps only these capabilities, for good: no exec brings others back. It holds for the calling thread and those that
 * it starts, so it must come before any other thread does.
 */
MUST_CHECK struct error *privileges_keep(uint64_t kept);
